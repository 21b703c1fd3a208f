// Teaches the model another label for the row. This is the page's only write.

import { useAction } from "../lib/calls.js";
import { Form } from "../lib/parts.js";
import { classifier } from "../lib/services.js";
import { Refusal } from "../lib/status.js";
import { useState } from "../vendor/hooks.js";
import { h } from "../vendor/preact.js";

export function Correction({ about, answer: { asked, stale } }) {
  const [typed, setTyped] = useState("");
  const [done, setDone] = useState(null); // its text, and the id of what it saved
  const { run, error, busy, clear } = useAction();
  const isNew = typed && !about.classes.some((known) => known.toLowerCase() === typed);

  const save = (label) => run(async () => {
    setDone(null);
    const id = idOf(asked.features);
    await classifier.write("add-examples", { examples: [{ id, label, features: asked.features }] });
    setDone({ text: `Saved as the example ${id}.`, id });
  });
  const undo = () => run(async () => {
    await classifier.write("remove-examples", { ids: [done.id] });
    setDone({ text: "The example is removed." });
  });

  return h("div", { class: "correction" },
    h("p", { class: "soft" },
      h("b", {}, "This writes to the server."), " Your row becomes an example that votes in everyone's answers, and in later training."),
    h(Form, { class: "joined", onSubmit: save },
      h("input", {
        list: "classes", required: true, autocomplete: "off", placeholder: "The right label",
        "aria-label": "The right label", onInput: (event) => setTyped(event.target.value.trim().toLowerCase()),
      }),
      h("datalist", { id: "classes" }, about.classes.map((known) => h("option", { value: known }))),
      h("button", { class: "primary", disabled: stale, "aria-busy": busy }, isNew ? "Save as a new class" : "Save")),
    h(Refusal, { service: classifier, error, then: clear }),
    h("p", { class: "done", role: "status" }, done?.text, done?.id && h("button", { class: "quiet", onClick: undo }, "Undo")));
}

/** An id from the row's values (their FNV-1a hash), so that a second correction replaces the first. */
function idOf(features) {
  const bytes = new TextEncoder().encode(JSON.stringify(features));
  const hash = bytes.reduce((sum, byte) => BigInt.asUintN(64, (sum ^ BigInt(byte)) * 0x100000001b3n), 0xcbf29ce484222325n);
  return `page-${hash.toString(36)}`;
}
