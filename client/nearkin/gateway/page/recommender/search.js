// Finds items as the visitor types.

import * as address from "../lib/address.js";
import { useCall } from "../lib/calls.js";
import { Note, noted } from "../lib/parts.js";
import { recommender } from "../lib/services.js";
import { sentence } from "../lib/words.js";
import { h } from "../vendor/preact.js";
import { ItemLink } from "./items.js";
import { Actions } from "./rating.js";

const FOUND = 6;

export function Search({ about }) {
  const text = address.get("search") ?? "";
  const query = text.trim();
  const { reply, error, stale } = useCall(recommender, "search-items", query ? { query, n: FOUND } : null);
  const items = query && !error && reply?.items;
  return h("section", { class: "card search", "aria-label": "Search" },
    h("h2", {}, "Find something you know"),
    h("input", {
      type: "search", value: text, placeholder: "Search by title or id", "aria-label": "Search items", maxlength: 1000,
      onInput: (event) => address.update({ search: event.target.value || null }), ...noted("search-note", error),
    }),
    h(Note, { id: "search-note", problem: error && sentence(error), hint: items && !items.length && "Nothing matches." }),
    items && items.length > 0 && h("ul", { class: "items", "aria-busy": stale },
      items.map((item) => h("li", { key: item.id }, h(ItemLink, { item }), h(Actions, { about, item })))));
}
