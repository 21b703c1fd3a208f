// Looks up one of the server's own users, whose history then counts in the list.

import * as address from "../lib/address.js";
import { useCall } from "../lib/calls.js";
import { Form, Note, noted } from "../lib/parts.js";
import { recommender } from "../lib/services.js";
import { brief, sentence } from "../lib/words.js";
import { useLayoutEffect, useRef } from "../vendor/hooks.js";
import { h } from "../vendor/preact.js";
import { ItemLink } from "./items.js";

const SHOWN = 6;

export function User({ about }) {
  const id = address.get("user");
  const input = useRef();
  useLayoutEffect(() => {
    if (input.current) input.current.value = id ?? "";
  }, [id]);
  const users = useCall(recommender, "list-users", { page_size: 1 });
  const { reply, asked, error, stale } = useCall(recommender, "list-ratings", id ? { user_id: id, page_size: SHOWN } : null);
  if (!users.reply && !id) return null; // the public token may not see users

  const lookUp = (text) => address.update({ user: text || null });
  const onInput = (event) => event.target.value || lookUp("");
  const [example] = users.reply?.user_ids ?? [];
  return h(Form, { class: "card user", "aria-label": "User", onSubmit: lookUp },
    h("h2", {}, "Or look up a user"),
    h("div", { class: "joined" },
      h("input", {
        type: "search", ref: input, placeholder: example ? `User id, such as ${example}` : "User id", "aria-label": "User id",
        autocapitalize: "none", onInput, ...noted("user-note", error),
      }),
      h("button", {}, "Look up")),
    h(Note, { id: "user-note", problem: error && sentence(error) }),
    id && !error && asked?.user_id === id && [
      h("p", { class: "soft" }, `From the history of user ${id}:`),
      h("ul", { class: "items", "aria-busy": stale }, reply.ratings.map((item) =>
        h("li", { key: item.id }, h(ItemLink, { item }), about.feedback !== "FEEDBACK_CLICKS" && h("b", {}, brief(item.rating, 4))))),
    ]);
}
