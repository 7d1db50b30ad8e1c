// The table of tasks: by group, or each time that one ran.
import { entryOf, formatKib, formatSeconds, make, makeButton, makeToggle } from "./dom.js";
import {
  eachAmount,
  eachSample,
  makeMix,
  selectedRange,
  selectsProcess,
  selectsTask,
} from "./filter.js";
import { NATIVE, STATES, firstAfter } from "./model.js";
import { asRange, change, flip, view } from "./view.js";

/** @typedef {import("./model.js").Run} Run */
/** A group or one run. Figures of 0 are not known. @typedef {import("./model.js").Figures & {name: string, run?: Run, total: number, states: number[], running: number, gpu: number}} TaskRow */

const MAX_TASK_ROWS = 300;
const NO_FIGURES = { count: 0, median: 0, longest: 0, suspended: 0, growth: 0 };

/** Cut to the selection. @param {import("./model.js").Model} model @returns {Run[]} */
function selectRuns(model) {
  const { from, to } = selectedRange(model);
  return (model.runs ?? [])
    .filter((run) => run.start < to && run.end > from)
    .filter((run) => selectsProcess(run.process) && selectsTask(run.task))
    .map((run) => {
      const [start, end] = [Math.max(run.start, from), Math.min(run.end, to)];
      const share = (end - start) / (run.end - run.start || 1);
      return { ...run, start, end, suspended: run.suspended * share };
    });
}

/** As query/task_stats.c has them. `run` is the longest. @param {Run[]} runs */
function figuresOf(runs) {
  const lengths = runs.map((run) => run.end - run.start).sort((a, b) => a - b);
  return {
    count: runs.length,
    median: (lengths[(runs.length - 1) >> 1] + lengths[runs.length >> 1]) / 2,
    longest: lengths[runs.length - 1],
    suspended: runs.reduce((sum, run) => sum + run.suspended, 0),
    growth: runs.reduce((most, run) => Math.max(most, run.growth), 0),
    run: runs.reduce((a, b) => (b.end - b.start > a.end - a.start ? b : a)),
  };
}

/** @type {(name: string, figures: import("./model.js").Figures) => TaskRow} */
const makeRow = (name, figures) => ({
  ...figures,
  name,
  total: 0,
  states: STATES.map(() => 0),
  running: 0,
  gpu: 0,
});

/**
 * Adds the samples of a framework's tasks, or in a run with none, of asyncio's.
 * @param {import("./model.js").Model} model
 * @param {(process: import("./model.js").Process, task: import("./model.js").Task, time: number) => TaskRow | undefined} rowAt
 */
function addSamples(model, rowAt) {
  const hasFramework = model.threads.some((thread) => thread.hasTasks);
  eachSample(model, (thread, { task, start, end, state, ownsTask }, seconds) => {
    const row =
      task.key && ownsTask === hasFramework && rowAt(thread.process, task, (start + end) / 2);
    if (!row) return;
    row.total += seconds;
    row.states[state] += seconds;
    row.running += state <= NATIVE ? seconds : 0;
  });
  eachAmount(model, "gpu", (thread, { at, task, amount }) => {
    const row = task.key && rowAt(thread.process, task, at);
    if (row) row.gpu += amount;
  });
}

/** Whether the view selects all of each group that it shows. @param {import("./model.js").Model} model */
function selectsWholeGroups(model) {
  const { from, to } = selectedRange(model);
  return (
    !view.key &&
    from <= model.from + 1e-5 &&
    to >= model.to - 1e-5 &&
    model.processes.every(selectsProcess)
  );
}

/** The most time first. @param {import("./model.js").Model} model */
export function listGroups(model) {
  /** @type {Map<string, Run[]>} */
  const members = new Map();
  for (const run of selectRuns(model)) entryOf(members, run.task.group, () => []).push(run);
  const given = selectsWholeGroups(model) ? model.figures : new Map();
  const rows = new Map(
    [...members].map(([name, runs]) => [
      name,
      makeRow(name, { ...figuresOf(runs), ...given.get(name) }),
    ]),
  );
  addSamples(model, (_, { group }) =>
    entryOf(rows, group, () => makeRow(group, given.get(group) ?? NO_FIGURES)),
  );
  return [...rows.values()].sort((a, b) => b.total - a.total);
}

/** @param {import("./model.js").Model} model */
function listRuns(model) {
  /** @type {Map<string, {end: number, row: TaskRow}[]>} by process and key */
  const alike = new Map();
  const rows = selectRuns(model)
    .sort((a, b) => a.end - b.end)
    .map((run) => {
      const row = makeRow(run.task.key, figuresOf([run]));
      entryOf(alike, `${run.process.id} ${run.task.key}`, () => []).push({ end: run.end, row });
      return row;
    });
  addSamples(model, (process, task, time) => {
    const runs = alike.get(`${process.id} ${task.key}`) ?? [];
    return (runs[firstAfter(runs, time)] ?? runs.at(-1))?.row;
  });
  return rows;
}

/** @type {(run: Run, length: number) => void} */
export function chooseRun({ task, process, start, end }, length) {
  const margin = task.key === task.group ? 0 : (end - start) / 20; // others of its name would join in
  change({
    ...asRange(start - margin, end + margin, length),
    process: process.id,
    task: task.group,
    key: task.key === task.group ? "" : task.key,
    focus: "",
  });
}

/** @typedef {{heading: string, value: (row: TaskRow) => number | string, show: (row: TaskRow) => import("./dom.js").Child, only?: boolean}} TaskColumn */

/** @type {(length: number, hasGpu: boolean, isAsyncio: boolean) => TaskColumn[]} */
function listTaskColumns(length, hasGpu, isAsyncio) {
  /** @type {(heading: string, value: (row: TaskRow) => number, format?: (value: number) => string) => TaskColumn} */
  const plain = (heading, value, format = formatSeconds) => ({
    heading,
    value,
    show: (row) => format(value(row)),
  });
  const isEach = !!view.each;
  /** @type {TaskColumn[]} */
  const columns = [
    {
      heading: "Task",
      value: (row) => row.name,
      show: (row) =>
        makeButton(
          { class: "link" },
          () =>
            isEach && row.run
              ? chooseRun(row.run, length)
              : change({ task: row.name, key: "", focus: "" }),
          row.name,
        ),
    },
    {
      heading: "Where",
      only: isEach,
      value: (row) => row.run?.process.id ?? "",
      show: ({ run }) => `${run?.process.node}: ${run?.process.name}`,
    },
    { ...plain("Start", (row) => row.run?.start ?? 0), only: isEach },
    {
      ...plain(
        "Runs seen",
        (row) => row.count,
        (count) => `${count || ""}`,
      ),
      only: !isEach,
    },
    plain("Time", (row) => row.total),
    { ...plain("Median", (row) => row.median), only: !isEach },
    {
      heading: "Longest",
      only: !isEach,
      value: (row) => row.longest,
      show: ({ run, longest }) =>
        run
          ? makeButton(
              { class: "link", title: `${run.task.key} on ${run.process.node}` },
              () => chooseRun(run, length),
              formatSeconds(longest),
            )
          : formatSeconds(longest),
    },
    plain("Running", (row) => row.running),
    { ...plain("Suspended", (row) => row.suspended), only: isAsyncio },
    plain(isEach ? "Memory growth" : "Most growth", (row) => row.growth, formatKib),
    { ...plain("GPU (estimate)", (row) => row.gpu), only: hasGpu },
    {
      heading: "States",
      value: (row) => row.running / (row.total || 1),
      show: (row) => makeMix(row.states),
    },
  ];
  return columns.filter((column) => column.only !== false);
}

/** @param {import("./model.js").Model} model */
export function drawTasks(model) {
  const rows = view.each ? listRuns(model) : listGroups(model);
  const tools = [makeToggle("Each run", !!view.each, () => flip("each"))];
  const lack =
    !model.runs && (view.each || !selectsWholeGroups(model))
      ? "There are too many runs to list or count here; in profctl view, zoom in until there are fewer."
      : "";
  if (!rows.length)
    return { tools, body: make("p", { class: "empty" }, lack || "No task ran here.") };

  const columns = listTaskColumns(
    model.summary.seconds,
    rows.some((row) => row.gpu),
    !model.threads.some((thread) => thread.hasTasks),
  );
  const isRising = view.sort.startsWith("+");
  const sorter =
    columns.find(({ heading }) => heading === view.sort.replace("+", "")) ??
    columns.find(({ heading }) => heading === "Time") ??
    columns[0];
  rows.sort(
    (a, b) =>
      (+(sorter.value(a) > sorter.value(b)) - +(sorter.value(a) < sorter.value(b))) *
      (isRising ? 1 : -1),
  );
  /** @param {TaskColumn} column */
  const kind = (column) => ({ class: typeof column.value(rows[0]) === "string" ? "text" : "" });
  const headings = columns.map((column) =>
    make(
      "th",
      {
        ...kind(column),
        "aria-sort": column !== sorter ? "none" : isRising ? "ascending" : "descending",
      },
      makeButton(
        { "data-id": column.heading },
        () => change({ sort: (column === sorter && !isRising ? "+" : "") + column.heading }),
        column.heading,
        column === sorter && (isRising ? " ↑" : " ↓"),
      ),
    ),
  );
  const lines = rows
    .slice(0, MAX_TASK_ROWS)
    .map((row) =>
      make("tr", {}, ...columns.map((column) => make("td", kind(column), column.show(row)))),
    );
  const rest =
    rows.length > MAX_TASK_ROWS &&
    make(
      "p",
      { class: "empty" },
      `${rows.length - MAX_TASK_ROWS} more; sort, or narrow the selection.`,
    );
  return {
    tools,
    body: make(
      "div",
      {},
      make(
        "table",
        {},
        make("thead", {}, make("tr", {}, ...headings)),
        make("tbody", {}, ...lines),
      ),
      rest,
      !!lack && make("p", { class: "empty" }, lack),
    ),
  };
}
