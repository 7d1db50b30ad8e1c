// The two shapes that most pictures have: columns along an axis, and bars side by side.
import { source } from "./answers.js";
import { make, mostOf, sumOf } from "./dom.js";
import { formatClock, formatSeconds, percent } from "./format.js";
import { STATES, colourOf } from "./model.js";
import { view } from "./view.js";
/** @import {Child} from "./dom.js" */

/** The colour is a CSS variable. @typedef {{amount: number, colour: string}} Part */
/** @typedef {{parts: Part[], tip: string, act?: () => void, isMarked?: boolean, width?: number}} Column */
/** @typedef {{label: string, note?: string, text: string, parts: Part[], tip?: string, act?: () => void, isMarked?: boolean}} Bar */

/** @param {{parts: Part[]}} item */
const totalOf = ({ parts }) => sumOf(parts, ({ amount }) => amount);

/** As a CSS background. @type {(parts: Part[], whole: number, direction: string) => string} */
function stack(parts, whole, direction) {
  let sum = 0;
  const stops = parts
    .filter(({ amount }) => amount > 0)
    .map(({ amount, colour }) => `var(${colour}) 0 ${percent((sum += amount), whole)}`);
  return `background-image:linear-gradient(to ${direction},${[...stops, "transparent 0 100%"]})`;
}

/** A time of the run, by the clock if the reader wants that. @type {(time: number, step?: number) => string} */
export const formatTime = (time, step = 1) =>
  view.clock || source.run?.continuous
    ? formatClock((source.run?.epoch_seconds ?? 0) + time, step)
    : step >= 100 && time
      ? formatSeconds(time)
      : `${+time.toFixed(Math.min(Math.max(Math.ceil(-Math.log10(step)), 0), 6))} s`;

/** Each entry is a name and its colour. @param {string[][]} entries */
export const makeLegend = (entries) =>
  make(
    "div",
    { class: "legend" },
    ...entries.map(([name, colour]) =>
      make("span", {}, make("i", { style: `background:var(${colour})` }), name),
    ),
  );

/** @type {(columns: Column[], axes: {title: string, format: (amount: number) => string, start: string, end: string, limit?: number}) => HTMLElement} */
export function makeColumns(columns, { title, format, start, end, limit = 0 }) {
  const top = Math.max(mostOf(columns, totalOf), limit);
  const drawn = columns.map(({ parts, tip, act, isMarked, width = 1 }) =>
    make("div", {
      class: `${act ? "acts" : ""} ${isMarked ? "marked" : ""}`,
      style: `flex:${width};${stack(parts, top, "top")}`,
      "data-tip": tip,
      onclick: act,
    }),
  );
  return make(
    "figure",
    { class: "columns", role: "img", "aria-label": `${title}, up to ${format(top)}` },
    make(
      "figcaption",
      {},
      make("span", {}, title),
      make("span", {}, limit === top ? `limit ${format(top)}` : `top ${format(top)}`),
    ),
    make(
      "div",
      { class: columns.length > 80 ? "plot" : "plot spaced" },
      ...drawn,
      limit > 0 && make("hr", { style: `bottom:${percent(limit, top)}` }),
    ),
    make("div", { class: "ends" }, make("span", {}, start), make("span", {}, end)),
  );
}

/** @param {Bar[]} bars */
export function makeBars(bars) {
  const most = mostOf(bars, totalOf);
  return make(
    "div",
    { class: "bars" },
    ...bars.map(({ label, note = "", text, parts, tip, act, isMarked }) =>
      make(
        act ? "button" : "div",
        {
          class: isMarked ? "marked" : "",
          "data-tip": tip ?? `${label}\n${note}`.trim(),
          onclick: act,
        },
        make("span", {}, label, make("span", { class: "quiet" }, note && ` ${note}`)),
        make("i", { style: stack(parts, most, "right") }),
        make("span", {}, text),
      ),
    ),
  );
}

/** @param {number} amount */
export const onePart = (amount) => [{ amount, colour: "--python" }];

/** A bar of seconds by state. @param {number[]} seconds */
export function makeMix(seconds) {
  const parts = seconds.map((amount, state) => ({ amount, colour: colourOf(state) }));
  const tip = seconds
    .flatMap((amount, state) => (amount ? [`${STATES[state]} ${formatSeconds(amount)}`] : []))
    .join(", ");
  const style = stack(parts, totalOf({ parts }), "right");
  return make("div", { class: "mix", style, "data-tip": tip, role: "img", "aria-label": tip });
}

/** @type {(...blocks: Child[]) => HTMLElement} */
export const sideBySide = (...blocks) => make("div", { class: "beside" }, ...blocks);
