// Elements. Each draw makes them anew, and patch() carries the differences over, so that focus,
// scrolling and open lists outlast it. Text from a run only ever becomes text nodes.

/** @typedef {Node | string | false | undefined} Child */
/**
 * A function becomes a property: a handler such as `onclick`, or a canvas's `paint` or `tipAt`.
 * @typedef {Record<string, string | false | undefined | ((event: any) => unknown)>} Attributes
 */

/** @type {WeakMap<Node, Record<string, unknown>>} */
const functionsOf = new WeakMap();

/** @param {Child[]} children */
const present = (children) => children.filter((child) => child !== false && child !== undefined);

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function make(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  /** @type {Record<string, unknown>} */
  const functions = {};
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") functions[name] = value;
    else if (typeof value === "string") element.setAttribute(name, value);
  }
  functionsOf.set(Object.assign(element, functions), functions);
  element.append(...present(children));
  return element;
}

/** @type {(attributes: Attributes, act: () => void, ...children: Child[]) => HTMLElement} */
export const makeButton = (attributes, act, ...children) =>
  make("button", { ...attributes, onclick: act }, ...children);

/** @type {(act: () => void, ...children: Child[]) => HTMLElement} */
export const makeLink = (act, ...children) => makeButton({ class: "link" }, act, ...children);

/** @type {(label: string, isOn: boolean, act: () => void) => HTMLElement} */
export const makeToggle = (label, isOn, act) =>
  makeButton({ "aria-pressed": `${isOn}`, "data-id": label }, act, label);

/** Each option is a value and its label. @type {(label: string, options: string[][], chosen: string, act: (value: string) => void) => HTMLElement} */
export const makeSelect = (label, options, chosen, act) =>
  make(
    "select",
    { "aria-label": label, "data-id": label, onchange: (event) => act(event.target.value) },
    ...options.map(([value, text]) =>
      make("option", { value, selected: value === chosen && "" }, text),
    ),
  );

/** @type {(...children: Child[]) => HTMLElement} */
export const makeRemark = (...children) => make("p", { class: "remark" }, ...children);

/** @type {(title: string, ...children: Child[]) => HTMLElement} */
export const makeBlock = (title, ...children) =>
  make("section", { class: "block", "data-id": title }, make("h3", {}, title), ...children);

/** @param {string} selector */
export const find = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/** @param {Node} node */
const identify = (node) => `${node.nodeName} ${node instanceof HTMLElement && node.dataset.id}`;

/** @type {(old: Element, next: Element) => void} */
function patchElement(old, next) {
  if (old instanceof HTMLInputElement && next instanceof HTMLInputElement)
    if (old.defaultValue !== next.value && old.value !== next.value) old.value = next.value;
  for (const { name } of [...old.attributes])
    if (!next.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  for (const { name, value } of next.attributes)
    if (old.getAttribute(name) !== value && name !== "open") old.setAttribute(name, value);
  for (const name in functionsOf.get(old)) Object.assign(old, { [name]: null });
  functionsOf.set(Object.assign(old, functionsOf.get(next)), functionsOf.get(next) ?? {});
  const chosen = next instanceof HTMLSelectElement && next.value;
  const hasChanged =
    chosen !== false && chosen !== old.querySelector("[selected]")?.getAttribute("value");
  patch(old, [...next.childNodes]);
  if (old instanceof HTMLSelectElement && hasChanged) old.value = chosen;
}

/** Gives `parent` children like these. @type {(parent: Element, children: Child[]) => void} */
export function patch(parent, children) {
  const nodes = present(children).map((child) =>
    typeof child === "string" ? document.createTextNode(child) : child,
  );
  const wanted = new Set(nodes.map(identify));
  nodes.forEach((next, index) => {
    while (parent.childNodes[index] && !wanted.has(identify(parent.childNodes[index])))
      parent.childNodes[index].remove();
    const old = parent.childNodes[index];
    if (old === next) return;
    if (!old || identify(old) !== identify(next)) parent.insertBefore(next, old ?? null);
    else if (old instanceof Element) patchElement(old, /** @type {Element} */ (next));
    else if (old.nodeValue !== next.nodeValue) old.nodeValue = next.nodeValue;
  });
  while (parent.childNodes.length > nodes.length) parent.lastChild?.remove();
}

/** By id. @type {Map<string, unknown[]>} */
const lastInputs = new Map();

/**
 * For what is costly to make: with the same inputs, it is the element that is on the page. Give it
 * straight to patch().
 * @type {(id: string, inputs: unknown[], create: () => Child[]) => HTMLElement}
 */
export function makeOnce(id, inputs, create) {
  const isSame = inputs.every((input, index) => input === lastInputs.get(id)?.[index]);
  lastInputs.set(id, inputs);
  return (isSame && document.getElementById(id)) || make("div", { id, "data-id": id }, ...create());
}

/** Clears a canvas, and scales its pen to CSS pixels. @param {HTMLCanvasElement} canvas */
export function penOf(canvas) {
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "11px system-ui, sans-serif";
  pen.textBaseline = "middle";
  return pen;
}

export function paintCanvases() {
  for (const canvas of document.querySelectorAll("canvas"))
    /** @type {{paint?: (canvas: HTMLCanvasElement) => void}} */ (canvas).paint?.(canvas);
}

/** @type {<Key, Value>(map: Map<Key, Value>, key: Key, create: () => Value) => Value} */
export function entryOf(map, key, create) {
  const value = map.get(key) ?? create();
  map.set(key, value);
  return value;
}

/** @type {<Item>(items: Iterable<Item>, amountOf: (item: Item) => number) => number} */
export function sumOf(items, amountOf) {
  let sum = 0;
  for (const item of items) sum += amountOf(item);
  return sum;
}

/** At least 0. @type {<Item>(items: Iterable<Item>, amountOf: (item: Item) => number) => number} */
export function mostOf(items, amountOf) {
  let most = 0;
  for (const item of items) most = Math.max(most, amountOf(item));
  return most;
}
