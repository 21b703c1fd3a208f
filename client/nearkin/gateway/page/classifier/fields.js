// A field for each feature, of its own kind, with what is wrong or doubtful beside it.

import * as address from "../lib/address.js";
import { Icon, Note, noted, Select } from "../lib/parts.js";
import { brief, capital } from "../lib/words.js";
import { h } from "../vendor/preact.js";
import { breakable } from "./marks.js";
import { kindOf, setText } from "./row.js";

const LISTED_CATEGORIES = 100; // the most that a description gives
const CALENDAR = "M5 6h14v14H5zM5 10h14M9 3v4m6-4v4";
const CONTROLS = { number: NumberField, text: CategoryField, date: DateField, time: TimeField, free_text: LongField, vector: LongField };

export function Fields({ cells, k, answer: { reply, error }, isDense }) {
  const field = (cell, place) => {
    const { feature, text, value } = cell;
    const id = `feature-${place}`;
    const refusal = error?.metadata?.feature === feature.name && capital(error.message.replace(/^row 1, feature .*?['"]: /s, ""));
    const problem = cell.problem || refusal;
    const warning = reply?.warnings.find((each) => each.feature === feature.name);
    const input = {
      id,
      value: text,
      autocomplete: "off",
      placeholder: feature.may_be_missing ? "missing" : undefined,
      onInput: (event) => setText(feature, event.target.value),
      ...noted(`${id}-note`, problem),
    };
    return h("div", { key: feature.name, class: `field ${kindOf(feature)}` },
      h("label", { for: id }, breakable(feature.name)),
      h(CONTROLS[kindOf(feature)], { ...cell, input, isDense }),
      h(Note, {
        id: `${id}-note`,
        problem,
        warning: warning && warningText(warning),
        hint: typeof value === "number" && /[,'’\s]|\..*\./.test(text.trim()) && `Read as ${value}`,
      }));
  };
  return [
    h("div", { class: `fields ${isDense ? "dense" : ""}` }, cells.map(field)),
    h("div", { class: "field number apart" },
      h("label", { for: "k" }, "Neighbours that vote"),
      h("input", {
        id: "k", value: k.text, inputmode: "numeric", autocomplete: "off",
        onInput: (event) => address.update({ k: event.target.value }), ...noted("k-note", k.problem),
      }),
      h(Note, { id: "k-note", problem: k.problem })),
  ];
}

function warningText({ text, minimum, maximum }) {
  return `${capital(text)}${minimum === undefined ? "" : ` (${brief(minimum)} to ${brief(maximum)} in training)`}.`;
}

/** A text input, as a browser's number input drops what it cannot read: 4,5 would become 45. */
function NumberField({ feature, value, input, isDense }) {
  const { name, minimum, median, maximum } = feature;
  return [
    h("input", { ...input, inputmode: minimum >= 0 ? "decimal" : "text" }), // phones' decimal keys lack a minus
    !isDense && maximum > minimum && h("input", {
      type: "range",
      "aria-label": `${name}, as a slider`,
      min: snapped(feature, minimum, Math.floor),
      max: snapped(feature, maximum, Math.ceil),
      step: brief(stepOf(feature)),
      value: value ?? median,
      onInput: input.onInput,
    }),
  ];
}

/** A power of ten that parts the feature's range into 20 to 200 steps. Whole numbers stay whole. */
function stepOf({ minimum, median, maximum }) {
  const step = 10 ** Math.floor(Math.log10((maximum - minimum || 1) / 20));
  return [minimum, median, maximum].every(Number.isInteger) && maximum - minimum > 1 ? Math.max(step, 1) : step;
}

/** The text of `number`, rounded to the feature's step. */
export function snapped(feature, number, round = Math.round) {
  const step = stepOf(feature);
  return brief(round(Number(brief(number / step, 14))) * step, 14);
}

/** A menu if the description lists every category, and else a text with suggestions. */
function CategoryField({ feature, text, input }) {
  const { categories } = feature;
  if (categories.length > 0 && categories.length < LISTED_CATEGORIES) {
    const values = new Set([...categories.toSorted(), text, ...(feature.may_be_missing ? [""] : [])]);
    const options = [...values].map((value) => [value, value || "missing"]);
    return h(Select, { ...input, onInput: null, options, onPick: (value) => setText(feature, value) });
  }
  const list = `${input.id}-known`;
  return [h("input", { ...input, list }), h("datalist", { id: list }, categories.map((value) => h("option", { value })))];
}

/** A text, since the server also reads a time and the table's own way of writing dates; and a calendar. */
function DateField({ feature, text, input }) {
  const [, day = "", time = ""] = text.match(/^(\d{4}-\d\d-\d\d)(.*)/) ?? [];
  return h("span", { class: "dated" },
    h("input", { ...input, placeholder: input.placeholder ?? "2026-01-31" }),
    h(Icon, { path: CALENDAR }),
    h("input", {
      type: "date", value: day, tabindex: -1, "aria-label": `${feature.name}, from a calendar`,
      onClick: (event) => event.target.showPicker(),
      onChange: (event) => setText(feature, event.target.value && event.target.value + time),
    }));
}

function TimeField({ input }) {
  return h("input", { ...input, placeholder: input.placeholder ?? "09:30" });
}

function LongField({ feature, input }) {
  const { dimensions } = feature;
  const placeholder = dimensions ? `${dimensions} numbers, with commas or spaces between` : "Any text";
  return h("textarea", { ...input, rows: 4, spellcheck: !dimensions, placeholder: input.placeholder ?? placeholder });
}
