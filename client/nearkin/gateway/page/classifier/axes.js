// Chooses and scales a plot's axes.

import { brief } from "../lib/words.js";
import { kindOf } from "./row.js";

const MOST_CATEGORIES = 8;
const DAY = 86_400_000; // ms

/** The features, best first by the share of their variance that the points' labels explain. Only numbers have one. */
export function mostTelling(features, points) {
  const spread = (numbers) => {
    const mean = numbers.reduce((sum, n) => sum + n, 0) / numbers.length;
    return numbers.reduce((sum, n) => sum + (n - mean) ** 2, 0);
  };
  const labels = [...new Set(points.map((point) => point.label))];
  const scores = features.map(({ name }) => {
    const known = points.filter((point) => typeof point.values.get(name) === "number");
    const numbers = (some) => some.map((point) => point.values.get(name));
    const total = spread(numbers(known));
    const within = labels.map((label) => spread(numbers(known.filter((point) => point.label === label))));
    return total ? 1 - within.reduce((sum, n) => sum + n, 0) / total : -1;
  });
  return [...scores.keys()].sort((a, b) => scores[b] - scores[a]).map((place) => features[place]);
}

/**
 * A scale from a feature's `values` onto the pixels `from` to `to`. `at(value, seed)` gives a pixel,
 * or NaN for a value that has none; `valueAt` goes back; `ticks` are [pixel, text].
 */
export function scale(feature, values, from, to) {
  return { number: numbers, date: dates, text: categories }[kindOf(feature)](values, from, to);
}

function numbers(values, from, to, { room = 50, leastStep = 0, write = (mark) => brief(mark, 12) } = {}) {
  const known = values.filter(Number.isFinite);
  const [least, most] = known.length ? [Math.min(...known), Math.max(...known)] : [0, 1];
  const margin = (most - least || leastStep || Math.abs(most) || 1) * 0.06;
  const low = least - margin;
  const span = most + margin - low;
  const at = (value) => (Number.isFinite(value) ? from + ((value - low) / span) * (to - from) : NaN);
  const rough = Math.max(span / Math.max(2, Math.abs(to - from) / room), leastStep);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.ceil(low / step);
  const marks = Array.from({ length: Math.floor((low + span) / step) - first + 1 }, (_, i) => (first + i) * step);
  return {
    at,
    valueAt: (pixel) => low + ((pixel - from) / (to - from)) * span,
    ticks: marks.map((mark) => [at(mark), write(mark)]),
  };
}

/** A scale of days. Only ISO 8601 has a place on it, since browsers guess at other forms. */
function dates(values, from, to) {
  const days = (text) => (/^\d{4}-\d\d-\d\d/.test(text) ? Date.parse(text) / DAY : NaN);
  const write = (day) => new Date(Math.round(day) * DAY).toISOString().slice(0, 10);
  const { at, valueAt, ticks } = numbers(values.map(days), from, to, { room: 90, leastStep: 1, write });
  return { at: (text) => at(days(text)), valueAt: (pixel) => write(valueAt(pixel)), ticks };
}

function categories(values, from, to) {
  const names = [...new Set(values.filter((value) => typeof value === "string"))].slice(0, MOST_CATEGORIES).sort();
  const band = (to - from) / names.length;
  const jitter = (seed) => (seed ? (((Math.sin(seed) * 1e4) % 1) * band) / 3 : 0);
  const at = (value, seed) => (names.includes(value) ? from + (names.indexOf(value) + 0.5) * band + jitter(seed) : NaN);
  return {
    at,
    valueAt: (pixel) => names[Math.min(Math.max(Math.floor((pixel - from) / band), 0), names.length - 1)] ?? "",
    ticks: names.map((name) => [at(name), name.length > 11 ? `${name.slice(0, 5)}…${name.slice(-5)}` : name]),
  };
}
