// The page: a header, and the tab that the address names.
//
// The visitor's input is in lib/address.js, and what is known of the servers in lib/services.js.
// Everything on the screen is drawn from those two. Preact adds a string only ever as text.

import { Classifier } from "./classifier/view.js";
import * as address from "./lib/address.js";
import { useWatch } from "./lib/calls.js";
import { Link } from "./lib/parts.js";
import { useRedraw } from "./lib/redraw.js";
import { classifier, recommender } from "./lib/services.js";
import { Served } from "./lib/status.js";
import { capital } from "./lib/words.js";
import { Overview } from "./overview/view.js";
import { Recommender } from "./recommender/view.js";
import { useEffect } from "./vendor/hooks.js";
import { h, render } from "./vendor/preact.js";

const TABS = new Map([
  ["classifier", () => h(Served, { service: classifier, view: Classifier })],
  ["recommender", () => h(Served, { service: recommender, view: Recommender })],
  ["overview", Overview],
]);

function App() {
  useRedraw();
  const tab = address.get("tab");
  useEffect(() => {
    document.title = TABS.has(tab) ? `${capital(tab)} · Nearkin` : "Nearkin";
  }, [tab]);
  return [
    h("header", { class: "top" },
      h("span", { class: "brand" }, h("img", { src: "page/icon.svg", alt: "", width: 28, height: 28 }), h("span", {}, "Nearkin")),
      h("nav", { class: "segments", "aria-label": "Tabs" }, [...TABS.keys()].map((name) =>
        h(Link, { to: { tab: name }, "aria-current": name === tab ? "page" : undefined }, capital(name)))),
      h("a", { class: "aside", href: "openapi.json" }, "OpenAPI")),
    h("main", {}, h(TABS.get(tab) ?? Opening)),
  ];
}

/** Where the address names no tab: opens the classifier's, unless only the recommender is running. */
function Opening() {
  useWatch(classifier);
  useWatch(recommender);
  const first = [classifier, recommender].find((service) => service.state !== "down") ?? classifier;
  useEffect(() => {
    if (first.about || first.state !== "ready") address.amend({ tab: first.name });
  });
}

/** The second click of a double click is not meant for what the first has brought under the pointer. */
function ignoreRepeat(click) {
  if (click.detail < 2 || !click.target.closest("a, button")) return;
  click.preventDefault();
  click.stopPropagation();
}

addEventListener("click", ignoreRepeat, { capture: true });
render(h(App), document.getElementById("app"));
