// The table of functions, and the callers, callees and source of the chosen one.
import { askSums, chosenMetric, sumByStack } from "./cells.js";
import { makeBars, onePart, sideBySide } from "./charts.js";
import { entryOf, make, makeBlock, makeLink, makeRemark, makeToggle, sumOf } from "./dom.js";
import { makeMetricToggles, makeSearch, matchesSearch } from "./flame.js";
import { formatShare, shortPath, shorten } from "./format.js";
import { collectSheets, findLine, makeListing } from "./source.js";
import { makeTable, numberField } from "./table.js";
import { change, flip, view, viewFilter } from "./view.js";
/** @import {Frame, Model} from "./model.js" */
/** @import {Metric} from "./cells.js" */

/** @typedef {{frame: Frame, self: number, total: number}} FunctionRow */

const MAX_NEIGHBOURS = 8;
const PLUMBING = { name: "[plumbing]", file: "", line: 0, isLibrary: true, id: "[plumbing]" };

/** As in `profctl report`, plumbing's time is its caller's. @type {(model: Model, stack: number) => Frame[]} */
const shownFrames = (model, stack) =>
  view.callers
    ? model.framesOf(stack)
    : model.isPlumbing(stack)
      ? [PLUMBING]
      : model.framesOf(stack, true);

/** @type {(rows: Map<string, FunctionRow>, frames: Frame[], amount: number) => void} */
function addToFunctions(rows, frames, amount) {
  const touched = frames.map((frame) =>
    entryOf(rows, frame.id, () => ({ frame, self: 0, total: 0 })),
  );
  for (const row of new Set(touched)) row.total += amount;
  if (touched.length) touched[0].self += amount;
}

/** @type {(model: Model, sums: Map<number, number>, id: string, offset: number, metric: Metric) => HTMLElement} */
function makeNeighbours(model, sums, id, offset, { format }) {
  /** @type {Map<string, FunctionRow>} */
  const rows = new Map();
  for (const [stack, amount] of sums) {
    const frames = shownFrames(model, stack);
    addToFunctions(
      rows,
      frames.filter((_, index) => frames[index - offset]?.id === id),
      amount,
    );
  }
  const bars = [...rows.values()]
    .sort((a, b) => b.total - a.total)
    .slice(0, MAX_NEIGHBOURS)
    .map(({ frame, total }) => ({
      label: frame.name,
      note: shortPath(frame.file),
      text: format(total),
      parts: onePart(total),
      act: () => change({ function: frame.id }),
    }));
  return bars.length ? makeBars(bars) : makeRemark("None were sampled.");
}

/** @param {Frame} frame */
function makeFunctionSource({ name, file }) {
  const sums = askSums(`source ${file}`, viewFilter(), file);
  const [sheet] = sums ? collectSheets(sums, file) : [];
  const numbers = [...(sheet?.lines ?? [])]
    .filter(([, line]) => line.functions.has(name))
    .map(([number]) => number);
  if (!numbers.length) return undefined;
  const listing = makeListing(
    sheet,
    findLine(sheet, name),
    Math.min(...numbers) - 4,
    Math.max(...numbers) + 1,
  );
  return make("div", { class: "excerpt", tabindex: "0" }, listing);
}

export function drawFunctions() {
  const { model, cells = [] } = askSums("sums", viewFilter()) ?? {};
  const plumbing = makeToggle("Framework callers", !!view.callers, () => flip("callers"));
  const tools = [...makeMetricToggles(cells), plumbing, makeSearch()];
  if (!model) return { tools, body: [] };
  const metric = chosenMetric(cells);
  const sums = sumByStack(cells, metric);
  const whole = sumOf(sums.values(), (amount) => amount);
  /** @type {Map<string, FunctionRow>} */
  const all = new Map();
  for (const [stack, amount] of sums) {
    const frames = model.framesOf(stack);
    addToFunctions(all, frames.some(matchesSearch) ? frames : shownFrames(model, stack), amount);
  }
  const rows = [...all.values()].filter(({ frame }) => !view.search.trim() || matchesSearch(frame));
  if (!rows.length) return { tools, body: [makeRemark("No function here has any of this.")] };
  const { frame } = all.get(view.function) ?? rows.reduce((a, b) => (b.self > a.self ? b : a));
  const table = makeTable(
    rows,
    [
      {
        heading: "Function",
        value: (row) => row.frame.name,
        show: (row) =>
          makeLink(() => change({ function: row.frame.id }), shorten(row.frame.name, 40)),
      },
      numberField("Self", (row) => row.self, metric.format),
      numberField("Total", (row) => row.total, metric.format),
      numberField(
        "Share",
        (row) => row.total,
        (total) => formatShare(total, whole),
      ),
      { heading: "File", value: (row) => shortPath(row.frame.file) },
    ],
    "Self",
    (row) => row.frame.id === frame.id,
  );
  const details = make(
    "div",
    { id: "function" },
    makeBlock(`Callers of ${frame.name}`, makeNeighbours(model, sums, frame.id, 1, metric)),
    makeBlock("Callees", makeNeighbours(model, sums, frame.id, -1, metric)),
    frame.line > 0 && makeBlock(frame.file, makeFunctionSource(frame)),
  );
  return { tools, body: [sideBySide(table, details)] };
}
