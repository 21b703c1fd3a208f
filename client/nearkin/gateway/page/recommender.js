// The recommender's view. A visitor's ratings travel in each request, and nothing is stored.

import { alertLine, call, curlFold, refresher } from "./api.js";
import { bar, brief, count, fill, h, heading } from "./dom.js";
import { nameOf, ratingControl, ratingLevels } from "./rating.js";

const LISTED = 10;
const FOUND = 6;
const REASONS = 2;
const SLIGHT = 0.2; // a reason under this share of the main one goes unsaid

export function recommenderView(about) {
  const levels = ratingLevels(about);
  const rated = new Map(); // item id to { item, entry }, oldest first
  const trail = []; // the items followed to their similar ones
  let user = null; // { id, ratings }
  let found = null;
  let listedIds = new Set();

  const [searchAlert, userAlert, listAlert] = [alertLine(), alertLine(), alertLine()];
  const [foundPlace, ratedPlace, userPlace, listHead] = [0, 0, 0, 0].map(() => h("div", {}));
  const list = h("ol", { class: "items ranked", "aria-label": "Ranked items" });
  const curl = curlFold();

  function rate(item, entry) {
    rated.delete(item.id);
    if (entry) rated.set(item.id, { item, entry });
    showRatings();
    refresh();
  }

  async function follow(item) {
    if (item) trail.push(item);
    else trail.pop();
    await refresh();
    listHead.querySelector("h2")?.focus();
  }

  function link(item) {
    const onclick = (event) => {
      event.preventDefault();
      follow(item);
    };
    return h("a", { href: "#recommender", class: "link", title: "Show similar items", "data-key": `open ${item.id}`, onclick }, nameOf(item));
  }

  const control = (item) => ratingControl(item, levels, rated.get(item.id)?.entry, rate);
  const shortList = (items, end) => h("ul", { class: "items" }, items.map((item) => h("li", {}, link(item), end(item))));

  function showRatings() {
    const own = [...rated.values()].map((each) => each.item).reverse();
    fill(foundPlace, found && (found.length ? shortList(found, control) : h("p", { class: "soft" }, "Nothing matches.")));
    fill(ratedPlace, own.length
      ? shortList(own, control)
      : h("p", { class: "soft" }, `${levels ? "Rate" : "Like"} a few items and watch the list change. Nothing is stored.`));
  }

  const search = refresher(searchAlert, async () => {
    const text = query.value.trim();
    found = text ? (await call("recommender/search-items", { query: text, n: FOUND })).items : null;
    showRatings();
  });

  const lookUp = refresher(userAlert, async () => {
    const id = userId.value;
    user = null;
    try {
      if (id) user = { id, ...(await call("recommender/list-ratings", { user_id: id, page_size: FOUND })) };
    } finally {
      const worth = (item) => about.feedback !== "FEEDBACK_CLICKS" && h("b", {}, brief(item.rating));
      fill(userPlace, user && [h("p", { class: "soft" }, `From the history of user ${id}:`), shortList(user.ratings, worth)]);
      trail.length = 0;
      refresh();
    }
  });

  const refresh = refresher(listAlert, async () => {
    const anchor = trail.at(-1);
    const options = { n: LISTED, explain: true, predict: Boolean(levels), genres: genre.value ? [genre.value] : undefined };
    const [route, request] = anchor
      ? ["recommender/list-similar-items", { item_id: anchor.id, n: LISTED }]
      : ["recommender/recommend", { user_id: user?.id, history: [...rated.values()].map((each) => each.entry), options }];
    curl.show(route, request);
    const { items, strategy } = await call(route, request).catch((error) => {
      if (anchor) trail.pop();
      throw error;
    });
    const title = (text) => h("h2", { tabindex: -1, "data-key": "title" }, text);
    const personal = user ? `For user ${user.id}${rated.size ? ", with yours added" : ""}` : "For you";
    fill(listHead, h("div", { class: "card-head" }, anchor
      ? [title(`Similar to ${nameOf(anchor)}`), h("button", { type: "button", "data-key": "back", onclick: () => follow(null) }, "← Back")]
      : [title(strategy === "STRATEGY_PERSONAL" ? personal : "Popular"), about.genres.length > 0 && genre]));
    const best = Math.max(...items.map((item) => item.score));
    fill(list, items.length ? items.map((item) => rankedItem(item, best, strategy)) : h("p", { class: "soft" }, "There is nothing to list."));
    listedIds = new Set(items.map((item) => item.id));
  });

  function rankedItem(item, best, strategy) {
    const facts = [item.genres.slice(0, 3).join(", "), item.rating !== undefined && `predicted ${item.rating.toFixed(1)}`];
    const filler = item.fallback && strategy === "STRATEGY_PERSONAL";
    const score = Object.assign(bar(best > 0 ? item.score / best : 0), { title: `Score ${brief(item.score, 3)}` });
    return h("li", { class: !listedIds.has(item.id) && "new" },
      h("div", { class: "about" },
        link(item),
        h("span", { class: "soft" }, !filler && score, facts.filter(Boolean).join(" · ")),
        filler ? h("p", { class: "because" }, "Popular with others") : because(item)),
      control(item));
  }

  function because(item) {
    const least = Math.max(0, item.because[0]?.contribution * SLIGHT);
    const reasons = item.because.filter((reason) => reason.contribution > least).slice(0, REASONS);
    const liked = !levels || reasons.every((reason) => reason.rating >= about.liked_rating);
    return reasons.length > 0 && h("p", { class: "because" },
      user ? "Because of " : `Because you ${liked ? "liked" : "rated"} `,
      reasons.map((reason, place) => [place > 0 && " and ", link(reason)]));
  }

  const query = h("input", { type: "search", placeholder: "Search by title or id", "aria-label": "Search items", maxlength: 1000, oninput: search });
  const userId = h("input", { type: "search", placeholder: "User id", "aria-label": "User id", oninput: () => userId.value || lookUp() });
  const genre = h("select", { "aria-label": "Genre", "data-key": "genre", onchange: refresh },
    h("option", { value: "" }, "All genres"), about.genres.map((value) => h("option", { value }, value)));
  const submit = (event) => {
    event.preventDefault();
    lookUp();
  };
  const userCard = h("form", { class: "card", "aria-label": "User", onsubmit: submit },
    h("h2", {}, "Or look up a user"), h("div", { class: "joined" }, userId, h("button", {}, "Look up")), userAlert, userPlace);
  call("recommender/list-users", { page_size: 1 }).then(
    ({ user_ids: [id] }) => id && (userId.placeholder = `User id, such as ${id}`),
    (error) => error.reason === "PUBLIC_TOKEN" && userCard.remove());
  showRatings();
  refresh();

  const noun = { FEEDBACK_RATINGS: "rating", FEEDBACK_COUNTS: "count" }[about.feedback] ?? "click";
  return [
    heading(about.model.source || "Recommender", [count(about.user_count, "user"), count(about.item_count, "item"), count(about.rating_count, noun), about.model.version]),
    h("div", { class: "columns wide" },
      h("div", { class: "stack" },
        h("section", { class: "card", "aria-label": "Search" }, h("h2", {}, "Find something you know"), query, searchAlert, foundPlace),
        h("section", { class: "card", "aria-label": "Yours" }, h("h2", {}, levels ? "Your ratings" : "Your likes"), ratedPlace),
        userCard),
      h("div", { class: "stack" }, h("section", { class: "card" }, listHead, listAlert, list), curl.element)),
  ];
}
