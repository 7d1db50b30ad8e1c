// The data that dataset.c writes, as objects. Times are seconds from the run's start.
import { entryOf } from "./dom.js";

/**
 * A list of numbers is a table, row after row. Texts are indexes into `strings`.
 * @typedef {object} Dataset
 * @property {Summary} summary as in summary.json
 * @property {number} from
 * @property {number} to
 * @property {number} step to which samples were thinned, or 0
 * @property {number} unit of the times in `samples`
 * @property {boolean} isPartial
 * @property {string[]} strings
 * @property {number[]} frames function, file, line (-1 if native)
 * @property {number[]} stacks from row 1: rows back to the parent, frame, whether that is the job's own
 * @property {number[]} tasks key, group
 * @property {number[]} processes node, pid, role, title, labels
 * @property {number[]} threads process, tid, name
 * @property {number[]} samples for each thread a count, then rows of gap, length, stack, task, flags
 * @property {number[]} growth thread, µs, stack, task, KiB
 * @property {number[]} gpu thread, µs, stack, task, µs
 * @property {number[]} events process, kind, task, details, µs, µs long
 * @property {number[]} groups of tasks: name, runs, median µs, longest µs, µs suspended, KiB added
 * @property {number[]} [runs] unless there are too many: process, task, µs, µs long, µs suspended, KiB added
 * @property {number[]} sources path, node, pid, text, commit, changed
 * @property {number} seriesFrom
 * @property {number} seriesStep
 * @property {Series[]} series
 */
/** @typedef {{name: string, gpus: number, samples: number, covered: number[][], covered_seconds: number}} NodeSummary */
/** @typedef {{node: string, pid: number, seconds: number, cause: string, code: number | null, alarming: boolean}} Death */
/** @typedef {{host: string, started: string, seconds: number, rate: number, state: string, samples: number, nodes: NodeSummary[], deaths: Death[], findings: Finding[]}} Summary */
/** @typedef {{kind: string, severity: string, message: string, detail?: string, advice?: string, link?: string, file?: string, line?: number}} Finding */
/** @typedef {{name: string, label: string, unit: string, node: number, process: number, limit: number, values: (number | null)[]}} Series */
/** @typedef {{name: string, file: string, line: number, isLibrary: boolean, id: string}} Frame */
/** @typedef {{key: string, group: string}} Task */
/** @typedef {{start: number, end: number, stack: number, task: Task, state: number, beginsTask: boolean, ownsTask: boolean}} Sample */
/** @typedef {{at: number, stack: number, task: Task, amount: number}} Amount */
/** @typedef {{start: number, end: number, kind: number, task: Task, details: string}} Happening */
/** @typedef {{name: string, process: Process, samples: Sample[], growth: Amount[], gpu: Amount[], running: number, hasTasks: boolean}} Thread */
/** @typedef {{node: string, pid: number, id: string, name: string, labels: string, threads: Thread[], events: Happening[], series: Series[], running: number}} Process */
/** @typedef {{process: Process, task: Task, start: number, end: number, suspended: number, growth: number}} Run */
/** @typedef {{count: number, median: number, longest: number, suspended: number, growth: number}} Figures */
/** @typedef {{path: string, text: string, commit: string, hasChanged: boolean, id: string}} Source */

export const STATES = ["absent", "python", "native", "gil-wait", "blocked", "sleep", "lock", "io"];
export const [PYTHON, NATIVE, GIL_WAIT] = [1, 2, 3];
export const SPAN = 0;
export const TRANSFER = 2;
export const STEP = 7;

/** @param {number} state */
export const colourOf = (state) =>
  `--${state > GIL_WAIT && STATES[state] !== "io" ? "blocked" : STATES[state]}`;

/** @param {string} packed */
export const unpackLabels = (packed) => packed.split("\x1f").join("\n").trim();

/** @type {<Row>(numbers: number[], width: number, read: (row: number[]) => Row) => Row[]} */
const readTable = (numbers, width, read) =>
  Array.from({ length: numbers.length / width }, (_, i) =>
    read(numbers.slice(i * width, (i + 1) * width)),
  );

export class Model {
  /** @param {Dataset} data */
  constructor(data) {
    const { strings, summary } = data;
    this.summary = summary;
    this.from = data.from;
    this.to = data.to;
    this.step = data.step;
    this.isPartial = data.isPartial;
    this.series = data.series;
    this.seriesFrom = data.seriesFrom;
    this.seriesStep = data.seriesStep;
    this.stacks = data.stacks;
    this.tasks = readTable(data.tasks, 2, ([key, group]) => ({
      key: strings[key],
      group: strings[group],
    }));
    /** @type {Frame[]} */
    this.frames = readTable(data.frames, 3, ([name, file, line]) => ({
      name: strings[name],
      file: strings[file],
      line,
      id: `${name} ${file}`,
      isLibrary: true,
    }));
    readTable(data.stacks, 3, ([, frame, isOwn]) => (this.frames[frame].isLibrary &&= !isOwn));
    /** @type {Process[]} */
    this.processes = readTable(data.processes, 5, ([index, pid, role, title, labels]) => {
      const node = summary.nodes[index].name;
      const name =
        strings[role] === "python" || strings[role] === "ray-actor"
          ? strings[title]
          : strings[role];
      return {
        node,
        pid,
        id: `${node}:${pid}`,
        name: `${name} ${pid}`,
        labels: unpackLabels(strings[labels]),
        threads: [],
        events: [],
        series: [],
        running: 0,
      };
    });
    /** @type {Thread[]} */
    this.threads = readTable(data.threads, 3, ([process, tid, name]) => ({
      name: strings[name] || `thread ${tid}`,
      process: this.processes[process],
      samples: [],
      growth: [],
      gpu: [],
      running: 0,
      hasTasks: false,
    }));
    /** @type {Map<string, Map<string, Source>>} by path, then by node or process */
    this.sources = new Map();
    /** @type {Run[] | undefined} */
    this.runs =
      data.runs &&
      readTable(data.runs, 6, ([process, task, start, length, suspended, growth]) => ({
        process: this.processes[process],
        task: this.tasks[task],
        start: start / 1e6,
        end: (start + length) / 1e6,
        suspended: suspended / 1e6,
        growth,
      }));
    /** @type {Map<string, Figures>} of each group, in all of this data */
    this.figures = new Map(
      readTable(data.groups, 6, ([name, count, median, longest, suspended, growth]) => [
        strings[name],
        { count, median: median / 1e6, longest: longest / 1e6, suspended: suspended / 1e6, growth },
      ]),
    );
    this.readSamples(data);
    this.readDetails(data);
    /** @type {string[]} those of a framework, or else asyncio's */
    this.groups = this.listGroups();
  }

  listGroups() {
    const hasFramework = this.threads.some((thread) => thread.hasTasks);
    const groups = new Set();
    for (const { samples } of this.threads)
      for (const { task, ownsTask } of samples)
        if (task.key && ownsTask === hasFramework) groups.add(task.group);
    return [...groups].sort();
  }

  /** @param {Dataset} data */
  readSamples({ samples, unit }) {
    let at = 0;
    for (const thread of this.threads) {
      thread.process.threads.push(thread);
      for (let left = samples[at++] ?? 0, ticks = 0; left--; at += 5) {
        const start = (ticks += samples[at]) * unit;
        const end = (ticks += samples[at + 1]) * unit;
        const flags = samples[at + 4];
        const sample = {
          start,
          end,
          stack: samples[at + 2],
          task: this.tasks[samples[at + 3]],
          state: flags & 15,
          beginsTask: !!(flags & 16),
          ownsTask: !!(flags & 32),
        };
        thread.samples.push(sample);
        thread.hasTasks ||= sample.ownsTask;
        thread.running += sample.state <= NATIVE ? end - start : 0;
      }
      thread.process.running += thread.running;
    }
  }

  /** @param {Dataset} data */
  readDetails(data) {
    const { strings } = data;
    for (const [kind, scale] of /** @type {const} */ ([
      ["growth", 1],
      ["gpu", 1e-6],
    ]))
      readTable(data[kind], 5, ([thread, at, stack, task, amount]) =>
        this.threads[thread][kind].push({
          at: at / 1e6,
          stack,
          task: this.tasks[task],
          amount: amount * scale,
        }),
      );
    readTable(data.events, 6, ([process, kind, task, details, start, length]) =>
      this.processes[process].events.push({
        start: start / 1e6,
        end: (start + length) / 1e6,
        kind,
        task: this.tasks[task],
        details: strings[details],
      }),
    );
    readTable(data.sources, 6, ([path, node, pid, text, commit, changed]) =>
      entryOf(this.sources, strings[path], () => new Map()).set(
        `${this.summary.nodes[node].name}:${pid}`,
        {
          path: strings[path],
          text: strings[text],
          commit: strings[commit],
          hasChanged: !!changed,
          id: `${text} ${changed}`,
        },
      ),
    );
    for (const series of data.series) this.processes[series.process]?.series.push(series);
    for (const process of this.processes)
      process.events.sort((a, b) => a.start - b.start || b.end - a.end);
  }

  /** Leaf first. @param {number} stack */
  framesOf(stack) {
    const frames = [];
    for (; stack; stack -= this.stacks[3 * stack - 3])
      frames.push(this.frames[this.stacks[3 * stack - 2]]);
    return frames;
  }

  /** The innermost of the job's own frames, if it has any. @param {number} stack */
  ownFrameOf(stack) {
    while (stack && !this.stacks[3 * stack - 1]) stack -= this.stacks[3 * stack - 3];
    return stack ? this.frames[this.stacks[3 * stack - 2]] : undefined;
  }

  /** The index of a series' value. @param {number} time */
  bucketAt(time) {
    return Math.floor((time - this.seriesFrom) / this.seriesStep);
  }

  /**
   * A function that was sent by value names a file that only its sender has.
   * @param {string} path @param {Process} process
   */
  sourceOf(path, process) {
    const versions = this.sources.get(path);
    return (
      versions?.get(process.id) ??
      versions?.get(`${process.node}:0`) ??
      versions?.values().next().value
    );
  }
}

/** The index of the first that ends after `time`. @type {(items: {end: number}[], time: number) => number} */
export function firstAfter(items, time) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (items[middle].end > time) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** @param {Blob} compressed */
export async function loadModel(compressed) {
  return new Model(
    await new Response(compressed.stream().pipeThrough(new DecompressionStream("gzip"))).json(),
  );
}
