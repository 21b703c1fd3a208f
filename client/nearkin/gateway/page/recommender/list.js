// The card of the list: its placement, its filters, and the items.

import { Docked, Peek } from "../lib/dock.js";
import { Link, Note } from "../lib/parts.js";
import { recommender } from "../lib/services.js";
import { Refusal } from "../lib/status.js";
import { listed } from "../lib/words.js";
import { useRef } from "../vendor/hooks.js";
import { h } from "../vendor/preact.js";
import { Filters } from "./filters.js";
import { nameOf, useItem } from "./items.js";
import { cartIds, hasRatings, placement } from "./query.js";
import { Ranked } from "./ranked.js";
import { Actions } from "./rating.js";

const LACKS = { product: "Pick a title to see its product page.", cart: "Your cart is empty. Add an item to see what is bought with it." };

export function List({ about, request, answer }) {
  const { reply, error, stale, isBehind, release } = answer;
  const results = useRef();
  const items = request && !error && reply?.items;
  const isPersonal = Boolean(request?.history || request?.user_id);
  const unknown = reply?.unknown_item_ids;
  const releasers = {
    onPointerLeave: (event) => event.pointerType === "mouse" && release(),
    onFocusOut: ({ currentTarget, relatedTarget }) => relatedTarget && !currentTarget.contains(relatedTarget) && release(),
  };
  return h("section", { class: "card list", "aria-label": "Recommendations" },
    !hasRatings(about) && h(Placements),
    h("div", { class: "card-head" },
      h("h2", { id: "list-title", tabindex: -1 }, request?.viewing ? h(Product, { about, id: request.viewing }) : titleOf(answer)),
      hasRatings(about) && placement() !== "home" && h(Link, { class: "quiet", to: { list: null, viewing: null } }, "← Your list"),
      h(Filters, { about })),
    h(Refusal, { service: recommender, error }),
    h(Note, { warning: items && unknown.length > 0 && `This model does not know the item ${listed(unknown, 3, "or")}.` }),
    h("div", { class: "results", ref: results, "aria-busy": Boolean(request && !error) && stale, ...releasers },
      !request && h("p", { class: "soft" }, LACKS[placement()]),
      items && (items.length
        ? h(Ranked, { about, answer })
        : h("p", { class: "soft" }, "No item passes these filters."))),
    isBehind
      ? h(Docked, {}, h("button", { class: "peek", onClick: release }, h("span", {}, "Your list has changed."), h("b", {}, "Show it")))
      : h(Peek, { of: results, service: recommender },
        isPersonal && items?.length > 0 && [h("b", {}, "Your list: "), items.slice(0, 3).map(nameOf).join(" · ")]));
}

function Placements() {
  const inCart = cartIds().length;
  const names = { home: "Home page", product: "Product page", cart: inCart ? `Cart (${inCart})` : "Cart" };
  return h("nav", { class: "segments", "aria-label": "Placement" }, Object.entries(names).map(([name, text]) =>
    h(Link, { to: { list: name === "home" ? null : name }, "aria-current": name === placement() ? "true" : undefined }, text)));
}

function titleOf({ reply, asked }) {
  if (placement() !== "home") return placement() === "cart" ? "Bought with your cart" : "Product page";
  if (reply?.strategy !== "STRATEGY_PERSONAL") return "Popular";
  return reply.user_known ? `For user ${asked.user_id}${asked.history ? ", with yours added" : ""}` : "For you";
}

function Product({ about, id }) {
  const item = useItem(id);
  return [h("span", {}, `${hasRatings(about) ? "More like" : "Goes with"} ${nameOf(item)}`), h(Actions, { about, item })];
}
