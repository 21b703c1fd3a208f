// Draws the page again when the state outside its components has changed.

import { useReducer } from "../vendor/hooks.js";

let draw;

export const redraw = () => draw?.();

/** For the topmost component. */
export function useRedraw() {
  [, draw] = useReducer((count) => count + 1, 0);
}
