// The selection in brief, and where its time went.
import { METRICS, askSums, sumByStack } from "./cells.js";
import { makeBars, makeMix, onePart } from "./charts.js";
import { entryOf, find, make, patch, sumOf } from "./dom.js";
import { formatCount, formatSeconds, shortPath, shorten } from "./format.js";
import { STATES } from "./model.js";
import { askTasks, listGroups } from "./task_figures.js";
import { change, rangeOf, reveal, view, viewFilter } from "./view.js";
/** @import {Cell, Frame, Model} from "./model.js" */
/** @import {Bar} from "./charts.js" */
/** @import {Sums} from "./cells.js" */

const TOP = 5;

/** @type {(title: string, note: string, bars: Bar[], otherwise: string) => HTMLElement} */
const makeRanking = (title, note, bars, otherwise) =>
  make(
    "div",
    { class: "card" },
    make("h2", {}, title, make("span", { class: "quiet" }, ` ${note}`)),
    bars.length ? makeBars(bars) : make("span", { class: "quiet" }, otherwise),
  );

/** @type {(catalog: Model, cells: Cell[], hasTasks: boolean) => HTMLElement} */
function makeFigures(catalog, cells, hasTasks) {
  const { from, to } = rangeOf(catalog.run.seconds);
  const name = view.process.replace(/:\d+$/, "") || view.node;
  const nodes = (catalog.data.nodes ?? []).filter((node) => !name || node.name === name);
  const covered = nodes
    .map((node) =>
      sumOf(node.covered, ([start, end]) => Math.max(Math.min(end, to) - Math.max(start, from), 0)),
    )
    .filter(Boolean);
  const share = sumOf(covered, (seconds) => seconds) / (covered.length * (to - from) || 1);
  const figures = [
    [formatSeconds(to - from), view.from || view.to ? "selected" : "long"],
    [`${covered.length} of ${nodes.length}`, "nodes sampled"],
    [`${Math.round(100 * share)}%`, "of their time covered"],
  ];
  const states = STATES.map(() => 0);
  for (const { state, seconds, ownsTask } of cells)
    states[state] += ownsTask || !hasTasks ? seconds : 0;
  return make(
    "div",
    { class: "card" },
    make(
      "div",
      { class: "figures" },
      ...figures.map(([figure, words]) =>
        make("div", {}, make("b", {}, figure), make("span", { class: "quiet" }, words)),
      ),
    ),
    makeMix(states),
    make(
      "span",
      { class: "quiet" },
      hasTasks ? "How tasks spent their time" : "How threads spent their time",
    ),
  );
}

/** A library's time goes to the user's function that called it, if there is one. @param {Sums} sums */
function rankFunctions({ model, cells }) {
  /** @type {Map<string, {frame: Frame, seconds: number}>} */
  const sums = new Map();
  for (const [stack, seconds] of sumByStack(cells, view.task ? METRICS.wall : METRICS.cpu)) {
    const own = model.ownFrameOf(stack);
    const frames = own ? [own] : model.framesOf(stack);
    const frame = frames.find((each) => each.line > 0) ?? frames[0];
    if (frame) entryOf(sums, frame.id, () => ({ frame, seconds: 0 })).seconds += seconds;
  }
  const bars = [...sums.values()]
    .sort((a, b) => b.seconds - a.seconds)
    .slice(0, TOP)
    .map(({ frame, seconds }) => ({
      label: frame.name,
      note: shortPath(frame.file),
      text: formatSeconds(seconds),
      parts: onePart(seconds),
      act: () => reveal({ tab: "functions", function: frame.id, search: "" }),
    }));
  return makeRanking(
    "Top functions",
    `by ${view.task ? "wall" : "running"} time, with their library calls`,
    bars,
    "Nothing ran here.",
  );
}

/** @type {(catalog: Model | undefined) => void} */
export function drawOverview(catalog) {
  const sums = askSums("sums", viewFilter());
  if (!sums || !catalog) return;
  const groups = listGroups(sums.cells, askTasks("tasks", viewFilter()));
  const bars = groups.slice(0, TOP).map(({ name, count, longest, total }) => ({
    label: shorten(name, 40),
    note: count > 1 ? `${formatCount(count)} runs, longest ${formatSeconds(longest)}` : "",
    text: formatSeconds(total),
    parts: onePart(total),
    act: () => change({ task: name, key: "", slow: "", focus: "" }),
  }));
  patch(find("#overview"), [
    makeFigures(
      catalog,
      sums.cells,
      sums.cells.some((cell) => cell.ownsTask),
    ),
    bars.length > 0 && makeRanking("Top tasks", "by wall time", bars, ""),
    rankFunctions(sums),
  ]);
}
