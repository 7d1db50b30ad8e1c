// The runs of tasks, and the figures of each group, under a filter.
import { ask } from "./answers.js";
import { isLeftToThePage } from "./cells.js";
import { entryOf, mostOf, sumOf } from "./dom.js";
import { NATIVE, STATES } from "./model.js";
import { rangeOf, selectsProcess, selectsTask } from "./view.js";
/** @import {Cell, Figures, Model, Run} from "./model.js" */
/** @import {Filter} from "./view.js" */

/** @typedef {{runs: Run[], hasAllRuns: boolean, figures: Map<string, Figures>, durations: Model["durations"]}} Tasks */
/** Figures of 0 are not known. @typedef {Figures & {name: string, total: number, states: number[], running: number, gpu: number}} GroupRow */

/** @param {Run} run */
export const lengthOf = (run) => run.end - run.start;

/** Cut to the filter's time. @type {(runs: Run[], filter: Filter) => Run[]} */
function selectRuns(runs, filter) {
  const { from, to } = rangeOf(Infinity, filter);
  return runs
    .filter((run) => run.start < to && run.end > from)
    .filter((run) => selectsProcess(run.process, filter) && selectsTask(run.task, filter))
    .map((run) => {
      const [start, end] = [Math.max(run.start, from), Math.min(run.end, to)];
      const share = (end - start) / (lengthOf(run) || 1);
      return { ...run, start, end, suspended: run.suspended * share, cpu: run.cpu * share };
    });
}

/** As query/task_stats.c has them. @type {(runs: Run[]) => Figures} */
function figuresOf(runs) {
  const lengths = runs.map(lengthOf).sort((a, b) => a - b);
  return {
    count: runs.length,
    median: (lengths[(runs.length - 1) >> 1] + lengths[runs.length >> 1]) / 2,
    longest: lengths[runs.length - 1],
    suspended: sumOf(runs, (run) => run.suspended),
    growth: mostOf(runs, (run) => run.growth),
  };
}

/** @type {(place: string, filter: Filter, wantsRuns?: boolean) => Tasks | undefined} */
export function askTasks(place, filter, wantsRuns) {
  const model = ask(place, wantsRuns ? "runs" : "tasks", filter);
  if (!model) return undefined;
  const { figures, durations } = model;
  const hasAllRuns = !!model.data.hasAllRuns;
  if (!isLeftToThePage(filter)) return { runs: model.runs, hasAllRuns, figures, durations };
  const runs = selectRuns(model.runs, filter);
  if (!isLeftToThePage({ ...filter, task: "" }))
    return {
      runs,
      hasAllRuns,
      figures,
      durations: durations.filter(({ group }) => group === filter.task),
    };
  /** @type {Map<string, Run[]>} */
  const members = new Map();
  const counted = hasAllRuns ? runs : [];
  for (const run of counted) entryOf(members, run.task.group, () => []).push(run);
  return {
    runs,
    hasAllRuns,
    figures: new Map([...members].map(([group, each]) => [group, figuresOf(each)])),
    durations: counted.map((run) => ({ group: run.task.group, seconds: lengthOf(run), count: 1 })),
  };
}

/** Those of frameworks, or with none, asyncio's. The most time first. @type {(cells: Cell[], tasks?: Tasks) => GroupRow[]} */
export function listGroups(cells, tasks) {
  const hasFramework = cells.some((cell) => cell.ownsTask && cell.seconds);
  /** @type {Map<string, GroupRow>} */
  const rows = new Map();
  for (const { group, ownsTask, state, seconds, gpu } of cells) {
    if (!group || (seconds ? ownsTask !== hasFramework : !gpu)) continue;
    const row = entryOf(rows, group, () => ({
      ...{ name: group, total: 0, states: STATES.map(() => 0), running: 0, gpu: 0 },
      ...(tasks?.figures.get(group) ?? {
        count: 0,
        median: 0,
        longest: 0,
        suspended: 0,
        growth: 0,
      }),
    }));
    row.total += seconds;
    row.states[state] += seconds;
    row.running += state <= NATIVE ? seconds : 0;
    row.gpu += gpu;
  }
  return [...rows.values()].sort((a, b) => b.total - a.total);
}
