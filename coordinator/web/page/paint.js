// Draws the timeline's lanes on a canvas.
import { formatTime } from "./charts.js";
import { mostOf, penOf } from "./dom.js";
import { hashOf } from "./format.js";
import { STEP, colourOf, firstAfter } from "./model.js";
import { selectsTask, view } from "./view.js";
/** @import {Death, Model, NodeFacts, Series, Task, Thread} from "./model.js" */
/** @import {Lane} from "./lanes.js" */

export const AXIS_HEIGHT = 22;
const STATE_HEIGHT = 6;
const CLOCK_STEPS = [15, 30, 60, 120, 300, 600, 1800, 3600, 10800, 21600, 43200, 86400, 604800];
const TASK_HUES = [205, 38, 270, 160, 56, 330]; // the first are far apart under colour blindness too

/** Of the groups of a framework's tasks, or else of asyncio's. @type {WeakMap<Model, Map<string, number>>} */
const huesByModel = new WeakMap();

/** @param {Model} model */
function huesOf(model) {
  if (!huesByModel.has(model)) {
    const hasFramework = model.threads.some((thread) => thread.hasTasks);
    const groups = new Set();
    for (const { samples } of model.threads)
      for (const { task, ownsTask } of samples)
        if (task.key && ownsTask === hasFramework) groups.add(task.group);
    huesByModel.set(
      model,
      new Map(
        [...groups]
          .sort()
          .map((group, index) => [group, TASK_HUES[index] ?? (index * 137.5) % 360]),
      ),
    );
  }
  return /** @type {Map<string, number>} */ (huesByModel.get(model));
}

export class Painter {
  /** @param {HTMLCanvasElement} canvas @param {{from: number, to: number}} range */
  constructor(canvas, { from, to }) {
    this.pen = penOf(canvas);
    this.from = from;
    this.to = to;
    this.width = canvas.clientWidth;
    this.style = getComputedStyle(canvas);
    /** @type {Map<string, string>} */
    this.colours = new Map();
    /** @type {Map<string, number>} */
    this.hues = new Map();
  }

  /** @param {number} time */
  xOf = (time) => ((time - this.from) / (this.to - this.from)) * this.width;
  /** @param {number} x */
  timeAt = (x) => this.from + (x / this.width) * (this.to - this.from);

  /** @param {string} name of a CSS variable */
  read(name) {
    if (!this.colours.has(name)) this.colours.set(name, this.style.getPropertyValue(name));
    return this.colours.get(name) ?? "";
  }

  /** @type {(colour: string, left: number, top: number, width: number, height: number, alpha?: number) => void} */
  box(colour, left, top, width, height, alpha = 1) {
    this.pen.globalAlpha = alpha;
    this.pen.fillStyle = colour.startsWith("--") ? this.read(colour) : colour;
    this.pen.fillRect(left, top, width, height);
    this.pen.globalAlpha = 1;
  }

  /** @type {(text: string, left: number, middle: number, width?: number, colour?: string) => void} */
  write(text, left, middle, width = 400, colour = "--ink") {
    const room = Math.floor((width - 6) / 6.3);
    this.pen.fillStyle = this.read(colour);
    if (room > 2)
      this.pen.fillText(
        text.length > room ? `${text.slice(0, room - 1)}…` : text,
        left + 3,
        middle,
      );
  }

  /** Visits at most one item for each pixel. @type {<Item extends {start: number, end: number}>(items: Item[], visit: (item: Item, left: number, right: number, index: number) => void) => void} */
  sweep(items, visit) {
    for (
      let x = 0, i;
      x < this.width && (i = firstAfter(items, this.timeAt(x + 0.01))) < items.length;
    ) {
      const left = Math.max(this.xOf(items[i].start), x);
      x = Math.min(Math.max(this.xOf(items[i].end), left + 1), this.width);
      if (left < this.width) visit(items[i], left, x, i);
    }
  }

  /** @type {(task: Task | null, label: string, left: number, right: number, top: number, height: number) => void} */
  block(task, label, left, right, top, height) {
    const hue = task ? (this.hues.get(task.group) ?? hashOf(task.group) % 360) : 215;
    const colour = `hsl(${hue} ${task ? this.read("--strength") : "10%"} ${this.read("--tint")})`;
    const isDimmed = !selectsTask(task ?? { key: "", group: "" }, view);
    this.box(colour, left, top, right - left - +(right - left > 3), height, isDimmed ? 0.25 : 1);
    this.write(label, left, top + height / 2 + 1, right - left, isDimmed ? "--quiet" : "--ink");
  }

  /** Its task, or else its function, above its state. @type {(model: Model, thread: Thread, top: number, height: number) => void} */
  thread(model, { samples }, top, height) {
    /** @type {{task: Task | null, label: string, left: number, right: number, index: number}[]} */
    const blocks = [];
    const period = this.xOf(this.from + (model.step || 1 / model.run.rate));
    this.sweep(samples, (sample, left, right, index) => {
      this.box(
        colourOf(sample.state),
        left,
        top + height - STATE_HEIGHT - 2,
        right - left,
        STATE_HEIGHT,
        selectsTask(sample.task, view) ? 1 : 0.25,
      );
      const task = this.hues.has(sample.task.group) ? sample.task : null;
      const leaf =
        task && period < 40
          ? ""
          : (model.framesOf(sample.stack).find((frame) => frame.file)?.name ?? "");
      const label =
        leaf || sample.task.key.replace(/^\('(.*?)(?:-[0-9a-f]{16,})?', (.*)\)$/, "$2: $1"); // Dask's index first
      const last = blocks.at(-1);
      const isNew =
        task &&
        samples
          .slice(Math.max((last?.index ?? 0) + 1, index - 8), index + 1)
          .some((each) => each.beginsTask);
      if (last && last.label === label && last.task === task && left - last.right < 1 && !isNew)
        Object.assign(last, { right, index });
      else blocks.push({ task, label, left, right, index });
    });
    for (const { task, label, left, right } of blocks)
      this.block(task, label, left, right, top + 1, height - STATE_HEIGHT - 3);
  }

  /** Returns where its label ends. @type {(model: Model, series: Series, top: number, height: number) => number} */
  series(model, { values, limit, unit, name, label }, top, height) {
    const peak = mostOf(values, (value) => value ?? 0);
    const scale = unit === "%" ? 100 : name === "cpu" && limit ? limit : peak || 1;
    for (let x = 0; x < this.width; x++) {
      const [first, last] = [x, x + 1].map((each) => model.bucketAt(this.timeAt(each)));
      const value = Math.max(
        0,
        ...values.slice(Math.max(first, 0), Math.max(last, first + 1, 0)).map((each) => each ?? 0),
      );
      const size = Math.min(value / scale, 1) * (height - 4);
      this.box(
        name.startsWith("gpu") ? "--native" : name === "memory" ? "--io" : "--python",
        x,
        top + height - 1 - size,
        1,
        size,
        0.22,
      );
    }
    const text = `${label} up to ${+peak.toPrecision(3)}${limit ? ` of ${limit}` : ""} ${unit}`;
    this.write(text, 0, top + height / 2 + 1, 400, "--quiet");
    return this.pen.measureText(text).width + 12;
  }

  /** Nothing is drawn left of `labelEnd` but a shade. @type {(node: NodeFacts, length: number, labelEnd: number, top: number, height: number) => void} */
  gaps({ covered }, length, labelEnd, top, height) {
    const ends = [0, ...covered.flat(), length];
    for (let i = 0; i < ends.length; i += 2) {
      const [left, right] = [
        Math.max(this.xOf(ends[i]), 0),
        Math.min(this.xOf(ends[i + 1]), this.width),
      ];
      if (right - left < 1) continue;
      const start = Math.max(left, labelEnd);
      const middle = right - start > 110 ? (start + right) / 2 : Infinity;
      this.box("--quiet", left, top + 1, right - left, height - 1, 0.14);
      for (let x = start; x < right - 1; x += 5)
        if (Math.abs(x - middle) > 42) this.box("--quiet", x, top + 1, 1, height - 1, 0.35);
      if (middle < right) this.write("not sampled", middle - 36, top + height / 2 + 1);
    }
  }

  /** @type {(lane: Lane, top: number, deaths: Death[]) => void} */
  lane({ kind, height, model, node, process, thread, series, events }, top, deaths) {
    this.hues = huesOf(model);
    if (kind === "node") {
      this.box("--page", 0, top, this.width, height);
      this.box("--line", 0, top, this.width, 1);
    }
    const labelEnd = series ? this.series(model, series, top, height) : 0;
    if (node) this.gaps(node, model.run.seconds, labelEnd, top, height);
    if (thread) this.thread(model, thread, top, height);
    if (events)
      this.sweep(events, ({ task, kind: sort }, left, right) =>
        this.block(sort === STEP ? null : task, task.key, left, right, top + 1, height - 2),
      );
    for (const death of deaths) {
      if (process ? process.id !== `${death.node}:${death.pid}` : node?.name !== death.node)
        continue;
      const x = this.xOf(death.seconds);
      const colour = death.alarming ? "--death" : "--quiet";
      if (process || death.alarming) this.box(colour, x - 1, top, death.alarming ? 3 : 1, height);
      if (process)
        this.write(
          `✕ ${death.cause} ${death.code ?? ""}`,
          x > this.width - 100 ? x - 130 : x + 2,
          top + height / 2 + 1,
          400,
          colour,
        );
    }
  }

  /** Ticks are at round times since `-origin`. @param {number} origin */
  axis(origin) {
    const rough = ((this.to - this.from) * 110) / this.width;
    const power = 10 ** Math.floor(Math.log10(rough));
    const decimal = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
    const step = (origin && rough > 10 && CLOCK_STEPS.find((each) => each >= rough)) || decimal;
    this.box("--card", 0, 0, this.width, AXIS_HEIGHT);
    for (
      let tick = Math.ceil((origin + this.from) / step);
      tick * step - origin <= this.to;
      tick++
    ) {
      const time = tick * step - origin;
      this.box("--line", this.xOf(time), 4, 1, AXIS_HEIGHT - 4);
      this.write(formatTime(time, step), this.xOf(time), AXIS_HEIGHT / 2, 100, "--quiet");
    }
  }
}
