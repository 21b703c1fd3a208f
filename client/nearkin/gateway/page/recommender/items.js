// Items' names and links. The address holds only ids, so titles come from replies.

import { useCall } from "../lib/calls.js";
import { Link } from "../lib/parts.js";
import { recommender } from "../lib/services.js";
import { h } from "../vendor/preact.js";

const FOUND = 20; // a search puts titles that equal an id before the item with that id
const met = new Map(); // by id, the items that the visitor has acted on, and the model that named them

export const nameOf = (item) => item.title || `Item ${item.id}`;

export const remember = (item) => met.set(item.id, { item, model: recommender.model });

/** The item with this id. It asks by a search, which every token may do. */
export function useItem(id) {
  const known = met.get(id)?.model === recommender.model;
  const { reply } = useCall(recommender, "search-items", known ? null : { query: id, n: FOUND });
  return known ? met.get(id).item : (reply?.items.find((item) => item.id === id) ?? { id });
}

/** Leads to the item's product page, and takes the visitor to its list. */
export function ItemLink({ item }) {
  const then = () => {
    remember(item);
    document.getElementById("list-title").focus();
  };
  return h(Link, { class: "link", title: "Show what goes with it", to: { list: "product", viewing: item.id }, then }, nameOf(item));
}
