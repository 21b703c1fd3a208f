// The items of one of the address's groups: the visitor's ratings, or their cart.

import * as address from "../lib/address.js";
import { Note } from "../lib/parts.js";
import { useState } from "../vendor/hooks.js";
import { h } from "../vendor/preact.js";
import { ItemLink, useItem } from "./items.js";
import { Actions } from "./rating.js";

export function Chosen({ about, title, group, empty, hint }) {
  const chosen = address.group(group).map(([id]) => id);
  // Once the visitor acts here, the rows keep their places until the mouse leaves, even those taken back.
  const [held, setHeld] = useState([]);
  const ids = [...new Set([...held, ...chosen])];
  if (!ids.length && !empty) return null;
  const clear = () => {
    setHeld([]);
    address.update(address.without(group));
  };
  const onPointerLeave = (event) => event.pointerType === "mouse" && setHeld([]);
  const row = (id) => h(Row, { key: id, about, id, isGone: !chosen.includes(id), onAct: () => setHeld(ids) });
  return h("section", { class: `card chosen ${group}`, "aria-label": title, onPointerLeave },
    h("div", { class: "card-head" }, h("h2", {}, title), ids.length > 0 && h("button", { class: "quiet", onClick: clear }, "Clear")),
    ids.length > 0 ? h("ul", { class: "items" }, ids.map(row)) : h("p", { class: "soft" }, empty),
    h(Note, { warning: hint }));
}

function Row({ about, id, isGone, onAct }) {
  const item = useItem(id);
  return h("li", { class: isGone ? "gone" : undefined }, h(ItemLink, { item }), h(Actions, { about, item, onAct }));
}
