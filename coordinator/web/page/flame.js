// Flame graphs, with the root at the top, and the tools that they share with the table of functions.
import { METRICS, askSums, chosenMetric, sumByStack } from "./cells.js";
import { entryOf, make, makeButton, makeOnce, makeToggle, sumOf } from "./dom.js";
import { formatShare, hashOf, percent } from "./format.js";
import { change, flip, view, viewFilter } from "./view.js";
/** @import {Cell, Frame, Model} from "./model.js" */
/** @import {Metric} from "./cells.js" */

/** Its width is its first amount. @typedef {{frame: Frame, amounts: number[], children: Map<string, Box>}} Box */
/** @typedef {(box: Box) => {tip: string, style?: string}} Describe */

const BOX_HEIGHT = 20;
const MIN_BOX_SHARE = 0.003;

/** By its name; or by its file, for a search that looks like one. @param {{name: string, file?: string}} frame */
export function matchesSearch({ name, file = "" }) {
  const search = view.search && view.search.trim().toLowerCase();
  return !!search && (/\/|\.py$|\.so\b/.test(search) ? file : name).toLowerCase().includes(search);
}

/** Without the libraries that called the job's code, unless they are sought. @param {Frame[]} frames leaf first */
function arrange(frames) {
  const hidesCallers = !view.callers && frames.some((frame) => !frame.isLibrary);
  let end = frames.length;
  while (hidesCallers && frames[end - 1].isLibrary && !matchesSearch(frames[end - 1])) end--;
  return view.inverted ? frames.slice(0, end) : frames.slice(0, end).reverse();
}

/** @type {(model: Model, stacks: Iterable<[number, number[]]>, hidesPlumbing?: boolean) => Box} */
export function growTree(model, stacks, hidesPlumbing) {
  /** @type {(frame: Frame) => Box} */
  const makeBox = (frame) => ({ frame, amounts: [], children: new Map() });
  /** @type {(box: Box, amounts: number[]) => void} */
  const add = (box, amounts) => {
    for (let i = 0; i < amounts.length; i++) box.amounts[i] = (box.amounts[i] ?? 0) + amounts[i];
  };
  const root = makeBox({ name: "all", file: "", line: 0, isLibrary: true, id: "" });
  for (const [stack, amounts] of stacks) {
    let box = root;
    add(root, amounts);
    for (const frame of arrange(model.framesOf(stack, hidesPlumbing))) {
      const child = box.children.get(frame.id) ?? makeBox(frame);
      if (!child.amounts.length) box.children.set(frame.id, child);
      add((box = child), amounts);
    }
  }
  return root;
}

/** By function. @type {Map<string, string>} */
const marks = new Map();

/** @param {Box} box */
const markOf = (box) => entryOf(marks, box.frame.id, () => hashOf(box.frame.id).toString(36));

/** @type {(box: Box, path: string[], left: number, width: number, describe: Describe) => HTMLElement} */
function makeFlameBox(box, path, left, width, describe) {
  const { frame } = box;
  const hue = frame.line < 0 ? 160 : 22 + (hashOf(frame.file) % 26);
  const { tip, style } = describe(box);
  const text = `${frame.name}\n${tip}\n${frame.file}`.trim();
  const place = `left:${percent(left, 1)};width:${percent(width, 1)};top:${path.length * BOX_HEIGHT}px`;
  return makeButton(
    {
      class: `${frame.isLibrary && frame.line >= 0 ? "library" : ""} ${matchesSearch(frame) ? "match" : ""}`,
      style: `${place};${style ?? `--hue:${hue}`}`,
      "aria-label": text,
      "data-tip": text,
      "data-id": path.join("."),
    },
    () =>
      change({
        focus: path.join("."),
        ...(frame.line > 0 && { file: frame.file, line: frame.name }),
      }),
    width > 0.015 && frame.name,
  );
}

/** @type {(root: Box, describe: Describe) => HTMLElement} */
export function makeFlame(root, describe) {
  const focus = view.focus.split(".").filter(Boolean);
  const pending = [{ box: root, left: 0, width: 1, path: /** @type {string[]} */ ([]) }];
  const boxes = [];
  let depth = 0;
  for (let next; (next = pending.pop());) {
    const { box, left, width, path } = next;
    boxes.push(makeFlameBox(box, path, left, width, describe));
    depth = Math.max(depth, path.length + 1);
    const children = [...box.children.values()].sort((a, b) => a.amounts[0] - b.amounts[0]);
    const focused =
      path.length < focus.length && children.find((child) => markOf(child) === focus[path.length]);
    let right = left + (width * sumOf(children, (child) => child.amounts[0])) / box.amounts[0];
    for (const child of focused ? [focused] : children) {
      const share = focused ? 1 : (width * child.amounts[0]) / box.amounts[0];
      right -= share;
      if (share >= MIN_BOX_SHARE)
        pending.push({
          box: child,
          left: focused ? 0 : right,
          width: share,
          path: [...path, markOf(child)],
        });
    }
  }
  const searched = view.search.trim() ? " searched" : "";
  const graph = make(
    "div",
    { class: `flame${searched}`, style: `height:${depth * BOX_HEIGHT}px` },
    ...boxes,
  );
  return make("div", { class: "scroller" }, graph);
}

/** @type {(model: Model, sums: Map<number, number>, metric: Metric, hidesPlumbing?: boolean) => HTMLElement} */
export function makePlainFlame(model, sums, { format }, hidesPlumbing) {
  const root = growTree(
    model,
    [...sums].map(([stack, amount]) => [stack, [amount]]),
    hidesPlumbing,
  );
  return makeFlame(root, ({ amounts: [amount = 0] }) => ({
    tip: `${format(amount)}, ${formatShare(amount, root.amounts[0])}`,
  }));
}

/** @param {Cell[]} cells */
export const makeMetricToggles = (cells) =>
  Object.entries(METRICS)
    .filter(([name, metric]) => name !== "gpu" || cells.some(metric.of))
    .map(([name, metric]) =>
      makeToggle(metric.label, metric === chosenMetric(cells), () =>
        change({ metric: name, focus: "" }),
      ),
    );

export const makeShapeToggles = () => [
  makeToggle("Inverted", !!view.inverted, () =>
    change({ inverted: view.inverted ? "" : "1", focus: "" }),
  ),
  makeToggle("Framework callers", !!view.callers, () => flip("callers")),
];

export const makeSearch = () =>
  make("input", {
    type: "search",
    placeholder: "Search (/)",
    "aria-label": "Search",
    "data-id": "search",
    value: view.search,
    oninput: (event) => change({ search: event.target.value }, true),
  });

/** @type {(model: Model, cells: Cell[], metric: Metric) => import("./dom.js").Child[]} */
function makeGraph(model, cells, metric) {
  const sums = sumByStack(cells, metric);
  const total = sumOf(sums.values(), (amount) => amount);
  const matched = sumOf(sums, ([stack, amount]) =>
    view.search && model.framesOf(stack).some(matchesSearch) ? amount : 0,
  );
  const found = view.search.trim()
    ? `, of which ${metric.format(matched) || "nothing"} matches`
    : "";
  const caption = make(
    "p",
    { id: "total", class: "remark", "data-amount": `${total}`, "data-matched": `${matched}` },
    total
      ? `${metric.format(total)} in all${found}. Click a box to zoom in; Source then opens at it.`
      : "There is none of this in the selection.",
  );
  return [caption, total > 0 && makePlainFlame(model, sums, metric)];
}

export function drawFlame() {
  const { model, cells = [] } = askSums("sums", viewFilter()) ?? {};
  const tools = [...makeMetricToggles(cells), ...makeShapeToggles(), makeSearch()];
  if (!model) return { tools, body: [] };
  const metric = chosenMetric(cells);
  const inputs = [cells, metric, view.search, view.focus, view.inverted, view.callers];
  return { tools, body: [makeOnce("graph", inputs, () => makeGraph(model, cells, metric))] };
}
