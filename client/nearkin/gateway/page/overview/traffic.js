// What each service has answered, as figures and bar charts.

import { Bars } from "../lib/parts.js";
import { capital, count, moment, percent, whole } from "../lib/words.js";
import { h } from "../vendor/preact.js";

const MOST_BARS = 8;
const PLACEMENTS = { home: "Home page", product: "Product page", cart: "Cart", similar: "Similar items" };
const EVENTS = { click_count: "clicks", cart_count: "carts", purchase_count: "purchases", rating_count: "ratings" };

const sum = (rows, field) => rows.reduce((total, row) => total + row[field], 0);
const shareOf = (part, all) => (all ? percent(part / all) : "–");

function Traffic({ traffic, figures }) {
  return h("section", { class: "card traffic" },
    h("div", { class: "card-head" },
      h("h3", {}, "Traffic"),
      h("span", { class: "soft" }, `${traffic.model_version} loaded ${moment(traffic.start_time)}`)),
    h("dl", { class: "figures" }, figures.map(([value, name]) => h("div", {}, h("dt", { class: "soft" }, name), h("dd", {}, value)))));
}

/** The first few `rows`, whose `share` and `mark` are scaled to the largest. */
function Chart({ name, title, rows, caption }) {
  const shown = rows.slice(0, MOST_BARS);
  const most = Math.max(...shown.flatMap(({ share, mark = 0 }) => [share, mark])) * 1.05 || 1;
  return h("section", { class: `card ${name}` },
    h("div", { class: "card-head" },
      h("h3", {}, title),
      rows.length > MOST_BARS && h("span", { class: "soft" }, `the first ${MOST_BARS} of ${rows.length}`)),
    rows.length > 0 && h(Bars, { rows: shown.map((row) => ({ ...row, share: row.share / most, mark: row.mark && row.mark / most })) }),
    h("p", { class: "soft" }, caption));
}

export function ClassifierTraffic({ traffic }) {
  const { row_count: rows, labels, features } = traffic;
  return [
    h(Traffic, {
      traffic,
      figures: [
        [whole(rows), "rows labelled"],
        [shareOf(traffic.outlier_count, rows), "outliers"],
        [shareOf(traffic.unsure_count, rows), "under 70% sure"],
      ],
    }),
    rows > 0 && h(Chart, {
      name: "labels",
      title: "Labels",
      rows: labels.toSorted((a, b) => b.count - a.count).map(({ label, count, training_share: mark }) =>
        ({ name: label, share: count / rows, mark, text: percent(count / rows) })),
      caption: "Bars show each label's share of the answers, and ticks its share in training.",
    }),
    h(Chart, {
      name: "drift",
      title: "Drift",
      rows: features.map(({ name, drift, limit, drifted }) => ({
        name,
        share: drift,
        mark: limit,
        text: `${drifted ? "drifted · " : ""}${percent(drift)}`,
        style: drifted ? { "--tint": "var(--gold)" } : undefined,
      })),
      caption: features.length
        ? `Bars show the share of the last ${whole(traffic.recent_row_count)} rows that would have to change to match training. `
          + "Chance explains up to the tick."
        : "Each feature is compared with training, once 100 rows have been labelled.",
    }),
  ];
}

export function RecommenderTraffic({ traffic }) {
  const own = traffic.placements.filter((each) => each.model_version === traffic.model_version);
  const lists = sum(own, "list_count");
  const used = traffic.placements.filter((each) => each.list_count > 0);
  const bars = (field, valueOf) =>
    used.map((each) => ({ name: `${PLACEMENTS[each.placement]}, ${each.model_version}`, ...valueOf(each[field], each.list_count) }));
  const credited = Object.entries(EVENTS).filter(([field]) => sum(used, field) > 0);
  return [
    h(Traffic, {
      traffic,
      figures: [
        [whole(lists), "lists served"],
        [shareOf(sum(own, "fallback_count"), lists), "only popular items"],
        [shareOf(sum(own, "unknown_user_count"), lists), "unknown users"],
        [shareOf(traffic.shown_item_count, traffic.item_count), "of items listed in 24 h"],
      ],
    }),
    used.length > 0 && h(Chart, {
      name: "lists",
      title: "Lists",
      rows: bars("list_count", (number) => ({ share: number, text: whole(number) })),
      caption: credited.length
        ? "By placement and version, since the server started."
        : "Events that carry a list's id, as recommendation_id, will show its clicks and purchases here.",
    }),
    credited.map(([field, noun]) => h(Chart, {
      name: noun,
      title: `${capital(noun)} per 100 lists`,
      rows: bars(field, (events, all) => ({ share: events / all, text: ((100 * events) / all).toFixed(1) })),
      caption: `From ${count(sum(used, field), "event")} that carried a list's id.`,
    })),
  ];
}
