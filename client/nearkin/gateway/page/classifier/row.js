// The visitor's row: each feature's text, and the value that it spells.

import * as address from "../lib/address.js";
import { readNumber, readVector } from "../lib/numbers.js";
import { brief } from "../lib/words.js";

/** "number", "text", "date", "time", "free_text" or "vector". */
export const kindOf = (feature) => feature.kind.replace("FEATURE_KIND_", "").toLowerCase();

/** A cell for each feature. It has a `value`, which is null for a missing one, or a `problem`, or is `unfilled`. */
export function readRow(features) {
  return features.map((feature) => {
    const typed = address.get(`row.${feature.name}`);
    const text = typed ?? usualText(feature);
    if (text.trim()) return { feature, text, ...read(feature, text) };
    if (feature.may_be_missing) return { feature, text, value: null };
    return { feature, text, unfilled: true, problem: typed !== undefined && "This needs a value." };
  });
}

export const setText = (feature, text) => address.update({ [`row.${feature.name}`]: text });

/** What the page opens on. A server that hides its rows gives nothing to start from. */
function usualText({ median, categories, example }) {
  return median === undefined ? (example ?? categories[0] ?? "") : brief(median, 12);
}

function read(feature, text) {
  if (kindOf(feature) === "number") return readNumber(text);
  return kindOf(feature) === "vector" ? readVector(text, feature.dimensions) : { value: text.trim() };
}

/** How many neighbours vote, as a cell. */
export function readK({ k, row_count: rows }) {
  const most = Math.min(rows, 1000);
  const text = address.get("k") ?? String(k);
  const { value } = readNumber(text);
  if (Number.isInteger(value) && value >= 1 && value <= most) return { text, value };
  return { text, problem: `Give a whole number from 1 to ${most}.` };
}

/** A neighbour's values by feature name. A missing one is null. */
export const valuesOf = (neighbor) => new Map(neighbor.features.map(({ name, number, text }) => [name, number ?? text ?? null]));

export const describe = (value) => (typeof value === "number" ? brief(value, 12) : (value ?? "missing"));
