// The foot of the window. What is put there is always in view, and moves nothing else.

import { useEffect, useState } from "../vendor/hooks.js";
import { createPortal, h } from "../vendor/preact.js";

const DOCK_HEIGHT = 90; // px, about

export const Docked = ({ children }) => createPortal(children, document.getElementById("dock"));

/** While the element that the ref `of` holds is out of view, shows `children` as its gist, and leads to it. */
export function Peek({ of, service, children }) {
  const [side, setSide] = useState(null);
  useEffect(() => {
    const look = (entries) => {
      const { isIntersecting, boundingClientRect } = entries.at(-1);
      setSide(isIntersecting ? null : boundingClientRect.top < 0 ? "↑" : "↓");
    };
    const observer = new IntersectionObserver(look, { rootMargin: `0px 0px -${DOCK_HEIGHT}px` });
    observer.observe(of.current);
    return () => observer.disconnect();
  }, []);
  const onClick = () => of.current.closest(".card").scrollIntoView();
  return side && children && service.state === "ready" && h(Docked, {},
    h("button", { class: "peek", "aria-live": "off", onClick }, h("span", {}, children), h("span", { "aria-hidden": true }, side)));
}
