// A scatter plot of a row among others. A point is { label, values, id, row }, with values by name.

import { useLayoutEffect, useRef, useState } from "../vendor/hooks.js";
import { h } from "../vendor/preact.js";
import { scale } from "./axes.js";
import { describe } from "./row.js";

const FOOT = 26; // px under the plot, for the ticks' texts
const LETTER = 7; // px, about

/** `across` and `up` are features. `onMove` gets each of them with its value under the pointer. */
export function Plot({ scene, across, up, marks, onMove }) {
  const canvas = useRef();
  const scales = useRef();
  const [{ width, height }, setSize] = useState({});
  const [isDragging, setDragging] = useState(false); // the scales hold still meanwhile
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([entry]) => setSize(entry.contentRect));
    observer.observe(canvas.current);
    return () => observer.disconnect();
  }, []);
  const isDrawn = scene && width > 0;
  if (isDrawn && !(isDragging && scales.current)) scales.current = fit(scene, across, up, width, height);

  function move({ clientX, clientY }) {
    if (!isDrawn) return;
    const box = canvas.current.getBoundingClientRect();
    const pairs = [[across, scales.current.x.valueAt(clientX - box.left)], [up, scales.current.y.valueAt(clientY - box.top)]];
    for (const [axis, value] of pairs) onMove(axis, value);
  }

  function onPointerDown({ pointerType, button, pointerId }) {
    if (pointerType !== "mouse" || button !== 0) return; // a finger scrolls the page
    canvas.current.setPointerCapture(pointerId);
    setDragging(true);
  }

  const events = { onClick: move, onPointerDown, onPointerMove: isDragging ? move : null, onLostPointerCapture: () => setDragging(false) };
  return h("svg", { class: "plot", ref: canvas, role: "img", "aria-label": "Your row among the training rows nearest to it", ...events },
    isDrawn && [grid(scales.current, width, height), drawing(scene, scales.current, [across, up], marks)]);
}

function fit({ query, voters, around }, across, up, width, height) {
  const values = (axis) => [query, ...voters, ...around].map((point) => point.values.get(axis.name));
  const y = scale(up, values(up), height - FOOT, 6);
  const left = 8 + LETTER * Math.max(...y.ticks.map(([, text]) => text.length), 1);
  return { x: scale(across, values(across), left + 4, width - 6), y, left };
}

function grid({ x, y, left }, width, height) {
  return [
    x.ticks.map(([at, text]) => [
      h("line", { class: "grid", x1: at, x2: at, y1: 0, y2: height - FOOT }),
      h("text", { x: at, y: height - 6, "text-anchor": "middle" }, text),
    ]),
    y.ticks.map(([at, text]) => [
      h("line", { class: "grid", x1: left, x2: width, y1: at, y2: at }),
      h("text", { x: left - 7, y: at + 4, "text-anchor": "end" }, text),
    ]),
  ];
}

function drawing({ query, voters, around }, { x, y }, axes, marks) {
  const place = ({ values, row }) => [x.at(values.get(axes[0].name), row), y.at(values.get(axes[1].name), -7 * row)];
  const isShown = (point) => place(point).every(Number.isFinite);
  const mark = (kind, size) => (point) =>
    marks.mark(point.label, { class: kind, transform: `translate(${place(point)}) scale(${size})` },
      h("title", {}, `${point.row ? `Row ${point.row}` : "Added"}: ${point.label}`));
  const voting = new Set(voters.map((point) => point.id));
  return [
    around.filter((point) => isShown(point) && !voting.has(point.id)).map(mark("other", 4.2)),
    isShown(query) && voters.filter(isShown).map((point) =>
      h("path", { class: "tie", d: `M${place(query)}L${place(point)}`, style: marks.tint(point.label) })),
    voters.filter(isShown).map(mark("voter", voters.length > 25 ? 5 : 7)),
    isShown(query) && h("g", { class: "query", transform: `translate(${place(query)})` },
      h("circle", { class: "halo", r: 20, style: marks.tint(query.label) }),
      h("circle", { class: "pin", r: 5.5 }),
      h("title", {}, `Your row: ${axes.map((axis) => describe(query.values.get(axis.name))).join(", ")}`)),
  ];
}
