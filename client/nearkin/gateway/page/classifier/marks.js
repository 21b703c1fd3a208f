// The colour and shape of each class, so that colour alone never has to tell them apart.

import { h } from "../vendor/preact.js";

const SHAPES = [
  "M-1 0a1 1 0 1 0 2 0a1 1 0 1 0-2 0z",
  "M-.88-.88h1.76v1.76h-1.76z",
  "M0-1.2L1.15.85h-2.3z",
  "M0-1.2L1.2 0 0 1.2-1.2 0z",
  "M0 1.2L1.15-.85h-2.3z",
];
const COLOURS = 8;

export function classMarks(classes) {
  const places = new Map(classes.map((name, place) => [name, place]));
  const place = (label) => places.get(label) ?? classes.length;
  const tint = (label) => ({ "--tint": `var(--class-${place(label) % COLOURS})` });
  const mark = (label, properties, ...children) =>
    h("path", { d: SHAPES[place(label) % SHAPES.length], style: tint(label), ...properties }, ...children);
  const swatch = (label) => h("svg", { class: "swatch", viewBox: "-1.3 -1.3 2.6 2.6", "aria-hidden": true }, mark(label));
  return { tint, mark, swatch };
}

/** A name that may break after an underscore. */
export const breakable = (name) => name.split(/(?<=_)/).map((part) => [part, h("wbr")]);
