// The table of tasks: by group, or each time that one ran.
import { entryOf, formatKib, formatSeconds, make, makeButton, makeToggle } from "./dom.js";
import { eachAmount, eachSample, makeMix } from "./filter.js";
import { NATIVE, STATES, firstAfter } from "./model.js";
import { asRange, change, flip, view } from "./view.js";

/** @typedef {{task: import("./model.js").Task, process: import("./model.js").Process, start: number, end: number, total: number, states: number[], growth: number, gpu: number}} Stint */
/** @typedef {{name: string, count: number, total: number, median: number, longest: Stint, states: number[], running: number, suspended: number, growth: number, gpu: number}} TaskRow */

const MAX_TASK_ROWS = 300;

/** A framework's tasks, or in a run with none, asyncio's. @param {import("./model.js").Model} model */
export function findStints(model) {
  const hasFramework = model.threads.some((thread) => thread.hasTasks);
  /** @type {Map<import("./model.js").Thread, Stint[]>} */
  const byThread = new Map();
  /** @type {Map<string, Stint>} an asyncio task is one run, however often it is suspended */
  const suspended = new Map();
  eachSample(model, (thread, { task, start, end, state, beginsTask, ownsTask }, seconds) => {
    if (!task.key || ownsTask !== hasFramework) return;
    const stints = entryOf(byThread, thread, () => []);
    const key = `${thread.process.id} ${task.key}`;
    if (ownsTask ? beginsTask || stints.at(-1)?.task !== task : !suspended.has(key))
      stints.push({
        task,
        process: thread.process,
        start,
        end,
        total: 0,
        states: STATES.map(() => 0),
        growth: 0,
        gpu: 0,
      });
    const stint = ownsTask
      ? stints[stints.length - 1]
      : entryOf(suspended, key, () => stints[stints.length - 1]);
    stint.end = end;
    stint.total += seconds;
    stint.states[state] += seconds;
  });
  for (const kind of /** @type {const} */ (["growth", "gpu"]))
    eachAmount(model, kind, (thread, { at, task, amount }) => {
      const stints = byThread.get(thread) ?? [];
      const index = firstAfter(stints, at);
      const stint =
        suspended.get(`${thread.process.id} ${task.key}`) ??
        [stints[index], stints[index - 1]].find((each) => each?.task === task);
      if (stint) stint[kind] += amount;
    });
  return [...byThread.values()].flat();
}

/** @type {(name: string, stints: Stint[]) => TaskRow} */
function summarise(name, stints) {
  /** @param {(stint: Stint) => number} of */
  const sum = (of) => stints.reduce((total, stint) => total + of(stint), 0);
  stints.sort((a, b) => a.total - b.total);
  const states = STATES.map((_, state) => sum((stint) => stint.states[state]));
  return {
    name,
    states,
    count: stints.length,
    total: sum((stint) => stint.total),
    median: stints[(stints.length - 1) >> 1].total,
    longest: stints[stints.length - 1],
    running: states.slice(0, NATIVE + 1).reduce((a, b) => a + b),
    suspended: sum((stint) => Math.max(stint.end - stint.start - stint.total, 0)),
    growth: stints.reduce((most, stint) => Math.max(most, stint.growth), 0),
    gpu: sum((stint) => stint.gpu),
  };
}

/** The most time first. @param {Stint[]} stints */
export function groupStints(stints) {
  /** @type {Map<string, Stint[]>} */
  const groups = new Map();
  for (const stint of stints) entryOf(groups, stint.task.group, () => []).push(stint);
  return [...groups]
    .map(([name, members]) => summarise(name, members))
    .sort((a, b) => b.total - a.total);
}

/** @type {(stint: Stint, length: number) => void} */
export function chooseStint({ task, process, start, end }, length) {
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
            isEach
              ? chooseStint(row.longest, length)
              : change({ task: row.name, key: "", focus: "" }),
          row.name,
        ),
    },
    {
      heading: "Where",
      only: isEach,
      value: (row) => row.longest.process.id,
      show: ({ longest }) => `${longest.process.node}: ${longest.process.name}`,
    },
    { ...plain("Start", (row) => row.longest.start), only: isEach },
    { ...plain("Runs seen", (row) => row.count, String), only: !isEach },
    plain("Time", (row) => row.total),
    { ...plain("Median", (row) => row.median), only: !isEach },
    {
      heading: "Longest",
      only: !isEach,
      value: (row) => row.longest.total,
      show: ({ longest }) =>
        makeButton(
          { class: "link", title: `${longest.task.key} on ${longest.process.node}` },
          () => chooseStint(longest, length),
          formatSeconds(longest.total),
        ),
    },
    plain("Running", (row) => row.running),
    { ...plain("Suspended", (row) => row.suspended), only: isAsyncio },
    plain(isEach ? "Memory growth" : "Most growth", (row) => row.growth, formatKib),
    { ...plain("GPU (estimate)", (row) => row.gpu), only: hasGpu },
    {
      heading: "States",
      value: (row) => row.running / row.total,
      show: (row) => makeMix(row.states),
    },
  ];
  return columns.filter((column) => column.only !== false);
}

/** @param {import("./model.js").Model} model */
export function drawTasks(model) {
  const stints = findStints(model);
  const rows = view.each
    ? stints.map((stint) => summarise(stint.task.key, [stint]))
    : groupStints(stints);
  const tools = [makeToggle("Each run", !!view.each, () => flip("each"))];
  if (!rows.length) return { tools, body: make("p", { class: "empty" }, "No task ran here.") };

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
    ),
  };
}
