// What the reader has chosen. It lives in the address, so that a link shows the same.

const DEFAULTS = {
  from: "",
  to: "",
  node: "",
  process: "",
  task: "",
  key: "",
  flipped: "",
  tab: "flame",
  metric: "",
  inverted: "",
  callers: "",
  search: "",
  focus: "",
  each: "",
  sort: "",
  file: "",
  line: "",
  theme: "",
};
/** @typedef {typeof DEFAULTS} View */

export const NO_FILTER = { from: "", to: "", node: "", process: "", task: "", key: "", focus: "" };

/** @type {View} */
export const view = { ...DEFAULTS };
const viewEvents = new EventTarget();

function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  for (const name of /** @type {(keyof View)[]} */ (Object.keys(view)))
    view[name] = given.get(name) ?? DEFAULTS[name];
}

/** @type {(changes: Partial<View>, isSmall?: boolean) => void} */
export function change(changes, isSmall = false) {
  Object.assign(view, changes);
  const chosen = Object.entries(view).filter(
    ([name, value]) => value !== DEFAULTS[/** @type {keyof View} */ (name)],
  );
  try {
    history[isSmall ? "replaceState" : "pushState"](null, "", `#${new URLSearchParams(chosen)}`);
  } catch {
    // A sandboxed frame may have no address to change.
  }
  viewEvents.dispatchEvent(new Event("change"));
}

/** @type {(name: keyof View) => void} */
export const flip = (name) => change({ [name]: view[name] ? "" : "1" });

/** @param {() => void} listener */
export function watchView(listener) {
  readAddress();
  viewEvents.addEventListener("change", listener);
  addEventListener("popstate", () => {
    readAddress();
    listener();
  });
}

/** The selected time, in a run of this length. @param {number} length */
export function rangeOf(length) {
  const from = Math.min(Math.max(+view.from || 0, 0), length);
  return { from, to: Math.max(Math.min(+view.to || length, length), from + 1e-6) };
}

/** @type {(from: number, to: number, length: number) => Partial<View>} */
export function asRange(from, to, length) {
  const width = Math.min(Math.max(to - from, 1e-4), length);
  const start = Math.min(Math.max(from, 0), length - width);
  return width >= length
    ? { from: "", to: "" }
    : { from: `${+start.toFixed(6)}`, to: `${+(start + width).toFixed(6)}` };
}
