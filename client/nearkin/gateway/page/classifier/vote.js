// The row's label and how far to trust it, or why there is none.

import { Peek } from "../lib/dock.js";
import { Bars, Note } from "../lib/parts.js";
import { classifier } from "../lib/services.js";
import { Refusal } from "../lib/status.js";
import { listed, percent } from "../lib/words.js";
import { useRef, useState } from "../vendor/hooks.js";
import { h } from "../vendor/preact.js";
import { Correction } from "./correction.js";
import { breakable } from "./marks.js";

const MOST_CLASSES = 5;
const LONG_LABEL = 12; // characters

export function Vote({ about, cells, answer, marks }) {
  const { reply, asked, error, stale } = answer;
  const winner = useRef();
  const [isCorrecting, setCorrecting] = useState(false);
  const faulty = cells.filter(({ feature, value }) => value === undefined || feature.name === error?.metadata?.feature);
  const names = listed(faulty.map(({ feature }) => feature.name));
  const prompt = names && `${faulty.every((cell) => cell.unfilled) ? "Fill in" : "Check"} ${names} to see the label.`;
  const isShown = reply && !prompt && !error;
  return h("section", { class: "card vote", "aria-label": "The label", "aria-busy": isShown ? stale : !prompt && !error },
    h("div", { class: "winner", ref: winner },
      h("div", { role: "status" }, isShown ? [h("span", { class: "soft" }, about.label_name), headline(reply, marks)] : prompt),
      isShown && h("button", { class: "quiet", "aria-expanded": isCorrecting, onClick: () => setCorrecting(!isCorrecting) },
        "Correct this label")),
    isShown && [
      h("div", { class: "chances" }, h(Bars, { rows: chances(reply, marks) }), h(Plausible, { reply, asked })),
      h(Note, { warning: reply.outlier && "This row lies far outside the training data, so do not trust its label." }),
    ],
    isCorrecting && h(Correction, { about, answer }),
    !prompt && h(Refusal, { service: classifier, error }),
    h(Peek, { of: winner, service: classifier }, isShown ? gist(reply, marks) : prompt));
}

function gist({ label, probabilities, outlier }, marks) {
  return [h("b", {}, marks.swatch(label), label), ` ${percent(probabilities[label])}`, outlier && " · far outside the data"];
}

function headline({ label }, marks) {
  return h("strong", { class: label.length > LONG_LABEL ? "long" : undefined, style: marks.tint(label) }, breakable(label));
}

/** A few classes keep their order. Of many, the likeliest are listed and the rest summed up. */
function chances({ probabilities }, marks) {
  let shares = Object.entries(probabilities);
  const row = ([label, share]) => ({ icon: marks.swatch(label), name: label, share, text: percent(share), style: marks.tint(label) });
  if (shares.length <= MOST_CLASSES) return shares.map(row);
  shares = shares.sort((a, b) => b[1] - a[1]);
  const others = shares.splice(MOST_CLASSES - 1);
  const share = others.reduce((sum, [, each]) => sum + each, 0);
  return [...shares.map(row), { name: `${others.length} others`, share, text: percent(share), style: { "--tint": "var(--edge)" } }];
}

function Plausible({ reply: { plausible }, asked: { coverage } }) {
  if (!plausible.length) return null;
  return h("p", { class: "soft plausible", title: `For ${percent(coverage)} of rows, the true label is among the plausible ones.` },
    `Plausible at ${percent(coverage)}: `, plausible.length === 1 && "only ", listed(plausible, 6, "or"));
}
