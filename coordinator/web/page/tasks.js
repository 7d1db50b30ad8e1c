// The table of tasks: by group, or each time that one ran.
import { askSums } from "./cells.js";
import { formatTime, makeMix } from "./charts.js";
import { make, makeButton, makeRemark, makeToggle } from "./dom.js";
import { chooseSlowRun, makeDurations } from "./durations.js";
import { formatCount, formatKib, formatSeconds, shorten } from "./format.js";
import { makeTable, numberField } from "./table.js";
import { askTasks, lengthOf, listGroups } from "./task_figures.js";
import { change, flip, view, viewFilter } from "./view.js";
/** @import {Run} from "./model.js" */
/** @import {GroupRow} from "./task_figures.js" */

/** @type {(name: string, act: () => void) => HTMLElement} */
const makeTaskName = (name, act) =>
  makeButton({ class: "link", "data-tip": name }, act, shorten(name));

/** @param {GroupRow[]} rows */
const makeGroupTable = (rows) =>
  makeTable(
    rows,
    [
      {
        heading: "Task",
        value: (row) => row.name,
        show: ({ name }) =>
          makeTaskName(name, () => change({ task: name, key: "", slow: "", focus: "" })),
      },
      numberField("Runs seen", (row) => row.count, formatCount),
      numberField("Time", (row) => row.total, formatSeconds),
      numberField("Median", (row) => row.median, formatSeconds),
      numberField("Longest", (row) => row.longest, formatSeconds),
      numberField("Running", (row) => row.running, formatSeconds),
      rows.some((row) => row.suspended) &&
        numberField("Suspended", (row) => row.suspended, formatSeconds),
      numberField("Most growth", (row) => row.growth, formatKib),
      rows.some((row) => row.gpu) && numberField("GPU (estimate)", (row) => row.gpu, formatSeconds),
      {
        heading: "States",
        value: (row) => row.running / (row.total || 1),
        show: (row) => makeMix(row.states),
      },
    ],
    "Time",
  );

/** @param {Run[]} runs */
const makeRunTable = (runs) =>
  makeTable(
    runs,
    [
      {
        heading: "Task",
        value: (run) => run.task.key,
        show: (run) => makeTaskName(run.task.key, () => chooseSlowRun(run)),
      },
      { heading: "Where", value: ({ process }) => `${process.node}: ${process.name}` },
      numberField(
        "Start",
        (run) => run.start,
        (start) => formatTime(start, 0.001),
      ),
      numberField("Time", lengthOf, formatSeconds),
      numberField("CPU", (run) => run.cpu, formatSeconds),
      runs.some((run) => run.suspended) &&
        numberField("Suspended", (run) => run.suspended, formatSeconds),
      numberField("Memory growth", (run) => run.growth, formatKib),
      runs.some((run) => run.gpu) && numberField("GPU (estimate)", (run) => run.gpu, formatSeconds),
    ],
    "Time",
    (run) => `${run.start}` === view.slow,
  );

export function drawTasks() {
  const tools = [makeToggle("Each run", !!view.each, () => flip("each"))];
  const sums = askSums("sums", viewFilter());
  const tasks = askTasks("runs", viewFilter(), !!(view.each || view.task));
  const groups = listGroups(sums?.cells ?? [], tasks);
  if (!sums || !tasks) return { tools, body: [] };
  if (!groups.length && !tasks.runs.length)
    return { tools, body: [makeRemark("No task ran here.")] };
  const lack =
    !tasks.hasAllRuns &&
    (view.each || !tasks.figures.size) &&
    makeRemark("There are too many runs to list them all. In profctl view, select a shorter time.");
  const hint =
    !view.task &&
    makeRemark("Click a task for its durations, and its slowest run beside a usual one.");
  const table = view.each ? makeRunTable(tasks.runs) : makeGroupTable(groups);
  return {
    tools,
    body: [
      !!view.task && makeDurations(tasks, view.task),
      lack,
      make("div", { "data-id": "table" }, table),
      hint,
    ],
  };
}
