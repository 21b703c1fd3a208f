// The recommender's tab: what the visitor tells it on one side, and its list on the other.

import { useCall } from "../lib/calls.js";
import { Curl, Heading } from "../lib/parts.js";
import { recommender } from "../lib/services.js";
import { count } from "../lib/words.js";
import { h } from "../vendor/preact.js";
import { Chosen } from "./chosen.js";
import { useHeld } from "./held.js";
import { List } from "./list.js";
import { hasRatings, history, requestOf } from "./query.js";
import { Search } from "./search.js";
import { User } from "./user.js";

const NOUNS = { FEEDBACK_RATINGS: "rating", FEEDBACK_COUNTS: "count", FEEDBACK_CLICKS: "click", FEEDBACK_EVENTS: "event" };

export function Recommender({ about }) {
  const request = requestOf(about);
  const answer = useHeld(useCall(recommender, "recommend", request));
  const [title, verb] = hasRatings(about) ? ["Your ratings", "Rate"] : ["Your likes", "Like"];
  return [
    h(Heading, {
      title: about.model.source || "Recommender",
      facts: [
        count(about.user_count, "user"),
        count(about.item_count, "item"),
        count(about.rating_count, NOUNS[about.feedback]),
        about.model.version,
      ],
    }),
    h("div", { class: "columns wide" },
      h("div", { class: "stack" },
        h(Search, { about }),
        h(Chosen, {
          about, title, group: "rated", hint: hintOf(about, answer),
          empty: `${verb} a few items and watch the list change. No server stores them.`,
        }),
        !hasRatings(about) && h(Chosen, { about, title: "Your cart", group: "cart" }),
        h(User, { about })),
      h("div", { class: "stack" },
        h(List, { about, request, answer }),
        h(Curl, { service: recommender, rpc: "recommend", request }))),
  ];
}

/** Why the visitor's ratings do little, if they do. */
function hintOf(about, { reply, asked }) {
  if (!asked?.history || !history().length) return null;
  if (hasRatings(about) && asked.history.every((entry) => entry.rating < about.liked_rating)) {
    return `A like is a rating of ${about.liked_rating} or more. Add one, for a list that follows your taste.`;
  }
  return reply.strategy === "STRATEGY_POPULAR" && "These say nothing of the items allowed, so the list holds the popular ones.";
}
