// The classifier's tab: a row to edit, its label, and the neighbours that voted.

import * as address from "../lib/address.js";
import { useCall } from "../lib/calls.js";
import { Curl, Heading } from "../lib/parts.js";
import { classifier } from "../lib/services.js";
import { count, percent } from "../lib/words.js";
import { useState } from "../vendor/hooks.js";
import { h } from "../vendor/preact.js";
import { Fields } from "./fields.js";
import { classMarks } from "./marks.js";
import { Neighbors } from "./neighbors.js";
import { Place } from "./place.js";
import { kindOf, readK, readRow } from "./row.js";
import { Vote } from "./vote.js";

const COVERAGE = 0.95;
const FEW_FEATURES = 12; // more get smaller fields, in two columns

export function Classifier({ about }) {
  const { features, model, rows_hidden: hidden } = about;
  const [cells, k] = [readRow(features), readK(about)];
  const [uncalibrated, setUncalibrated] = useState(null); // a model that has no plausible labels
  const isWhole = [...cells, k].every((cell) => cell.value !== undefined);
  const request = !isWhole ? null : {
    features: Object.fromEntries(cells.map(({ feature, value }) => [feature.name, value])),
    ...(k.value !== about.k ? { k: k.value } : uncalibrated !== classifier.model && { coverage: COVERAGE }),
    explain: !hidden,
  };
  const answer = useCall(classifier, "classify", request);
  if (answer.error?.reason === "NOT_CALIBRATED") {
    setUncalibrated(classifier.model);
    answer.error = null;
  }

  const marks = classMarks(about.classes);
  const isDense = features.length > FEW_FEATURES;
  const isWide = isDense || features.some((feature) => ["free_text", "vector"].includes(kindOf(feature)));
  const isEdited = address.group("row").length > 0 || address.get("k") !== undefined;
  const reset = () => address.update({ ...address.without("row"), k: null });
  return [
    h(Heading, {
      title: model.source || "Classifier",
      facts: [
        count(about.row_count, "row"),
        count(features.length, "feature"),
        count(about.classes.length, "class", "classes"),
        model.evaluation.accuracy > 0 && `${percent(model.evaluation.accuracy)} right in validation`,
        model.version,
      ],
    }),
    h("div", { class: `columns ${isWide ? "wide" : ""}` },
      h("section", { class: "card" },
        h("div", { class: "card-head" }, h("h2", {}, "Your row"), isEdited && h("button", { class: "quiet", onClick: reset }, "Reset")),
        h(Fields, { cells, k, answer, isDense })),
      h("div", { class: "stack" },
        h(Vote, { about, cells: [...cells, { ...k, feature: { name: "the number of neighbours" } }], answer, marks }),
        hidden
          ? h("p", { class: "card soft" }, "The training rows are kept private, so there are no neighbours to show.")
          : answer.reply?.neighbors.length > 0 && [h(Place, { about, answer, marks }), h(Neighbors, { about, answer, marks })],
        h(Curl, { service: classifier, rpc: "classify", request }))),
  ];
}
