// Sums by stack, state and group of tasks. They are the query engine's, but for a filter on a saved
// page, where they are added up from its samples.
import { ask, isServed } from "./answers.js";
import { entryOf } from "./dom.js";
import { formatKib, formatSeconds } from "./format.js";
import { GIL_WAIT, NATIVE, firstAfter } from "./model.js";
import { rangeOf, selectsProcess, selectsTask, view } from "./view.js";
/** @import {Cell, Model, Thread} from "./model.js" */
/** @import {Filter} from "./view.js" */

/** @typedef {{model: Model, cells: Cell[]}} Sums */
/** @typedef {{label: string, format: (amount: number) => string, of: (cell: Cell) => number}} Metric */

const MAX_FILTERS_KEPT = 16;
/** By filter. @type {Map<string, Cell[]>} */
const addedUp = new Map();

/** @type {Record<string, Metric>} */
export const METRICS = {
  wall: { label: "Wall time", format: formatSeconds, of: (cell) => cell.seconds },
  cpu: {
    label: "CPU",
    format: formatSeconds,
    of: (cell) => (cell.state <= NATIVE ? cell.seconds : 0),
  },
  gil: {
    label: "GIL wait",
    format: formatSeconds,
    of: (cell) => (cell.state === GIL_WAIT ? cell.seconds : 0),
  },
  memory: { label: "Memory growth", format: formatKib, of: (cell) => cell.growth },
  gpu: { label: "GPU (estimate)", format: formatSeconds, of: (cell) => cell.gpu },
};

/** @param {Cell[]} cells */
export function chosenMetric(cells) {
  const usual = view.task || !cells.some(METRICS.cpu.of) ? METRICS.wall : METRICS.cpu;
  return Object.hasOwn(METRICS, view.metric) ? METRICS[view.metric] : usual;
}

/** Whether the page must apply this filter itself. @param {Filter} filter */
export const isLeftToThePage = (filter) => !isServed && Object.values(filter).some(Boolean);

/** @type {(thread: Thread, filter: Filter, cells: Map<string, Cell>) => void} */
function addThread({ process, samples, growth, gpu }, filter, cells) {
  const { from, to } = rangeOf(Infinity, filter); // a node's last samples come just after the stop
  /** @type {(stack: number, group: string, state: number, ownsTask: boolean) => Cell} */
  const cellOf = (stack, group, state, ownsTask) =>
    entryOf(cells, `${stack} ${state} ${+ownsTask} ${group}`, () => ({
      ...{ stack, group, state, ownsTask, process },
      ...{ seconds: 0, growth: 0, gpu: 0 },
    }));
  for (let i = firstAfter(samples, from); i < samples.length && samples[i].start < to; i++) {
    const { stack, task, state, ownsTask, start, end } = samples[i];
    if (selectsTask(task, filter))
      cellOf(stack, task.group, state, ownsTask).seconds +=
        Math.min(end, to) - Math.max(start, from);
  }
  for (const kind of /** @type {const} */ (["growth", "gpu"]))
    for (const { at, stack, task, amount } of kind === "gpu" ? gpu : growth)
      if (at >= from && at <= to && selectsTask(task, filter))
        cellOf(stack, task.group, 0, !!task.key)[kind] += amount;
}

/** @type {(model: Model, filter: Filter) => Cell[]} */
const addSamplesUp = (model, filter) =>
  model.processes
    .filter((process) => selectsProcess(process, filter))
    .flatMap((process) => {
      const cells = new Map();
      for (const thread of process.threads) addThread(thread, filter, cells);
      return [...cells.values()];
    });

/** With a file, the model also has its text. @type {(place: string, filter: Filter, file?: string) => Sums | undefined} */
export function askSums(place, filter, file) {
  const model = file
    ? ask(place, "sums sources", filter, [["file", file]])
    : ask(place, "sums", filter);
  if (!model || !isLeftToThePage(filter)) return model && { model, cells: model.cells };
  if (addedUp.size > MAX_FILTERS_KEPT) addedUp.clear();
  return {
    model,
    cells: entryOf(addedUp, JSON.stringify(filter), () => addSamplesUp(model, filter)),
  };
}

/** Those that have any of it. @type {(cells: Cell[], metric: Metric) => Map<number, number>} */
export function sumByStack(cells, metric) {
  const sums = new Map();
  for (const cell of cells)
    if (metric.of(cell)) sums.set(cell.stack, (sums.get(cell.stack) ?? 0) + metric.of(cell));
  return sums;
}
