// A model folder's versions with the gate's verdicts, and the changes that wait for the next one.

import { Bar, Bars, Note } from "../lib/parts.js";
import { capital, moment, percent, whole } from "../lib/words.js";
import { h } from "../vendor/preact.js";

const VERDICTS = {
  VERSION_STATE_CURRENT: ["good", "current"],
  VERSION_STATE_GOOD: ["", "passed"],
  VERSION_STATE_HELD_BACK: ["doubtful", "held back"],
  VERSION_STATE_UNUSABLE: ["bad", "unusable"],
};
const SCORES = [
  {
    key: "accuracy",
    caption: "Bars show held-out accuracy, and ticks that of always answering the largest class.",
    write: (score) => percent(score, 1),
    most: 1,
  },
  {
    key: "validation nDCG@10",
    caption: "Bars show nDCG@10 in validation: how high users' next items ranked.",
    write: (score) => score.toFixed(3),
  },
];

export function Versions({ versions }) {
  const measure = SCORES.find(({ key }) => versions.some(({ model }) => key in model.evaluation));
  const scoreOf = ({ model }) => model.evaluation[measure?.key];
  const most = measure?.most ?? Math.max(...versions.map((version) => scoreOf(version) ?? 0));
  return h("section", { class: "card versions" },
    h("h3", {}, "Versions"),
    h("ol", {}, versions.toReversed().map((version) => {
      const { model, state, reason, served } = version;
      const [tone, verdict] = VERDICTS[state];
      const score = scoreOf(version);
      return h("li", { key: model.version, class: tone },
        h("b", {}, model.version),
        h("span", { class: "verdict" }, served ? "served" : verdict),
        h("span", { class: "soft" }, model.create_time && moment(model.create_time)),
        score !== undefined && [h(Bar, { share: score / most, mark: model.evaluation.baseline }), h("b", {}, measure.write(score))],
        reason && h("p", { class: "soft" }, capital(reason)));
    })),
    measure && h("p", { class: "soft" }, measure.caption));
}

export function LiveChanges({ changes, model: { version, store } }) {
  const counts = Object.entries(changes).filter(([, number]) => number > 0);
  const most = Math.max(...counts.map(([, number]) => number));
  return h("section", { class: "card changes" },
    h("h3", {}, "Live changes"),
    counts.length > 0 && h(Bars, { rows: counts.map(([name, number]) => ({ name, share: number / most, text: whole(number) })) }),
    h("p", { class: "soft" }, counts.length
      ? `These came after ${version} was trained, and already count in its answers.`
      : `None since ${version} was trained.`),
    h(Note, { problem: store && !store.reachable && `The server cannot reach its store: ${store.failure}` }));
}
