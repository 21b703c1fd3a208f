// Where the row lies: chooses the plot's rows and axes, and moves the row to where it is clicked.

import * as address from "../lib/address.js";
import { useCall } from "../lib/calls.js";
import { Select } from "../lib/parts.js";
import { classifier } from "../lib/services.js";
import { useMemo, useRef } from "../vendor/hooks.js";
import { h } from "../vendor/preact.js";
import { mostTelling } from "./axes.js";
import { snapped } from "./fields.js";
import { Plot } from "./plot.js";
import { kindOf, setText, valuesOf } from "./row.js";

const MOST_POINTS = 400;
const MOST_VALUES = 12_000; // fetched for them

export function Place({ about, ...rest }) {
  const features = about.features.filter((feature) => ["number", "text", "date"].includes(kindOf(feature)));
  return features.length > 0 && h(Plotted, { key: classifier.model, about, features, ...rest });
}

function Plotted({ about, features, answer: { reply, asked, stale }, marks }) {
  const k = Math.min(about.row_count, MOST_POINTS, Math.ceil(MOST_VALUES / about.features.length));
  const isAll = k === about.row_count;
  const centre = useRef(null);
  if (!stale && !(isAll && centre.current)) centre.current = asked.features; // all the rows are fetched just once
  const wider = useCall(classifier, "classify", centre.current && { features: centre.current, k, explain: true });

  const axes = [...features, { name: about.label_name, kind: "FEATURE_KIND_TEXT" }]; // so that one feature is enough
  const point = (label, values, rest) => ({ label, values: values.set(about.label_name, label), ...rest });
  const points = (neighbors) => neighbors.map((each) => point(each.label, valuesOf(each), { id: each.id, row: each.row }));
  const around = useMemo(() => points(wider.reply?.neighbors ?? []), [wider.reply]);
  const usual = useMemo(() => mostTelling(axes, around), [around.length > 0]);
  const [across, up] = ["across", "up"].map((key, place) => axes.find(({ name }) => name === address.get(key)) ?? usual[place]);

  const options = axes.map(({ name }) => name);
  const picker = (key, axis, label) =>
    h(Select, { "aria-label": label, options, value: axis.name, onPick: (name) => address.update({ [key]: name }) });
  const move = (axis, value) => axis.name !== about.label_name && setText(axis, kindOf(axis) === "number" ? snapped(axis, value) : value);
  return h("section", { class: "card place", "aria-busy": stale },
    h("div", { class: "card-head" },
      h("h2", {}, "Where it lies"),
      h("div", { class: "pickers" }, picker("up", up, "Vertical axis"), h("span", {}, "by"), picker("across", across, "Horizontal axis"))),
    h(Plot, {
      across, up, marks, onMove: move,
      scene: (wider.reply || wider.error) && {
        query: point(reply.label, new Map(Object.entries(asked.features))),
        voters: points(reply.neighbors),
        around: wider.reply?.model_version === reply.model_version ? around : [],
      },
    }),
    h("p", { class: "soft" },
      `Your row among ${isAll ? "all the" : `the ${k} nearest`} training rows; click to move it. `,
      "Lines lead to the voters, which are nearest over all features."));
}
