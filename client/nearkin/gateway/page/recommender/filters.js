// Tests of items' attributes. In the address, price < 50 is where.lt.price=50.

import * as address from "../lib/address.js";
import { readNumber } from "../lib/numbers.js";
import { Form, Note, noted, Select } from "../lib/parts.js";
import { useState } from "../vendor/hooks.js";
import { h } from "../vendor/preact.js";

const EQUALITY = [["eq", "is"], ["ne", "is not"]];
const NUMBER_TESTS = [["lt", "<"], ["le", "≤"], ["gt", ">"], ["ge", "≥"], ...EQUALITY];
const TIME_TESTS = [["lt", "before"], ["ge", "from"]];
const TRUTHS = new Map([["yes", true], ["true", true], ["no", false], ["false", false]]);
const GENRES = /^(genres?|categor(y|ies))$/i;

const readText = (text) => ({ value: text });
const readTruth = (text) => (TRUTHS.has(text.toLowerCase()) ? { value: TRUTHS.get(text.toLowerCase()) } : { problem: "Type yes or no." });
const TYPES = {
  ATTRIBUTE_TYPE_NUMBER: { tests: NUMBER_TESTS, read: readNumber, placeholder: "A number" },
  ATTRIBUTE_TYPE_TEXT: { tests: EQUALITY, read: readText, placeholder: "A text" },
  ATTRIBUTE_TYPE_BOOLEAN: { tests: EQUALITY, read: readTruth, placeholder: "yes or no" },
  ATTRIBUTE_TYPE_TIME: { tests: TIME_TESTS, read: readText, placeholder: "2026-01-31" },
};

/** The attributes but the genres, which have a menu of their own. */
export const attributesOf = (about) => about.attributes.filter(({ name }) => !(about.genres.length && GENRES.test(name)));

const typeOf = (about, name) => TYPES[about.attributes.find((each) => each.name === name)?.type ?? "ATTRIBUTE_TYPE_TEXT"];

export function conditions() {
  return address.group("where").map(([key, text]) => {
    const [test, ...name] = key.split(".");
    return { key: `where.${key}`, test, name: name.join("."), text };
  });
}

/** The request's `where`, if there is any. */
export function whereOf(about) {
  const tests = new Map();
  for (const { name, test, text } of conditions()) {
    tests.set(name, { ...tests.get(name), [test]: typeOf(about, name).read(text).value ?? text });
  }
  return tests.size ? Object.fromEntries(tests) : undefined;
}

export function Filters({ about }) {
  const [isOpen, setOpen] = useState(false);
  const genre = address.get("genre") ?? "";
  const hasAttributes = attributesOf(about).length > 0;
  const isUnseen = Boolean(address.get("unseen"));
  const chip = ({ key, name, test, text }) => {
    const label = `${name} ${new Map([...NUMBER_TESTS, ...typeOf(about, name).tests]).get(test)} ${text}`;
    const onClick = () => address.update({ [key]: null });
    return h("button", { key, class: "chip on", "aria-label": `Remove the filter ${label}`, onClick }, `${label} ×`);
  };
  return [
    h("div", { class: "filters" },
      (about.genres.length > 0 || genre) && h(Select, {
        "aria-label": "Genre", value: genre, onPick: (value) => address.update({ genre: value || null }),
        options: [["", "All genres"], ...new Set([...about.genres, genre].filter(Boolean))],
      }),
      about.repeats &&
        h("button", { class: "chip", "aria-pressed": isUnseen, onClick: () => address.update({ unseen: isUnseen ? null : 1 }) },
          "Not bought before"),
      conditions().map(chip),
      hasAttributes && h("button", { class: "chip", "aria-expanded": isOpen, onClick: () => setOpen(!isOpen) }, "+ Filter")),
    isOpen && hasAttributes && h(NewFilter, { about }),
  ];
}

function NewFilter({ about }) {
  const names = attributesOf(about).map(({ name }) => name);
  const [draft, setDraft] = useState({});
  const edit = (changes) => setDraft({ ...draft, problem: null, ...changes });
  const name = names.includes(draft.name) ? draft.name : names[0];
  const { tests, read, placeholder } = typeOf(about, name);
  const [test] = tests.find(([each]) => each === draft.test) ?? tests[0];
  const add = (text, input) => {
    const { problem } = read(text);
    edit({ problem });
    if (problem) return;
    address.update({ [`where.${test}.${name}`]: text });
    input.value = "";
  };
  return h(Form, { class: "new-filter", onSubmit: add },
    h("div", { class: "joined" },
      h(Select, { "aria-label": "Attribute", options: names, value: name, onPick: (picked) => edit({ name: picked }) }),
      h(Select, { "aria-label": "Test", options: tests, value: test, onPick: (picked) => edit({ test: picked }) }),
      h("input", { "aria-label": "Value", placeholder, required: true, onInput: () => edit(), ...noted("filter-note", draft.problem) }),
      h("button", {}, "Add")),
    h(Note, { id: "filter-note", problem: draft.problem }));
}
