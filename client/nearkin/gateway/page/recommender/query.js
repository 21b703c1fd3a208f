// What the address asks of the recommender. The visitor's ratings and cart travel in each request.

import * as address from "../lib/address.js";
import { whereOf } from "./filters.js";

const LISTED = 10;

export const hasRatings = (about) => about.feedback === "FEEDBACK_RATINGS";
export const cartIds = () => address.group("cart").map(([id]) => id);

/** The visitor's history, oldest first. An item that is only liked has no rating. */
export const history = () => address.group("rated").map(([id, rating]) => ({ item_id: id, rating: rating ? Number(rating) : undefined }));

/** "home", "product" or "cart". */
export const placement = () => (["product", "cart"].includes(address.get("list")) ? address.get("list") : "home");

/** The request for the placement's list, or null while it lacks its product or cart. */
export function requestOf(about) {
  const [viewing, cart, genre] = [address.get("viewing"), cartIds(), address.get("genre")];
  const context = { home: {}, product: viewing && { viewing }, cart: cart.length > 0 && { cart } }[placement()];
  if (!context) return null;
  return {
    user_id: address.get("user"),
    history: history().length ? history() : undefined,
    ...context,
    options: {
      n: LISTED,
      explain: true,
      predict: hasRatings(about) || undefined,
      genres: genre && [genre],
      where: whereOf(about),
      allow_seen: address.get("unseen") && false,
    },
  };
}
