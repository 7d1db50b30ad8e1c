// How long the runs of one group of tasks took, and a slow one beside a usual one.
import { METRICS, askSums, sumByStack } from "./cells.js";
import { makeColumns, sideBySide } from "./charts.js";
import { make, makeBlock, makeLink, makeRemark, mostOf, sumOf } from "./dom.js";
import { makePlainFlame } from "./flame.js";
import { formatCount, formatSeconds, shorten } from "./format.js";
import { lengthOf } from "./task_figures.js";
import { asRange, change, reveal, view } from "./view.js";
/** @import {Run} from "./model.js" */
/** @import {Tasks} from "./task_figures.js" */

const HISTOGRAM_BINS = 32;

/** @param {Run} run */
export const filterOfRun = ({ task, process, start, end }) => ({
  ...asRange(start, end),
  process: process.id,
  task: task.group,
  key: task.key === task.group ? "" : task.key,
});

/** On a logarithmic axis. The bin of `marked` seconds stands out. @type {(tasks: Tasks, group: string, marked: number, act?: (run: Run) => void) => HTMLElement | undefined} */
export function makeHistogram(tasks, group, marked, act) {
  const durations = tasks.durations.filter((each) => each.group === group);
  if (!durations.length) return undefined;
  const low = 1 / mostOf(durations, ({ seconds }) => 1 / Math.max(seconds, 1e-4)) / 1.1;
  const high = Math.max(mostOf(durations, ({ seconds }) => seconds) * 1.1, 2 * low);
  /** @param {number} seconds */
  const binOf = (seconds) =>
    Math.floor((HISTOGRAM_BINS * Math.log(Math.max(seconds, low) / low)) / Math.log(high / low));
  /** @param {number} bin */
  const edgeOf = (bin) => formatSeconds(low * (high / low) ** (bin / HISTOGRAM_BINS));
  const counts = Array(HISTOGRAM_BINS).fill(0);
  for (const { seconds, count } of durations) counts[binOf(seconds)] += count;
  const most = Math.max(...counts);
  const columns = counts.map((count, bin) => {
    const example =
      act && tasks.runs.find((run) => run.task.group === group && binOf(lengthOf(run)) === bin);
    return {
      // A lone run must be seen.
      parts: [
        {
          amount: count && Math.max(count, most / 25),
          colour: marked > 0 && bin === binOf(marked) ? "--death" : "--python",
        },
      ],
      tip: `${formatCount(count) || "No"} run${count === 1 ? "" : "s"}\nof ${edgeOf(bin)} to ${edgeOf(bin + 1)}`,

      act: example && (() => act(example)),
    };
  });
  const total = formatCount(sumOf(counts, (count) => count));
  const title = `${total} runs of ${shorten(group, 36)}, by duration`;
  return makeColumns(columns, {
    title,
    format: formatCount,
    start: edgeOf(0),
    end: edgeOf(HISTOGRAM_BINS),
  });
}

/** @type {(title: string, run: Run) => HTMLElement} */
function makeRunFlame(title, run) {
  const sums = askSums(title, filterOfRun(run));
  const stacks = sumByStack(sums?.cells ?? [], METRICS.wall);
  const where = `${shorten(run.task.key, 44)} on ${run.process.node}, ${run.process.name}`;
  return makeBlock(
    `${title}: ${formatSeconds(lengthOf(run))}`,
    make(
      "p",
      {},
      makeLink(() => reveal({ ...filterOfRun(run), tab: "flame", focus: "" }, "#timeline"), where),
    ),
    sums &&
      (stacks.size
        ? makePlainFlame(sums.model, stacks, METRICS.wall, true)
        : makeRemark("It has no samples.")),
  );
}

/** @param {Run} run */
export const chooseSlowRun = (run) =>
  change({ task: run.task.group, key: "", slow: `${run.start}`, focus: "" });

/** @type {(tasks: Tasks, group: string) => HTMLElement} */
export function makeDurations(tasks, group) {
  const runs = tasks.runs
    .filter((run) => run.task.group === group)
    .sort((a, b) => lengthOf(a) - lengthOf(b));
  const slow = runs.find((run) => `${run.start}` === view.slow) ?? runs.at(-1);
  const usual = runs[tasks.hasAllRuns ? (runs.length - 1) >> 1 : 0];
  return make(
    "div",
    { id: "durations" },
    makeBlock("Durations", makeHistogram(tasks, group, slow ? lengthOf(slow) : 0, chooseSlowRun)),
    slow &&
      slow !== usual &&
      sideBySide(
        makeRunFlame(slow === runs.at(-1) ? "The slowest run" : "This run", slow),
        makeRunFlame("A usual run", usual),
      ),
  );
}
