// The ranked items, each with its facts and its reasons.

import { useCall } from "../lib/calls.js";
import { Bar } from "../lib/parts.js";
import { recommender } from "../lib/services.js";
import { brief } from "../lib/words.js";
import { h } from "../vendor/preact.js";
import { attributesOf, conditions } from "./filters.js";
import { ItemLink } from "./items.js";
import { hasRatings } from "./query.js";
import { Actions } from "./rating.js";

const REASONS = 2;
const SLIGHT = 0.2; // a reason under this share of the largest goes unsaid
const FACTS = 3; // genres, and as many attributes
const OPENINGS = { CAUSE_CART: "Bought with ", CAUSE_INTEREST: "Because of an interest in " };

export function Ranked({ about, answer: { reply, asked, hold } }) {
  const { items } = reply;
  const attributes = useAttributes(about, items);
  const best = Math.max(...items.map((item) => item.score));
  return h("ol", { class: "items ranked", "aria-label": "Ranked items" }, items.map((item) => {
    const isFiller = item.fallback && reply.strategy === "STRATEGY_PERSONAL";
    const predicted = item.rating !== undefined && `predicted\u00a0${item.rating.toFixed(1)}`;
    const facts = [item.genres.slice(0, FACTS).join(", "), ...attributes(item), predicted];
    return h("li", { key: item.id },
      h("div", { class: "about" },
        h(ItemLink, { item }),
        h("span", { class: "soft" },
          !isFiller && h(Bar, { share: best > 0 ? item.score / best : 0, title: `Score ${brief(item.score, 3)}` }),
          facts.filter(Boolean).join(" · ")),
        h("p", { class: "because" }, isFiller ? "Popular with others" : because(about, item, Boolean(asked.user_id && reply.user_known)))),
      h(Actions, { about, item, onAct: hold }));
  }));
}

/** Gives an item's first few attributes as texts, beginning with those that filters test. */
function useAttributes(about, items) {
  const known = attributesOf(about).map(({ name }) => name);
  const names = [...new Set([...conditions().map(({ name }) => name), ...known])].slice(0, FACTS);
  const { reply } = useCall(recommender, "get-items", known.length ? { item_ids: items.map((item) => item.id) } : null);
  return ({ id }) => {
    const own = reply?.items.find((item) => item.id === id)?.attributes ?? [];
    return names.flatMap((name) => own.filter((attribute) => attribute.name === name)).map(({ name, number, text, boolean, time, texts }) =>
      `${name} ${number ?? text ?? time?.slice(0, 10) ?? texts?.values.join(", ") ?? (boolean ? "yes" : "no")}`);
  };
}

/** The main reason, and the next if it is of the same kind. That a product page follows its product goes unsaid. */
function because(about, item, isUser) {
  const least = Math.max(0, item.because[0]?.contribution * SLIGHT);
  const weighty = item.because.filter(({ cause, contribution }) => contribution > least && cause !== "CAUSE_VIEWING");
  const [main] = weighty;
  if (!main) return null;
  if (main.cause === "CAUSE_REPEAT") return isUser ? "Bought before" : "You chose it before";
  const reasons = weighty.filter(({ cause }) => cause === main.cause).slice(0, REASONS);
  const isLiked = !hasRatings(about) || reasons.every((reason) => reason.rating >= about.liked_rating);
  const opening = OPENINGS[main.cause] ?? (isUser ? "Because of " : `Because you ${isLiked ? "liked" : "rated"} `);
  return [opening, reasons.map((reason, place) => [place > 0 && " and ", h(ItemLink, { item: reason })])];
}
