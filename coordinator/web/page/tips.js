// The tip for what is under the pointer, or has the keyboard's focus. An element gives its text in
// `data-tip`, and a canvas through `tipAt`.
import { find } from "./dom.js";

/** @typedef {{x: number, y: number}} Point */

/** Undefined while the keyboard leads. @type {Point | undefined} */
let pointer;

/** @returns {Point & {text: string}} */
function findTip() {
  const element = pointer
    ? document.elementFromPoint(pointer.x, pointer.y)
    : document.querySelector(":focus-visible");
  const box = element?.getBoundingClientRect() ?? new DOMRect();
  const { x, y } = pointer ?? { x: box.left, y: box.bottom - 12 };
  const tipAt =
    pointer && /** @type {{tipAt?: (point: Point) => string} | null} */ (element)?.tipAt;
  const text = tipAt
    ? tipAt({ x: x - box.left, y: y - box.top })
    : element?.closest("[data-tip]")?.getAttribute("data-tip");
  return { x, y, text: text ?? "" };
}

export function drawTip() {
  const { x, y, text } = findTip();
  const tip = find("#tip");
  tip.hidden = !text;
  tip.textContent = text;
  tip.style.left = "0";
  tip.style.left = `${Math.max(Math.min(x + 14, innerWidth - tip.offsetWidth - 20), 0)}px`;
  const fitsBelow = y + 24 + tip.offsetHeight <= innerHeight;
  tip.style.top = `${Math.max(fitsBelow ? y + 16 : y - 16 - tip.offsetHeight, 0)}px`;
}

export function watchTips() {
  /** @param {Point} [point] */
  const follow = (point) => ((pointer = point), drawTip());
  addEventListener("pointermove", (event) => follow({ x: event.clientX, y: event.clientY }));
  addEventListener("keyup", () => follow());
  addEventListener("focusin", drawTip);
  addEventListener("scroll", drawTip, true);
  document.documentElement.addEventListener("pointerleave", () => follow());
}
