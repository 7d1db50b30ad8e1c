// Elements, and numbers as people read them. Text from a run only ever becomes text nodes.

/** @typedef {Node | string | false} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} attributes
 * @param {Child[]} children
 */
export function make(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.filter((child) => child !== false));
  return element;
}

/** @type {(attributes: Record<string, string>, act: () => void, ...children: Child[]) => HTMLButtonElement} */
export function makeButton(attributes, act, ...children) {
  const button = make("button", attributes, ...children);
  button.onclick = act;
  return button;
}

/** @type {(label: string, isOn: boolean, act: () => void) => HTMLButtonElement} */
export const makeToggle = (label, isOn, act) =>
  makeButton({ "aria-pressed": `${isOn}` }, act, label);

/** @param {string} selector */
export const find = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/** @type {(event: MouseEvent, text: string) => void} */
export function showTip(event, text) {
  const tip = find("#tip");
  tip.hidden = !text;
  tip.textContent = text;
  tip.style.left = "0";
  tip.style.left = `${Math.max(Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20), 0)}px`;
  tip.style.top = `${Math.max(Math.min(event.clientY + 16, innerHeight - tip.offsetHeight - 8), 0)}px`;
}

/** @param {number} value */
const round = (value) => (value >= 100 ? value.toFixed(0) : value.toPrecision(3));

/** @param {number} seconds */
export function formatSeconds(seconds) {
  if (seconds >= 7200) return `${round(seconds / 3600)} h`;
  if (seconds >= 600) return `${round(seconds / 60)} min`;
  return seconds >= 0.9995 ? `${round(seconds)} s` : seconds ? `${+round(seconds * 1000)} ms` : "";
}

/** @param {number} kib */
export const formatKib = (kib) =>
  kib >= 2 ** 20
    ? `${round(kib / 2 ** 20)} GiB`
    : kib >= 1024
      ? `${round(kib / 1024)} MiB`
      : kib
        ? `${Math.round(kib)} KiB`
        : "";

/** @type {(part: number, whole: number) => string} */
export const percent = (part, whole) => `${whole ? (100 * part) / whole : 0}%`;

/** @param {string} path */
export const shortPath = (path) => path.split("/").slice(-2).join("/");

/** @param {string} text */
export const hashOf = (text) =>
  [...text].reduce((hash, c) => (hash * 31 + c.charCodeAt(0)) % 9973, 7);

/** @type {<Key, Value>(map: Map<Key, Value>, key: Key, create: () => Value) => Value} */
export function entryOf(map, key, create) {
  const value = map.get(key) ?? create();
  map.set(key, value);
  return value;
}
