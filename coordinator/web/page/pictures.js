// The picture that bears out each kind of finding. Where its data is lacking, the next in the list
// stands in.
import { ask } from "./answers.js";
import { askSums } from "./cells.js";
import { formatTime, makeColumns, makeLegend } from "./charts.js";
import { make, sumOf } from "./dom.js";
import { makeHistogram } from "./durations.js";
import { shortPath } from "./format.js";
import { listMemory, makeHolderBars, makeMemoryChart } from "./memory.js";
import { BLOCKED, GIL_WAIT, IO, NATIVE, PYTHON, colourOf } from "./model.js";
import { collectSheets, makeListing } from "./source.js";
import { askTasks } from "./task_figures.js";
import { makeRankBars, makeStepTimes } from "./training.js";
/** @import {Finding, StackGroup} from "./model.js" */
/** @import {Filter} from "./view.js" */

/** @typedef {(finding: Finding, scope: Filter) => HTMLElement | false | undefined} Picture */

const STACK_FRAMES_SHOWN = 4;
const MAX_GROUPS_SHOWN = 4;
export const STATE_NAMES = new Map([
  [PYTHON, "Python"],
  [NATIVE, "Native"],
  [GIL_WAIT, "GIL wait"],
  [IO, "I/O"],
  [BLOCKED, "Blocked"],
]);

/** The job's own frames and the innermost are enough to tell stacks apart. @param {string[]} stack root first */
function makeStack(stack) {
  const frames = stack.map((frame) =>
    frame.replace(/\((.*)\)$/, (_, place) => `(${shortPath(place)})`),
  );
  const rest = frames.splice(0, frames.length - STACK_FRAMES_SHOWN);
  return [
    rest.length > 0 &&
      make(
        "details",
        {},
        make("summary", {}, `${rest.length} outer frames`),
        make("pre", {}, rest.join("\n")),
      ),
    make("pre", {}, frames.join("\n")),
  ];
}

/** @param {StackGroup} group */
function makeStackGroup({ ranks = [], thread, where, stack }) {
  const some = `${ranks.slice(0, 8).join(", ")}${ranks.length > 8 ? ` and ${ranks.length - 8} more` : ""}`;
  const who =
    thread ?? (ranks.length > 1 ? `Ranks ${some}` : ranks.length ? `Rank ${some}` : "A process");
  return make(
    "div",
    { class: "stack" },
    make("p", {}, make("b", {}, who), ` ${where}`),
    ...makeStack(stack),
  );
}

/** The largest group, and the rarest. @type {Picture} */
function stackGroups({ evidence }) {
  const groups = evidence?.groups ?? [];
  const shown = groups.filter((_, index) => !index || index > groups.length - MAX_GROUPS_SHOWN);
  return shown.length > 0 && make("div", { class: "stacks" }, ...shown.map(makeStackGroup));
}

/** @type {Picture} */
const lastStack = ({ evidence }) =>
  !!evidence?.stack?.length &&
  make("div", { class: "stack" }, make("p", {}, "Its last stack"), ...makeStack(evidence.stack));

/** @type {Picture} */
function memoryAgainstLimit({ kind, node, pid, evidence }, scope) {
  if (kind === "death" && !evidence?.killer) return false;
  const id = pid ? `${node}:${pid}` : "";
  const model = ask(`memory of ${id}`, "memory heaps", { ...scope, process: id });
  const series = model && listMemory(model).find(({ process }) => !id || process?.id === id);
  const heap = model?.data.heaps?.processes.find((each) => `${each.node}:${each.pid}` === id);
  const limit = (evidence?.limit_bytes ?? 0) / 2 ** 20;
  return (
    series &&
    make(
      "div",
      {},
      makeMemoryChart(model, { ...series, limit: limit || series.limit }),
      heap && makeHolderBars(heap.holders),
    )
  );
}

/** @type {(finding: Finding, scope: Filter) => ReturnType<import("./model.js").Model["readSteps"]> | undefined} */
function stepsOf({ job = "" }, scope) {
  const steps = ask(`steps of ${job}`, "training", { ...scope, ...(job && { job }) })?.readSteps();
  return steps?.rows.length && (!job || steps.rows[0].rank.job === job) ? steps : undefined;
}

/** @type {Picture} */
function ranksSideBySide(finding, scope) {
  const steps =
    (finding.kind !== "straggler" || finding.evidence?.rank !== undefined) &&
    stepsOf(finding, scope);
  return (
    steps &&
    makeRankBars(
      steps.rows.map(({ rank }) => rank),
      finding.evidence?.rank,
    )
  );
}

/** @type {Picture} */
function stepsOverTime(finding, scope) {
  const steps = stepsOf(finding, scope);
  return steps && makeStepTimes(steps.columns, finding.from_seconds, finding.to_seconds);
}

/** @type {Picture} */
function taskDurations({ task, key, evidence }, scope) {
  const tasks = !!task && evidence?.rank === undefined && askTasks("findings' tasks", scope);
  return tasks && makeHistogram(tasks, task, key ? (tasks.figures.get(task)?.longest ?? 0) : 0);
}

/** @type {Picture} */
function linesAround({ file, line }, scope) {
  const sums = !!file && !!line && askSums(`source ${file} of a finding`, scope, file);
  const sheet =
    sums && collectSheets(sums, file).find(({ lines, source }) => lines.has(line) && source?.text);
  return (
    sheet &&
    make(
      "figure",
      {},
      make("figcaption", {}, shortPath(file)),
      make(
        "div",
        { class: "excerpt", tabindex: "0" },
        makeListing(sheet, line, line - 3, line + 2),
      ),
    )
  );
}

/** By state; or for a finding about one function, that against the rest. @type {Picture} */
function threadsAtWork({ kind, function: name }, scope) {
  const model = ask("activity", "activity", scope);
  if (!model) return undefined;
  const { from, step, slices, rows } = model.readActivity();
  const isOfFunction =
    !["gil", "cpu-starved", "idle", "overview"].includes(kind) &&
    rows.some((row) => row.name === name);
  const bands = isOfFunction
    ? [
        { label: `${name}`, colour: "--death", rows: rows.filter((row) => row.name === name) },
        { label: "the rest", colour: "--blocked", rows: rows.filter((row) => row.name !== name) },
      ]
    : [...STATE_NAMES].map(([state, label]) => ({
        label,
        colour: colourOf(state),
        rows: rows.filter((row) => colourOf(row.state) === colourOf(state)),
      }));
  const columns = Array.from({ length: slices }, (_, slice) => {
    const parts = bands.map((band) => ({
      ...band,
      amount: sumOf(band.rows, ({ threads }) => threads[slice]),
    }));
    const lines = parts
      .filter(({ amount }) => amount)
      .map(({ label, amount }) => `${label}: ${amount.toFixed(2)}`);
    return {
      parts,
      tip: [`Threads at ${formatTime(from + slice * step, step)}`, ...lines].join("\n"),
    };
  });
  const [start, end] = [model.data.from, model.data.to].map((time) => formatTime(time, step));
  const chart = makeColumns(columns, {
    title: "Threads in the job's own work",
    format: (count) => count.toFixed(1),
    start,
    end,
  });
  return (
    rows.length > 0 &&
    make(
      "div",
      {},
      chart,
      makeLegend(
        bands.filter((band) => band.rows.length).map(({ label, colour }) => [label, colour]),
      ),
    )
  );
}

/** Other kinds have the threads at work. @type {[string, Picture[]][]} */
const PICTURES = [
  ["coverage", []],
  ["hang", [stackGroups]],
  ["death", [memoryAgainstLimit, lastStack]],
  ["memory spill", [memoryAgainstLimit]],
  ["straggler", [ranksSideBySide, taskDurations, linesAround]],
  ["data-wait communication step-overhead training", [ranksSideBySide]],
  ["stall slowdown recompile", [stepsOverTime]],
  ["small-tasks", [taskDurations, threadsAtWork]],
  [
    "hotspot row-wise repeated-set-up serialization event-loop gc slowing",
    [linesAround, threadsAtWork],
  ],
];

/** @type {Picture} */
export function makePicture(finding, scope) {
  const [, pictures = [threadsAtWork]] =
    PICTURES.find(([kinds]) => kinds.split(" ").includes(finding.kind)) ?? [];
  for (const picture of pictures) {
    const drawn = picture(finding, scope);
    if (drawn) return drawn;
  }
}
