// How every tab speaks of waiting, an outage, a token, a new version and a refusal.

import { useId } from "../vendor/hooks.js";
import { h } from "../vendor/preact.js";
import { useAction, useWatch } from "./calls.js";
import { Docked } from "./dock.js";
import { Form, Note, noted } from "./parts.js";
import { sentence } from "./words.js";

/** `view` once the service has described its model. From then on it stays, and notices go in the dock. */
export function Served({ service, view, ...rest }) {
  useWatch(service);
  const notice = noticeOf(service);
  if (!service.about) return notice && h("div", { class: `card absent ${service.state}`, role: "status" }, notice);
  return [
    h(view, { service, about: service.about, ...rest }),
    notice && h(Docked, {}, h("div", { class: `notice ${service.state}` }, notice)),
  ];
}

function noticeOf(service) {
  const { name, state, trouble, about } = service;
  const says = (title, ...texts) => h("div", {}, h("h2", {}, title), texts.map((text) => h("p", { class: "soft" }, text)));
  const promise = "This page goes on by itself when it answers.";
  if (state === "slow") return says(`Waiting for the ${name}…`, promise);
  if (state === "down") return says(`No answer from the ${name}`, sentence(trouble), promise);
  if (state === "locked") {
    const title = `The ${name} needs ${service.hasToken ? "another" : "a"} token`;
    return [says(title, "This page forgets it when you leave or reload."), h(TokenForm, { service, label: "Token", focus: !about })];
  }
  return service.isNew && [
    says(`The ${name} now serves ${about.model.version}`, "The answers here come from it."),
    h("button", { onClick: () => service.dismiss() }, "OK"),
  ];
}

const takeFocus = (input) => input?.focus({ preventScroll: true });

function TokenForm({ service, label, focus, then }) {
  const id = useId();
  const { run, error, busy } = useAction();
  const problem = error && (error.reason === "TOKEN_WRONG" ? `The ${service.name} does not know this token.` : sentence(error));
  return h(Form, { class: "token", onSubmit: (token) => run(() => service.signIn(token).then(then)) },
    h("div", { class: "joined" },
      h("input", { // it has no name, so no form can send it
        type: "password", placeholder: label, "aria-label": label, autocomplete: "off", required: true,
        pattern: "[ -~]+", title: "A token is ASCII", ref: focus ? takeFocus : null, ...noted(id, problem),
      }),
      h("button", { class: "primary", "aria-busy": busy }, "Continue")),
    h(Note, { id, problem }));
}

/** Why a call was refused. If another token would do, it asks for that, and `then` is called. */
export function Refusal({ service, error, then }) {
  if (!error) return null;
  if (!["READ_ONLY", "PUBLIC_TOKEN"].includes(error.reason)) return h(Note, { problem: sentence(error) });
  return h("div", { class: "denied" },
    h("p", { class: "soft", role: "status" }, "This needs the full token."),
    h(TokenForm, { service, label: "Full token", then }));
}
