// What the visitor can do with an item: rate it, or where there is no scale, like it or put it in the cart.

import * as address from "../lib/address.js";
import { Icon } from "../lib/parts.js";
import { brief } from "../lib/words.js";
import { h } from "../vendor/preact.js";
import { nameOf, remember } from "./items.js";
import { hasRatings } from "./query.js";

const STAR = "M12 2.8l2.8 5.9 6.4.8-4.7 4.5 1.2 6.4L12 17.3l-5.7 3.1 1.2-6.4L2.8 9.5l6.4-.8z";
const HEART = "M12 20.5C6 16.2 3 12.7 3 9a4.7 4.7 0 0 1 9-1.9A4.7 4.7 0 0 1 21 9c0 3.7-3 7.2-9 11.5z";
const CART = "M2.5 4h2.6l2.7 11.5h10.7L21 7.5H5.9M8 19.5a1 1 0 1 0 2 0a1 1 0 1 0-2 0m8 0a1 1 0 1 0 2 0a1 1 0 1 0-2 0";

/** A click on what is chosen takes it back. `onAct` is called after each change. */
export function Actions({ about, item, onAct }) {
  const button = ({ group, value = "", shape, label, isStop }) => {
    const key = `${group}.${item.id}`;
    const given = address.get(key);
    const isChosen = given === String(value);
    const onClick = (event) => {
      keepInPlace(event.currentTarget);
      remember(item);
      address.update({ [key]: isChosen ? null : value });
      onAct?.();
    };
    return h("button", {
      class: `${group} ${given !== undefined && Number(given) >= value ? "lit" : ""}`,
      title: label,
      "aria-label": `${label}: ${nameOf(item)}`,
      "aria-pressed": isChosen,
      tabindex: isStop ? 0 : -1,
      onClick,
    }, h(Icon, { path: shape }));
  };
  const buttons = hasRatings(about)
    ? levels(about).map((value) => ({ group: "rated", value, shape: STAR, label: `Rate ${value}` }))
    : [{ group: "rated", shape: HEART, label: "Like" }, { group: "cart", shape: CART, label: "In the cart" }];
  return h("span", { class: `actions ${hasRatings(about) ? "stars" : "marks"}`, role: "toolbar", onKeyDown: followArrows },
    buttons.map((each, place) => button({ ...each, isStop: place === 0 })));
}

/** What the stars stand for, as 2, 4, 6, 8 and 10 on a scale to 10. */
function levels({ min_rating: low, max_rating: high }) {
  if (high - low <= 4 && Number.isInteger(low) && Number.isInteger(high)) {
    return Array.from({ length: high - low + 1 }, (_, step) => low + step);
  }
  const first = low >= 0 && low <= high / 5 ? high / 5 : low;
  return [0, 1, 2, 3].map((step) => Math.max(low, Number(brief(first + (step * (high - first)) / 4)))).concat(high);
}

/** Tab stops once in each row of buttons, and the arrow keys move along it. */
function followArrows({ key, target }) {
  ({ ArrowLeft: target.previousElementSibling, ArrowRight: target.nextElementSibling })[key]?.focus();
}

/** Scrolls by as much as the next drawing moves the element, as when a card above it grows. */
function keepInPlace(element) {
  const { top } = element.getBoundingClientRect();
  requestAnimationFrame(() => element.isConnected && scrollBy(0, element.getBoundingClientRect().top - top));
}
