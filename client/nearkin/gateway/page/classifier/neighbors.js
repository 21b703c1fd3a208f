// The table of the examples that voted.

import { listed, percent } from "../lib/words.js";
import { useState } from "../vendor/hooks.js";
import { h } from "../vendor/preact.js";
import { breakable } from "./marks.js";
import { describe, kindOf, valuesOf } from "./row.js";

const FIRST_ROWS = 10;
const FIRST_COLUMNS = 40;

export function Neighbors({ about, answer: { reply, stale }, marks }) {
  const [isWhole, setWhole] = useState(false);
  const { neighbors } = reply;
  const features = about.features.filter((feature) => kindOf(feature) !== "vector"); // neighbours come without theirs
  const [rows, columns] = isWhole ? [neighbors, features] : [neighbors.slice(0, FIRST_ROWS), features.slice(0, FIRST_COLUMNS)];
  const cuts = [
    neighbors.length > FIRST_ROWS && `${neighbors.length} neighbours`,
    features.length > FIRST_COLUMNS && `${features.length} features`,
  ].filter(Boolean);
  const unlisted = Object.entries(reply.unlisted_votes).map(([label, share]) => `${percent(share)} for ${label}`);

  // Texts come first, as they are what a reader compares.
  const [texts, others] = [true, false].map((isText) => columns.filter((feature) => (kindOf(feature) === "free_text") === isText));
  const heads = (some) => some.map((feature) => h("th", { class: kindOf(feature) }, feature.name));
  const line = (neighbor) => {
    const values = valuesOf(neighbor);
    const cells = (some) => some.map((feature) => h("td", { class: kindOf(feature) }, describe(values.get(feature.name))));
    const name = about.id_name ? neighbor.id : neighbor.row || "added";
    return h("tr", {},
      h("td", { class: "label" }, h("span", {}, marks.swatch(neighbor.label), h("span", {}, breakable(neighbor.label)))),
      cells(texts),
      [percent(neighbor.weight), neighbor.distance.toPrecision(3), name].map((text) => h("td", { class: "number" }, text)),
      cells(others));
  };
  return h("section", { class: "card neighbors", "aria-busy": stale },
    h("div", { class: "card-head" },
      h("h2", {}, "Who voted"),
      cuts.length > 0 && h("button", { class: "quiet", onClick: () => setWhole(!isWhole) },
        isWhole ? "Show fewer" : `Show all ${listed(cuts)}`)),
    h("div", { class: "scroll", tabindex: 0, role: "group", "aria-label": "Neighbours" },
      h("table", {},
        h("thead", {}, h("tr", {},
          h("th", {}, about.label_name),
          heads(texts),
          ["vote", "distance", about.id_name || "row"].map((text) => h("th", { class: "number" }, text)),
          heads(others))),
        h("tbody", {}, rows.map(line)))),
    unlisted.length > 0 && h("p", { class: "soft" }, `Rows as near as the last one add ${listed(unlisted, 6)}.`));
}
