// Which rows the timeline has: nodes, their processes, and whatever of those is unfolded.
import { ask } from "./answers.js";
import { entryOf } from "./dom.js";
import { compareNames } from "./format.js";
import { GPU_COPY, KERNEL, SPAN, STEP, TRANSFER } from "./model.js";
import { change, selectsProcess, view, viewFilter } from "./view.js";
/** @import {Happening, Model, NodeFacts, Process, Series, Thread} from "./model.js" */

/**
 * @typedef {object} Lane
 * @property {"node" | "process" | "detail"} kind
 * @property {string} label
 * @property {number} height
 * @property {Model} model that it is from
 * @property {string} [id] of what folds, and can be selected
 * @property {boolean} [isOpen]
 * @property {NodeFacts} [node]
 * @property {Process} [process]
 * @property {Thread} [thread]
 * @property {Series} [series]
 * @property {Happening[]} [events] which do not overlap
 */

const NODES_OPEN_AT_FIRST = 6;
const MAX_EVENT_LANES = 8;
/** By kind; other kinds are tasks. */
const EVENT_LANES = new Map([
  [STEP, "steps"],
  [SPAN, "spans"],
  [KERNEL, "kernels"],
  [GPU_COPY, "GPU copies"],
  [TRANSFER, "transfers"],
]);
const TIMED_TASKS = "tasks, as timed";

/** @param {Process} process */
const hasTasks = (process) => +process.threads.some((thread) => thread.hasTasks);

const flippedIds = () => view.flipped.split("\n").filter(Boolean);

/** @param {string} id */
export function foldOrUnfold(id) {
  const ids = flippedIds();
  change(
    { flipped: (ids.includes(id) ? ids.filter((each) => each !== id) : [...ids, id]).join("\n") },
    true,
  );
}

/** @type {(model: Model, series: Series) => Lane} */
const seriesLane = (model, series) => ({
  kind: "detail",
  label: `${series.label}, ${series.unit}`,
  height: 20,
  model,
  series,
});

/** @type {(model: Model, process: Process, label: string) => Lane[]} */
function eventLanes(model, process, label) {
  /** @type {Happening[][]} */
  const rows = [];
  for (const event of process.events) {
    if ((EVENT_LANES.get(event.kind) ?? TIMED_TASKS) !== label) continue;
    const row = rows.find((each) => each[each.length - 1].end <= event.start);
    if (row) row.push(event);
    else if (rows.length < MAX_EVENT_LANES) rows.push([event]);
  }
  return rows.map((events, index) => ({
    kind: "detail",
    label: index ? "" : label,
    height: 18,
    model,
    events,
  }));
}

/** Folded, it shows only the threads that work. @type {(model: Model, process: Process) => Lane[]} */
function processLanes(model, process) {
  const isOpen = flippedIds().includes(process.id);
  const enough = (hasTasks(process) ? 0.5 : 0.05) * (model.data.to - model.data.from);
  const threads = process.threads
    .filter((thread) => thread.samples.length)
    .sort((a, b) => +b.hasTasks - +a.hasTasks || b.running - a.running)
    .filter(
      (thread, index) =>
        isOpen ||
        thread.hasTasks ||
        thread.running > enough ||
        (!index && (view.process || process.rank)),
    );
  const memory = process.series.find((series) => series.name === "memory");
  const others = process.series.filter(
    (series) => series !== memory && (isOpen || series.name === "gpu_use"),
  );
  const events = [
    "steps",
    "spans",
    "kernels",
    ...(isOpen ? ["GPU copies", TIMED_TASKS, "transfers"] : []),
  ];
  return [
    {
      kind: "process",
      label: process.name,
      height: 20,
      model,
      id: process.id,
      isOpen,
      process,
      series: memory,
    },
    ...threads.map(
      (thread) =>
        /** @type {Lane} */ ({ kind: "detail", label: thread.name, height: 24, model, thread }),
    ),
    ...events.flatMap((label) => eventLanes(model, process, label)),
    ...others.map((series) => seriesLane(model, series)),
  ];
}

/** @type {(model: Model, node: string) => Lane[]} */
function lanesWithin(model, node) {
  const counters = model.series.filter(
    (series) => series.node === node && !series.process && series.name !== "cpu",
  );
  const id = `${node} counters`;
  const isOpen = flippedIds().includes(id);
  const processes = model.processes
    .filter((process) => process.node === node && selectsProcess(process, view))
    .sort(
      (a, b) =>
        +!a.rank - +!b.rank ||
        +a.rank - +b.rank ||
        hasTasks(b) - hasTasks(a) ||
        b.running - a.running,
    );
  /** @param {(series: Series) => boolean} wants */
  const counterLanes = (wants) => counters.filter(wants).map((series) => seriesLane(model, series));
  return [
    ...counterLanes(({ name }) => name === "gpu_use"),
    ...processes.flatMap((process) => processLanes(model, process)),
    ...(counters.length
      ? [
          /** @type {Lane} */ ({
            kind: "process",
            label: "memory, network, disk",
            height: 20,
            model,
            id,
            isOpen,
          }),
        ]
      : []),
    ...counterLanes(({ name }) => isOpen && name !== "gpu_use"),
  ];
}

/** Only the nodes that are unfolded have their samples read. @type {(nodes: NodeFacts[]) => Lane[]} */
export function listLanes(nodes) {
  const filter = viewFilter("task", "key");
  const model = ask("nodes", "nodes", filter);
  if (!model) return [];
  const names = new Set(
    model.processes.filter((process) => selectsProcess(process, filter)).map(({ node }) => node),
  );
  const open = [...names].filter(
    (name) => names.size <= NODES_OPEN_AT_FIRST !== flippedIds().includes(name),
  );
  const named = filter.node || filter.process ? [] : open.sort().map((name) => ["node", name]);
  const detail = open.length ? ask("timeline", "timeline", filter, named) : undefined;
  /** @type {Map<string, Series>} */
  const cpus = new Map();
  for (const series of model.series)
    if (series.name === "cpu" && !series.process) entryOf(cpus, series.node, () => series);
  return [...nodes]
    .sort((a, b) => compareNames(a.name, b.name))
    .flatMap((node) => {
      const [id, isOpen] = [node.name, open.includes(node.name)];
      if (!names.has(id)) return [];
      /** @type {Lane} */
      const lane = {
        kind: "node",
        label: id,
        height: 26,
        model,
        id,
        isOpen,
        node,
        series: cpus.get(id),
      };
      return [lane, ...(isOpen && detail ? lanesWithin(detail, id) : [])];
    });
}
