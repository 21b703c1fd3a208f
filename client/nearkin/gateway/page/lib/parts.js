// Small parts that every tab uses.

import { h } from "../vendor/preact.js";
import * as address from "./address.js";
import { curl } from "./gateway.js";

export function Heading({ title, facts, level = "h1" }) {
  return h("div", { class: "heading" },
    h(level, {}, title),
    h("ul", { class: "facts" }, facts.map((fact) => fact && h("li", {}, fact))));
}

/** A link that makes the changes `to` in the address, and then calls `then`. */
export function Link({ to, then, ...rest }) {
  const onClick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return; // for a new tab or window
    event.preventDefault();
    address.update(to);
    then?.();
  };
  return h("a", { href: address.link(to), onClick, ...rest });
}

/** A form of one input. `onSubmit` gets that input's text, without outer spaces, and the input. */
export function Form({ onSubmit, ...rest }) {
  const submit = (event) => {
    event.preventDefault();
    const input = event.currentTarget.querySelector("input");
    onSubmit(input.value.trim(), input);
  };
  return h("form", { onSubmit: submit, ...rest });
}

/** What there is to say beside a field: why it cannot be used, or else a doubt, or else a hint. */
export function Note({ id, problem, warning, hint }) {
  const [kind, text] = Object.entries({ problem, warning, hint }).find(([, given]) => given) ?? [];
  return text && h("p", { id, key: kind, ref: reveal, class: `note ${kind}`, role: problem ? "alert" : undefined }, text);
}

/** Scrolls to a new note of the field that is being typed in. */
function reveal(note) {
  if (note?.id && document.activeElement.getAttribute("aria-describedby") === note.id) note.scrollIntoView({ block: "nearest" });
}

/** The attributes that mark a field and tie it to its Note. */
export const noted = (id, problem) => ({ "aria-describedby": id, "aria-invalid": Boolean(problem) });

export function Select({ options, onPick, ...rest }) {
  return h("select", { onChange: (event) => onPick(event.target.value), ...rest },
    options.map((option) => {
      const [value, text] = Array.isArray(option) ? option : [option, option];
      return h("option", { key: value, value }, text);
    }));
}

/** `share` of the width is filled, and a tick stands at `mark`. */
export function Bar({ share, mark, ...rest }) {
  const within = (value) => String(Math.min(Math.max(value, 0), 1));
  return h("span", { class: "bar", style: { "--share": within(share) }, ...rest },
    mark !== undefined && h("i", { style: { "--mark": within(mark) } }));
}

/** A bar chart. Each row has a `name`, a `share` and a `text`, and may have an `icon`, a `mark` and a `style`. */
export function Bars({ rows }) {
  return h("ul", { class: "bars" }, rows.map(({ icon, name, share, mark, text, style }) =>
    h("li", { style }, h("span", { title: name }, icon, name), h(Bar, { share, mark }), h("b", {}, text))));
}

export function Icon({ path }) {
  return h("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": true }, h("path", { d: path }));
}

export function Curl({ service, rpc, request }) {
  return request && h("details", { class: "curl" },
    h("summary", {}, "This call with curl"),
    h("pre", { tabindex: 0 }, h("code", {}, curl(`${service.name}/${rpc}`, request, service.hasToken))));
}
