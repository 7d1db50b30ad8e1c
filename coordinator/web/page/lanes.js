// Which rows the timeline has: nodes, their processes, and whatever of those is unfolded.
import { entryOf } from "./dom.js";
import { selectsProcess } from "./filter.js";
import { SPAN, STEP, TRANSFER } from "./model.js";
import { change, view } from "./view.js";

/**
 * @typedef {object} Lane
 * @property {"node" | "process" | "detail"} kind
 * @property {string} label
 * @property {number} height
 * @property {string} [id] of what folds, and can be selected
 * @property {boolean} [isOpen]
 * @property {import("./model.js").NodeSummary} [node]
 * @property {import("./model.js").Process} [process]
 * @property {import("./model.js").Thread} [thread]
 * @property {import("./model.js").Series} [series]
 * @property {import("./model.js").Happening[]} [events] which do not overlap
 */

const NODES_OPEN_AT_FIRST = 6;
const MAX_EVENT_LANES = 8;

/** @param {import("./model.js").Process} process */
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

/** @type {(series: import("./model.js").Series) => Lane} */
const seriesLane = (series) => ({
  kind: "detail",
  label: `${series.label}, ${series.unit}`,
  height: 20,
  series,
});

/** @type {(events: import("./model.js").Happening[], label: string) => Lane[]} */
function eventLanes(events, label) {
  /** @type {import("./model.js").Happening[][]} */
  const rows = [];
  for (const event of events) {
    const row = rows.find((each) => each[each.length - 1].end <= event.start);
    if (row) row.push(event);
    else if (rows.length < MAX_EVENT_LANES) rows.push([event]);
  }
  return rows.map((row, index) => ({
    kind: "detail",
    label: index ? "" : label,
    height: 18,
    events: row,
  }));
}

/** Folded, it shows only the threads that work. @type {(process: import("./model.js").Process, seconds: number) => Lane[]} */
function processLanes(process, seconds) {
  const isOpen = flippedIds().includes(process.id);
  const threads = process.threads
    .filter((thread) => thread.samples.length)
    .sort((a, b) => +b.hasTasks - +a.hasTasks || b.running - a.running)
    .filter(
      (thread, index) =>
        isOpen ||
        thread.hasTasks ||
        thread.running > (hasTasks(process) ? 0.5 : 0.05) * seconds ||
        (!index && view.process),
    );
  const memory = process.series.find((series) => series.name === "memory");
  const others = process.series.filter(
    (series) => series !== memory && (isOpen || series.name === "gpu_use"),
  );
  const { events } = process;
  return [
    {
      kind: "process",
      label: process.name,
      height: 20,
      id: process.id,
      isOpen,
      process,
      series: memory,
    },
    ...threads.map(
      (thread) => /** @type {Lane} */ ({ kind: "detail", label: thread.name, height: 24, thread }),
    ),
    ...eventLanes(
      events.filter(({ kind }) => kind === STEP),
      "steps",
    ),
    ...eventLanes(
      events.filter(({ kind }) => kind === SPAN),
      "spans",
    ),
    ...eventLanes(
      events.filter(({ kind }) => isOpen && ![SPAN, STEP, TRANSFER].includes(kind)),
      "tasks, as timed",
    ),
    ...eventLanes(
      events.filter(({ kind }) => isOpen && kind === TRANSFER),
      "transfers",
    ),
    ...others.map(seriesLane),
  ];
}

/** @param {import("./model.js").Model} model */
export function listLanes(model) {
  /** @type {Map<string, import("./model.js").Process[]>} */
  const byNode = new Map();
  for (const process of model.processes.filter(selectsProcess))
    entryOf(byNode, process.node, () => []).push(process);
  return model.summary.nodes.flatMap((node, index) => {
    const processes = byNode.get(node.name);
    if (!processes) return [];
    const isOpen = byNode.size <= NODES_OPEN_AT_FIRST !== flippedIds().includes(node.name);
    const counters = model.series.filter((series) => series.node === index && series.process < 0);
    const cpu = counters.find((series) => series.name === "cpu");
    /** @type {Lane[]} */
    const lanes = [
      { kind: "node", label: node.name, height: 26, id: node.name, isOpen, node, series: cpu },
    ];
    if (!isOpen) return lanes;
    const id = `${node.name} counters`;
    const showsAll = flippedIds().includes(id);
    processes.sort((a, b) => hasTasks(b) - hasTasks(a) || b.running - a.running);
    lanes.push(...counters.filter((series) => series.name === "gpu_use").map(seriesLane));
    for (const process of processes) lanes.push(...processLanes(process, model.to - model.from));
    if (counters.length)
      lanes.push({
        kind: "process",
        label: "memory, network, disk",
        height: 20,
        id,
        isOpen: showsAll,
      });
    return [
      ...lanes,
      ...counters
        .filter((series) => showsAll && series !== cpu && series.name !== "gpu_use")
        .map(seriesLane),
    ];
  });
}
