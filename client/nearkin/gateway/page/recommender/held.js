// Rating an item changes the list that it is in. So that no other row slips under the pointer, the
// list is held until the mouse or the focus leaves it, or anything else changes.

import * as address from "../lib/address.js";
import { recommender } from "../lib/services.js";
import { useState } from "../vendor/hooks.js";

/** `answer` with its list held still from `hold()` on. It `isBehind` while a newer list waits. */
export function useHeld(answer) {
  const [held, setHeld] = useState(null);
  const now = () => `${recommender.epoch} ${address.link()}`;
  const release = () => setHeld(null);
  const isHeld = held?.at === now();
  if (held && !isHeld) release();
  const { reply, asked } = isHeld ? held : answer;
  return {
    reply,
    asked,
    error: answer.error,
    stale: isHeld ? recommender.state !== "ready" : answer.stale,
    isBehind: reply !== answer.reply,
    hold: () => setHeld({ reply, asked, at: now() }),
    release,
  };
}
