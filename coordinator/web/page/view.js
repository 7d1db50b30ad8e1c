// What the reader has chosen. It lives in the address, so that a link shows the same.
/** @import {Process, Task} from "./model.js" */

export const NO_FILTER = {
  from: "",
  to: "",
  job: "",
  rank: "",
  label: "",
  node: "",
  process: "",
  task: "",
  key: "",
};
/** @typedef {Partial<typeof NO_FILTER>} Filter */

const DEFAULTS = {
  ...NO_FILTER,
  run: "", // "a" for the first of two
  earlier: "", // "FROM,TO", to compare the selected time with
  scope: "", // findings are the selection's
  clock: "",
  flipped: "",
  tab: "",
  metric: "",
  inverted: "",
  callers: "",
  search: "",
  focus: "",
  function: "",
  each: "",
  slow: "", // the start of the run of a task that is set beside a usual one
  step: "", // "NUMBER,FROM,TO"
  heap: "",
  sort: "",
  file: "",
  line: "",
  theme: "",
};
/** @typedef {typeof DEFAULTS} View */

/** @type {View} */
export const view = { ...DEFAULTS };
const viewEvents = new EventTarget();

/** What the next draw should bring on screen: a selector, or how far to scroll. @type {{wanted?: string | number}} */
export const scrolling = {};
/** @type {{view: View, scroll: number} | undefined} */
let wayBack;

function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  for (const name of /** @type {(keyof View)[]} */ (Object.keys(view)))
    view[name] = given.get(name) ?? DEFAULTS[name];
}

/** A small change is no step in the history. @type {(changes: Partial<View>, isSmall?: boolean) => void} */
export function change(changes, isSmall = false) {
  Object.assign(view, changes);
  const chosen = Object.entries(view).filter(([, value]) => value);
  try {
    history[isSmall ? "replaceState" : "pushState"](null, "", `#${new URLSearchParams(chosen)}`);
  } catch {
    // A sandboxed frame may have no address to change.
  }
  viewEvents.dispatchEvent(new Event("change"));
}

/** Changes the view, and brings that part of the page on screen. @type {(changes: Partial<View>, selector?: string) => void} */
export function reveal(changes, selector = "#details") {
  scrolling.wanted = selector;
  change(changes);
}

/** The same, in a way that leave() undoes. @type {(changes: Partial<View>, selector?: string) => void} */
export function visit(changes, selector) {
  wayBack = { view: { ...view }, scroll: scrollY };
  reveal(changes, selector);
}

/** Returns from a visit, or else clears the filters. */
export function leave() {
  scrolling.wanted = wayBack?.scroll;
  change(
    wayBack ? { ...wayBack.view, theme: view.theme } : { ...NO_FILTER, focus: "", search: "" },
  );
  wayBack = undefined;
}

/** @type {(name: keyof View) => void} */
export const flip = (name) => change({ [name]: view[name] ? "" : "1" });

/** @param {() => void} listener */
export function watchView(listener) {
  readAddress();
  viewEvents.addEventListener("change", listener);
  addEventListener("popstate", () => {
    wayBack = undefined;
    readAddress();
    listener();
  });
}

/** The view's filter, with only what is set. @type {(...without: (keyof Filter)[]) => Filter} */
export const viewFilter = (...without) =>
  Object.fromEntries(
    /** @type {(keyof Filter)[]} */ (Object.keys(NO_FILTER))
      .filter((name) => view[name] && !without.includes(name))
      .map((name) => [name, view[name]]),
  );

/** @type {(process: Process, filter: Filter) => boolean} */
export const selectsProcess = (process, { job, rank, label, node, process: id }) =>
  (!job || process.job === job) &&
  (!rank || process.rank === rank) &&
  (!label || process.labels.includes(label)) &&
  (!node || process.node === node) &&
  (!id || process.id === id);

/** @type {(task: Task, filter: Filter) => boolean} */
export const selectsTask = (task, { task: group, key }) =>
  key ? task.key === key : !group || task.group === group;

/** The selected time, in a run of this length. @type {(length: number, filter?: Filter) => {from: number, to: number}} */
export function rangeOf(length, filter = view) {
  const from = Math.min(Math.max(Number(filter.from) || 0, 0), length);
  return { from, to: Math.max(Math.min(Number(filter.to) || length, length), from + 1e-6) };
}

/** @type {(from: number, to: number, length?: number) => {from: string, to: string}} */
export function asRange(from, to, length = Infinity) {
  const width = Math.min(Math.max(to - from, 1e-4), length);
  const start = Math.min(Math.max(from, 0), length - width);
  return width >= length
    ? { from: "", to: "" }
    : { from: `${+start.toFixed(6)}`, to: `${+(start + width).toFixed(6)}` };
}
