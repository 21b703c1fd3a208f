// The overview's tab: for each service, its versions, its live changes and its traffic.

import { useCall } from "../lib/calls.js";
import { Heading } from "../lib/parts.js";
import { classifier, recommender } from "../lib/services.js";
import { Refusal, Served } from "../lib/status.js";
import { capital, moment } from "../lib/words.js";
import { h } from "../vendor/preact.js";
import { LiveChanges, Versions } from "./model.js";
import { ClassifierTraffic, RecommenderTraffic } from "./traffic.js";

export function Overview() {
  const section = (service, traffic) =>
    h("section", { class: `overview ${service.name}`, "aria-label": capital(service.name) },
      h(Served, { service, traffic, view: Service }));
  return [
    h("h1", { class: "unseen" }, "Overview"),
    h("div", { class: "columns even" }, section(classifier, ClassifierTraffic), section(recommender, RecommenderTraffic)),
  ];
}

function Service({ service, about: { model }, traffic }) {
  const { reply, error, stale } = useCall(service, "get-overview", {}, service.checks);
  return [
    h(Heading, { level: "h2", title: capital(service.name), facts: [model.source, model.version, `trained ${moment(model.create_time)}`] }),
    error
      ? h("div", { class: "card" }, h("h3", {}, "Versions, live changes and traffic"), h(Refusal, { service, error }))
      : reply && h("div", { class: "stack", "aria-busy": stale },
        h(Versions, { versions: reply.model.versions }),
        h(LiveChanges, { changes: reply.model.live_changes, model }),
        h(traffic, { traffic: reply.traffic })),
  ];
}
