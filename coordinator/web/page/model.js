// One answer of export/page/dataset.c, as objects. A part that was not asked for is empty. Times
// are seconds from the run's start.
import { entryOf } from "./dom.js";

/**
 * A list of numbers is a table, row after row. Texts are indexes into `strings`.
 * @typedef {object} Dataset
 * @property {number} from
 * @property {number} to
 * @property {RunFacts} run
 * @property {string[]} strings
 * @property {number[]} frames function, file, line (-1 if native)
 * @property {number[]} stacks from row 1: rows back to the parent, frame, whether that is plumbing, rows back to the job's own, and to the last before plumbing
 * @property {number[]} tasks key, group
 * @property {number[]} processes node, pid, role, title, labels, job, rank
 * @property {number[]} threads process, tid, name
 * @property {boolean} [hasPhases] of training steps
 * @property {NodeFacts[]} [nodes]
 * @property {Job[]} [jobs]
 * @property {Death[]} [deaths]
 * @property {Finding[]} [findings]
 * @property {number[]} [cells] stack, task, flags, process or -1, µs, KiB added, µs on a GPU
 * @property {number[]} [groups] of tasks: name, runs, median µs, longest µs, µs suspended, KiB added
 * @property {number[]} [durations] group, µs, runs that took about as long
 * @property {number[]} [runs] process, task, µs, µs long, µs suspended, KiB added, µs of CPU and of GPU
 * @property {boolean} [hasAllRuns] or else each group's median and slowest
 * @property {number[]} [activity] first µs, µs in a slice, slices; then rows of function, state, and for each slice thousandths of a thread
 * @property {Training} [training]
 * @property {number[]} [stepColumns] first and last step, µs, mean µs; the longest's number, µs, end and length; thousandths in each phase
 * @property {number[]} [stepRows] rank, tid, and for each column the thousandths not spent waiting, or -1
 * @property {{processes: Heap[], processes_left_out: number}} [heaps] as from `profctl heap`
 * @property {number} [step] to which samples were thinned, or 0
 * @property {number} [unit] of the times in `samples`
 * @property {number[]} [samples] for each thread a count, then rows of gap, length, stack, task, flags
 * @property {number[]} [growth] thread, µs, stack, task, KiB
 * @property {number[]} [gpu] thread, µs, stack, task, µs
 * @property {number[]} [events] process, kind, task, details, µs, µs long
 * @property {number} [seriesFrom]
 * @property {number} [seriesStep]
 * @property {(Omit<Series, "node" | "process"> & {node: number, process: number})[]} [series]
 * @property {Comparison} [comparison] as from `profctl diff`
 * @property {number[]} [changes] stack, µs in A, µs in B
 * @property {number[]} [sources] path, node, pid, text, commit, changed
 */
/** @typedef {{host: string, path: string, epoch_seconds: number, seconds: number, silent_seconds?: number, rate: number, state: string, continuous?: boolean}} RunFacts */
/** @typedef {{name: string, covered: number[][]}} NodeFacts */
/** @typedef {{name: string, from_seconds: number, to_seconds: number, processes?: number, running?: boolean, findings?: Finding[]}} Job */
/** @typedef {{node: string, pid: number, seconds: number, cause: string, code: number | null, alarming: boolean}} Death */
/** @typedef {{stack: string[], where: string, ranks?: string[], thread?: string}} StackGroup */
/** @typedef {{groups?: StackGroup[], stack?: string[], rank?: string | number, killer?: string, limit_bytes?: number}} Evidence */
/** @typedef {{kind: string, severity: string, message: string, detail?: string, advice?: string, link?: string, job?: string, node?: string, pid?: number, task?: string, key?: string, function?: string, file?: string, line?: number, from_seconds?: number, to_seconds?: number, status?: string, evidence?: Evidence}} Finding */
/** @typedef {{rank: string | number | null, job: string, node: string, pid: number, steps: number, median_seconds: number, p99_seconds: number, waiting_seconds: number, phase_seconds: Record<string, number>}} Rank */
/** @typedef {{step: number, seconds: number, from_seconds: number, rank: Rank["rank"], difference: string}} SlowStep */
/** @typedef {{ranks: Rank[], slowest: SlowStep[]}} Training */
/** @typedef {{first: number, last: number, start: number, mean: number, longest: {number: number, start: number, end: number, seconds: number}, phases: number[]}} StepColumn */
/** @typedef {{rank: Rank, tid: number, shares: number[]}} StepRow */
/** @typedef {{resident_bytes: number, account: Record<string, number>}} Account */
/** @typedef {{name: string, count: number, bytes: number, count_change?: number, bytes_change?: number}} TypeRow */
/** @typedef {{path: string, count: number, bytes: number, bytes_change?: number, types: TypeRow[]}} Holder */
/** @typedef {Account & {node: string, pid: number, title: string, rank?: string, at_seconds: number, estimated: boolean, change?: Account & {seconds: number}, history: (Account & {at_seconds: number})[], types: TypeRow[], holders: Holder[]}} Heap */
/** @typedef {{name: string, file?: string, verdict: string, a_seconds: number, b_seconds: number, change_seconds: number, noise_seconds: number, a_count?: number, b_count?: number}} Change */
/** @typedef {{path: string, started: string, from_seconds: number, to_seconds: number}} Side */
/** @typedef {{a: Side, b: Side, per: string, total: Change, step?: {a_seconds: number, b_seconds: number}, tasks: Change[], functions: Change[], findings: Finding[]}} Comparison */
/** @typedef {{name: string, label: string, unit: string, node: string, process?: Process, limit: number, values: (number | null)[]}} Series */
/** @typedef {{name: string, file: string, line: number, isLibrary: boolean, id: string}} Frame */
/** @typedef {{key: string, group: string}} Task */
/** @typedef {{stack: number, group: string, state: number, ownsTask: boolean, process?: Process, seconds: number, growth: number, gpu: number}} Cell */
/** @typedef {{start: number, end: number, stack: number, task: Task, state: number, beginsTask: boolean, ownsTask: boolean, waitsForRanks: boolean, phase: number}} Sample */
/** @typedef {{at: number, stack: number, task: Task, amount: number}} Amount */
/** @typedef {{start: number, end: number, kind: number, task: Task, details: string}} Happening */
/** @typedef {{name: string, tid: number, process: Process, samples: Sample[], growth: Amount[], gpu: Amount[], running: number, hasTasks: boolean}} Thread */
/** @typedef {{node: string, pid: number, id: string, name: string, job: string, rank: string, labels: string[], threads: Thread[], events: Happening[], series: Series[], running: number}} Process */
/** @typedef {{process: Process, task: Task, start: number, end: number, suspended: number, growth: number, cpu: number, gpu: number}} Run */
/** @typedef {{count: number, median: number, longest: number, suspended: number, growth: number}} Figures */
/** @typedef {{text: string, commit: string, hasChanged: boolean, id: string}} Source */

export const STATES = ["absent", "python", "native", "gil-wait", "blocked", "sleep", "lock", "io"];
export const [PYTHON, NATIVE, GIL_WAIT, BLOCKED, IO] = [1, 2, 3, 4, 7];
export const [SPAN, TRANSFER, STEP, KERNEL, GPU_COPY] = [0, 2, 7, 12, 13];
export const PHASES = "other optimizer forward backward data collective checkpoint compile".split(
  " ",
);
const [STATE_BITS, BEGINS_TASK, OWNS_TASK, WAITS_FOR_RANKS, PHASE_SHIFT] = [15, 16, 32, 64, 7];

/** @param {number} state */
export const colourOf = (state) =>
  `--${STATES[state > GIL_WAIT && state !== IO ? BLOCKED : state]}`;

/** @param {string} packed */
export const unpackLabels = (packed) => packed.split("\x1f").filter(Boolean);

/** @type {<Row>(numbers: number[] | undefined, width: number, read: (row: number[]) => Row) => Row[]} */
const readTable = (numbers = [], width, read) =>
  Array.from({ length: numbers.length / width }, (_, i) =>
    read(numbers.slice(i * width, (i + 1) * width)),
  );

/** @type {(strings: string[], row: number[]) => Process} */
function readProcess(strings, row) {
  const [node, , role, title, labels, job, rank] = row.map((index) => strings[index]);
  const pid = row[1];
  const name = rank
    ? `rank ${rank}, pid`
    : role === "python" || role === "ray-actor"
      ? title
      : role;
  const parts = { threads: [], events: [], series: [], running: 0 };
  return {
    node,
    pid,
    id: `${node}:${pid}`,
    name: `${name} ${pid}`,
    job,
    rank,
    labels: unpackLabels(labels),
    ...parts,
  };
}

export class Model {
  /** @param {Dataset} data */
  constructor(data) {
    const { strings } = data;
    this.data = data;
    this.run = data.run;
    this.step = data.step ?? 0;
    this.tasks = readTable(data.tasks, 2, ([key, group]) => ({
      key: strings[key],
      group: strings[group],
    }));
    /** @type {Frame[]} */
    this.frames = readTable(data.frames, 3, ([name, file, line]) => ({
      name: strings[name],
      file: strings[file],
      line,
      id: `${strings[name]}\n${strings[file]}`,
      isLibrary: true,
    }));
    this.stacks = readTable([0, 0, 0, 0, 0, ...data.stacks], 5, (row) => row).map(
      ([back, frame, isPlumbing, own, plain], row) => ({
        parent: row - back,
        frame: this.frames[frame],
        isPlumbing,
        own: row - own,
        plain: row - plain,
      }),
    );
    this.stacks.forEach(({ frame, own }, row) => row && (frame.isLibrary &&= own !== row));
    this.processes = readTable(data.processes, 7, (row) => readProcess(strings, row));
    /** @type {Thread[]} */
    this.threads = readTable(data.threads, 3, ([process, tid, name]) => ({
      name: strings[name] || `thread ${tid}`,
      tid,
      process: this.processes[process],
      samples: [],
      growth: [],
      gpu: [],
      running: 0,
      hasTasks: false,
    }));
    /** @type {Cell[]} */
    this.cells = readTable(data.cells, 7, ([stack, task, flags, process, wall, growth, gpu]) => ({
      stack,
      group: this.tasks[task].group,
      state: flags & STATE_BITS,
      ownsTask: !!(flags & OWNS_TASK),
      process: this.processes[process],
      seconds: wall / 1e6,
      growth,
      gpu: gpu / 1e6,
    }));
    /** @type {Series[]} */
    this.series = (data.series ?? []).map((series) => ({
      ...series,
      node: strings[series.node],
      process: this.processes[series.process],
    }));
    for (const series of this.series) series.process?.series.push(series);
    this.figures = this.readFigures();
    this.durations = readTable(data.durations, 3, ([group, length, count]) => ({
      group: strings[group],
      seconds: length / 1e6,
      count,
    }));
    this.runs = this.readRuns();
    this.sources = this.readSources();
    this.readSamples();
    this.readAmounts();
    this.readEvents();
  }

  /** @returns {Map<string, Figures>} of each group of tasks */
  readFigures() {
    return new Map(
      readTable(this.data.groups, 6, ([name, count, median, longest, suspended, growth]) => [
        this.data.strings[name],
        { count, median: median / 1e6, longest: longest / 1e6, suspended: suspended / 1e6, growth },
      ]),
    );
  }

  /** @returns {Run[]} */
  readRuns() {
    return readTable(
      this.data.runs,
      8,
      ([process, task, start, length, suspended, growth, cpu, gpu]) => ({
        process: this.processes[process],
        task: this.tasks[task],
        start: start / 1e6,
        end: (start + length) / 1e6,
        suspended: suspended / 1e6,
        growth,
        cpu: cpu / 1e6,
        gpu: gpu / 1e6,
      }),
    );
  }

  readSources() {
    const { strings } = this.data;
    /** @type {Map<string, Map<string, Source>>} by path, then by process; a pid of 0 is its node */
    const sources = new Map();
    readTable(this.data.sources, 6, ([path, node, pid, text, commit, changed]) =>
      entryOf(sources, strings[path], () => new Map()).set(`${strings[node]}:${pid}`, {
        text: strings[text],
        commit: strings[commit],
        hasChanged: !!changed,
        id: `${text} ${changed}`,
      }),
    );
    return sources;
  }

  readSamples() {
    const { samples = [], unit = 0 } = this.data;
    let at = 0;
    for (const thread of this.threads) {
      thread.process.threads.push(thread);
      for (let left = samples[at++] ?? 0, ticks = 0; left--; at += 5) {
        const flags = samples[at + 4];
        const sample = {
          start: (ticks += samples[at]) * unit,
          end: (ticks += samples[at + 1]) * unit,
          stack: samples[at + 2],
          task: this.tasks[samples[at + 3]],
          state: flags & STATE_BITS,
          beginsTask: !!(flags & BEGINS_TASK),
          ownsTask: !!(flags & OWNS_TASK),
          waitsForRanks: !!(flags & WAITS_FOR_RANKS),
          phase: flags >> PHASE_SHIFT,
        };
        thread.samples.push(sample);
        thread.hasTasks ||= sample.ownsTask;
        thread.running += sample.state <= NATIVE ? sample.end - sample.start : 0;
      }
      thread.process.running += thread.running;
    }
  }

  readAmounts() {
    for (const kind of /** @type {const} */ (["growth", "gpu"]))
      readTable(this.data[kind], 5, ([thread, at, stack, task, amount]) =>
        this.threads[thread][kind].push({
          at: at / 1e6,
          stack,
          task: this.tasks[task],
          amount: kind === "gpu" ? amount / 1e6 : amount,
        }),
      );
  }

  readEvents() {
    readTable(this.data.events, 6, ([process, kind, task, details, start, length]) =>
      this.processes[process].events.push({
        start: start / 1e6,
        end: (start + length) / 1e6,
        kind,
        task: this.tasks[task],
        details: this.data.strings[details],
      }),
    );
    for (const process of this.processes)
      process.events.sort((a, b) => a.start - b.start || b.end - a.end);
  }

  readActivity() {
    const [from, step, slices, ...rows] = this.data.activity ?? [0, 0, 0];
    return {
      from: from / 1e6,
      step: step / 1e6,
      slices,
      rows: readTable(rows, 2 + slices, ([name, state, ...values]) => ({
        name: this.data.strings[name],
        state,
        threads: values.map((value) => value / 1000),
      })),
    };
  }

  /** @returns {{columns: StepColumn[], rows: StepRow[]}} */
  readSteps() {
    const { training, stepColumns, stepRows } = this.data;
    const columns = readTable(
      stepColumns,
      8 + PHASES.length,
      ([first, last, at, mean, number, start, end, length, ...phases]) => ({
        first,
        last,
        start: at / 1e6,
        mean: mean / 1e6,
        longest: { number, start: start / 1e6, end: end / 1e6, seconds: length / 1e6 },
        phases: phases.map((share) => share / 1000),
      }),
    );
    const rows = readTable(stepRows, 2 + columns.length, ([rank, tid, ...shares]) => ({
      rank: /** @type {Training} */ (training).ranks[rank],
      tid,
      shares: shares.map((share) => share / 1000),
    }));
    return { columns, rows };
  }

  readChanges() {
    return readTable(this.data.changes, 3, ([stack, a, b]) => ({ stack, a: a / 1e6, b: b / 1e6 }));
  }

  /** Leaf first. @type {(stack: number, hidesPlumbing?: boolean) => Frame[]} */
  framesOf(stack, hidesPlumbing = false) {
    const { stacks } = this;
    const frames = [];
    for (let row = hidesPlumbing ? stacks[stack].plain : stack; row; row = stacks[row].parent)
      if (!(hidesPlumbing && stacks[row].isPlumbing)) frames.push(stacks[row].frame);
    return frames;
  }

  /** The innermost of the job's own frames, if it has any. @param {number} stack */
  ownFrameOf(stack) {
    const { own } = this.stacks[stack];
    return own ? this.stacks[own].frame : undefined;
  }

  /** It has the frame of a pool, a framework or an import, and none of the job's own. @param {number} stack */
  isPlumbing(stack) {
    return !this.stacks[stack].own && this.stacks[stack].plain !== stack;
  }

  /** The index of a series' value. @param {number} time */
  bucketAt(time) {
    return Math.floor((time - (this.data.seriesFrom ?? 0)) / (this.data.seriesStep ?? 1));
  }

  /**
   * A function that was sent by value names a file that only its sender has.
   * @param {string} path @param {Process} [process]
   */
  sourceOf(path, process) {
    const versions = this.sources.get(path);
    return (
      versions?.get(`${process?.id}`) ??
      versions?.get(`${process?.node}:0`) ??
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

/** @type {<Item extends {start: number, end: number}>(items: Item[] | undefined, time: number) => Item | undefined} */
export function itemAt(items = [], time) {
  const item = items[firstAfter(items, time)];
  return item?.start <= time ? item : undefined;
}

/** @param {Blob} compressed */
export async function loadModel(compressed) {
  return new Model(
    await new Response(compressed.stream().pipeThrough(new DecompressionStream("gzip"))).json(),
  );
}
