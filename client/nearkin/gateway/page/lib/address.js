// All that the visitor has typed and chosen, as texts by key. It is kept in the address's fragment,
// which no server sees: #recommender?rated.1=5&genre=Comedy

import { redraw } from "./redraw.js";

// These keys say where the visitor is, and Back undoes a change to one. The others are their input,
// which Back keeps.
const PLACE = /^(tab|list|viewing|user|genre|unseen|where\..*)$/s;
const PAUSE = 120; // ms between writes, as browsers refuse a page that writes its address too often
const OURS = "nearkin"; // marks the history's entries that this page wrote

let state = read();
let timer = null;

export const get = (key) => state.get(key);

/** The [name, value] pairs whose keys are `prefix.name`, oldest first. */
export function group(prefix) {
  const own = [...state].filter(([key]) => key.startsWith(`${prefix}.`));
  return own.map(([key, value]) => [key.slice(prefix.length + 1), value]);
}

/** The changes that take a whole group away. */
export const without = (prefix) => Object.fromEntries(group(prefix).map(([name]) => [`${prefix}.${name}`, null]));

/** The fragment that `changes` would lead to. In changes, null takes a key away. */
export const link = (changes = {}) => fragment(changed(changes));

export function update(changes) {
  const moves = Object.entries(changes).some(([key, value]) => PLACE.test(key) && value !== (get(key) ?? null));
  if (moves) {
    write();
    history.pushState(OURS, "", link(changes));
  }
  amend(changes);
}

/** As `update`, but never a step for Back. */
export function amend(changes) {
  state = changed(changes);
  timer ??= setTimeout(write, PAUSE);
  redraw();
}

function write() {
  clearTimeout(timer);
  timer = null;
  history.replaceState(OURS, "", link());
}

function changed(changes) {
  const next = new Map(state);
  for (const [key, value] of Object.entries(changes)) {
    if (value === null) next.delete(key);
    else next.set(key, String(value));
  }
  return next;
}

function fragment(values) {
  const query = String(new URLSearchParams([...values].filter(([key]) => key !== "tab")));
  return `#${values.get("tab") ?? ""}${query && "?"}${query}`;
}

function read() {
  const [, tab, query] = location.hash.match(/^#?([^?]*)(.*)/s);
  return new Map([["tab", tab], ...new URLSearchParams(query)]);
}

addEventListener("popstate", (event) => {
  const input = [...state].filter(([key]) => !PLACE.test(key));
  const place = [...read()].filter(([key]) => PLACE.test(key));
  state = event.state === OURS ? new Map([...input, ...place]) : read(); // a pasted address stands whole
  write();
  redraw();
});
write();
