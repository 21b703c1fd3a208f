// The classifier's view: a row to edit, its vote, and the neighbours that voted.

import { alertLine, call, curlFold, refresher } from "./api.js";
import { bar, count, fill, h, heading, percent } from "./dom.js";
import { field, isNumber } from "./fields.js";
import { classMarks, describe, plot } from "./plot.js";

const ROUTE = "classifier/classify";
const MOST_K = 1000;
const MOST_POINTS = 400; // on the plot
const MOST_VALUES = 12_000; // fetched for it
const MOST_CLASSES = 6; // in the vote
const MOST_COLUMNS = 12; // in the table of neighbours
const MOST_ROWS = 50;

export function classifierView(about) {
  const { features, model, rows_hidden: hidden } = about;
  const marks = classMarks(about.classes);
  const alert = alertLine();
  const curl = curlFold();
  const vote = h("section", { class: "card vote", "aria-label": "The vote", "aria-live": "polite" });
  const neighbors = h("div", { class: "scroll", tabindex: 0, role: "group", "aria-label": "Neighbours" });
  const points = Math.min(about.row_count, MOST_POINTS, Math.ceil(MOST_VALUES / features.length));
  let around;

  const refresh = refresher(alert, async () => {
    const values = fields.map((each) => each.value());
    const blank = hidden && features.find((feature, place) => values[place] === null && !feature.may_be_missing);
    if (blank) return fill(vote, h("p", { class: "soft" }, `Fill in ${blank.name} to see the vote.`));
    const row = { features: features.map((feature, place) => featureValue(feature, values[place])) };
    if (!k.validity.valid) throw new Error(`from 1 to ${k.max} neighbours can vote`);
    const request = { ...row, k: k.valueAsNumber, explain: !hidden };
    curl.show(ROUTE, request);
    const wantsMore = !hidden && !(around && points === about.row_count);
    const [answer, wider] = await Promise.all([
      call(ROUTE, request),
      wantsMore && call(ROUTE, { ...row, k: points, explain: true }).catch(() => null),
    ]);
    fill(vote, voteParts(answer, about.label_name, marks));
    if (hidden) return;
    const voters = answer.neighbors.map(asRow);
    if (wider) around = wider.neighbors.map(asRow);
    chart.show({ query: { label: answer.label, values: [...values, answer.label] }, voters, around: around ?? voters });
    fill(neighbors, neighborTable(voters, about, marks));
  });

  const fields = features.map((feature, place) => field(feature, `feature-${place}`, refresh));
  const k = h("input", {
    id: "k", type: "number", min: 1, max: Math.min(about.row_count, MOST_K), value: about.k, required: true, oninput: refresh,
  });
  const chart = plot([...features.map((feature) => feature.name), about.label_name], marks, (moves) => {
    for (const [column, value] of moves) fields[column]?.set(value);
    refresh();
  });
  refresh();

  const shownRows = points === about.row_count ? "all the training rows" : `the ${points} nearest training rows`;
  return [
    heading(model.source || "Classifier", [
      count(about.row_count, "row"),
      count(features.length, "feature"),
      count(about.classes.length, "class", "classes"),
      model.evaluation.accuracy && `${percent(model.evaluation.accuracy)} right in validation`,
      model.version,
    ]),
    h("div", { class: "columns" },
      h("section", { class: "card inputs" },
        h("h2", {}, "Your row"),
        h("div", { class: "fields" }, fields.map((each) => each.element)),
        h("div", { class: "field apart" }, h("label", { for: "k" }, "Neighbours that vote"), k),
        alert),
      h("div", { class: "stack answers" },
        vote,
        hidden
          ? h("p", { class: "card soft" }, "The training rows are kept private, so there are no neighbours to show.")
          : [
            h("section", { class: "card" },
              h("div", { class: "card-head" }, h("h2", {}, "Where it lies"), chart.pickers),
              chart.canvas,
              h("p", { class: "soft" }, `Your row among ${shownRows}; click to move it. Lines lead to the voters, which are nearest over all features.`)),
            h("section", { class: "card" }, h("h2", {}, "Who voted"), neighbors),
          ],
        curl.element)),
  ];
}

function featureValue(feature, value) {
  return value === null ? { name: feature.name } : { name: feature.name, [isNumber(feature) ? "number" : "text"]: value };
}

/** A neighbour for the plot, whose last column is the label. */
function asRow(neighbor) {
  return { ...neighbor, values: [...neighbor.features.map((each) => each.number ?? each.text ?? null), neighbor.label] };
}

function voteParts({ label, probabilities, votes, outlier, warnings }, labelName, marks) {
  let shares = Object.entries(Object.keys(votes).length ? votes : probabilities);
  if (shares.length > MOST_CLASSES) {
    shares = shares.filter(([, share]) => share > 0).sort((a, b) => b[1] - a[1]).slice(0, MOST_CLASSES);
  }
  return [
    h("div", { class: "winner" }, h("span", { class: "soft" }, labelName), h("strong", { style: marks.tint(label) }, label)),
    h("ul", { class: "shares" }, shares.map(([name, share]) =>
      h("li", { style: marks.tint(name) }, h("span", {}, marks.swatch(name), name), bar(share), h("b", {}, percent(share))))),
    outlier && h("p", { class: "warning" }, `This row lies far outside the training data, so do not trust its label: ${warnings[0].text}.`),
  ];
}

function neighborTable(voters, { features, label_name: labelName }, marks) {
  const columns = features.slice(0, MOST_COLUMNS);
  const cell = (tag, text, numeric = true) => h(tag, { class: numeric && "number" }, text);
  const line = ({ label, row, distance, weight, values }) =>
    h("tr", {},
      h("td", {}, marks.swatch(label), label),
      [row, distance.toPrecision(3), percent(weight)].map((text) => cell("td", text)),
      columns.map((feature, place) => cell("td", describe(values[place]), isNumber(feature))));
  return h("table", {},
    voters.length > MOST_ROWS && h("caption", { class: "soft" }, `The nearest ${MOST_ROWS} of ${voters.length}`),
    h("thead", {}, h("tr", {},
      h("th", {}, labelName),
      ["row", "distance", "vote"].map((text) => cell("th", text)),
      columns.map((feature) => cell("th", feature.name, isNumber(feature))))),
    h("tbody", {}, voters.slice(0, MOST_ROWS).map(line)));
}
