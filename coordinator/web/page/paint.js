// Draws the timeline's lanes on a canvas.
import { formatSeconds, hashOf } from "./dom.js";
import { selectsTask } from "./filter.js";
import { colourOf, firstAfter } from "./model.js";

export const AXIS_HEIGHT = 22;
const STATE_HEIGHT = 6;
const TASK_HUES = [205, 38, 270, 160, 56, 330]; // the first are far apart under colour blindness too

export class Painter {
  /** @param {HTMLCanvasElement} canvas @param {import("./model.js").Model} model @param {{from: number, to: number}} range */
  constructor(canvas, model, { from, to }) {
    this.pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    this.model = model;
    this.from = from;
    this.to = to;
    this.width = canvas.clientWidth;
    this.style = getComputedStyle(canvas);
    /** @type {Map<string, string>} */
    this.colours = new Map();
    this.hues = new Map(
      model.groups.map((group, index) => [group, TASK_HUES[index] ?? (index * 137.5) % 360]),
    );
    canvas.width = this.width * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    this.pen.scale(devicePixelRatio, devicePixelRatio);
    this.pen.font = "11px system-ui, sans-serif";
    this.pen.textBaseline = "middle";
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

  /** @type {(task: import("./model.js").Task | null, label: string, left: number, right: number, top: number, height: number) => void} */
  block(task, label, left, right, top, height) {
    const hue = task ? (this.hues.get(task.group) ?? hashOf(task.group) % 360) : 215;
    const colour = `hsl(${hue} ${task ? this.read("--strength") : "10%"} ${this.read("--tint")})`;
    const isDimmed = !selectsTask(task ?? { key: "", group: "" });
    this.box(colour, left, top, right - left - +(right - left > 3), height, isDimmed ? 0.25 : 1);
    this.write(label, left, top + height / 2 + 1, right - left, isDimmed ? "--quiet" : "--ink");
  }

  /** Its task, or else its function, above its state. @type {(thread: import("./model.js").Thread, top: number, height: number) => void} */
  thread({ samples }, top, height) {
    /** @type {{task: import("./model.js").Task | null, label: string, left: number, right: number, index: number}[]} */
    const blocks = [];
    const period = this.xOf(this.from + (this.model.step || 1 / this.model.summary.rate));
    this.sweep(samples, (sample, left, right, index) => {
      this.box(
        colourOf(sample.state),
        left,
        top + height - STATE_HEIGHT - 2,
        right - left,
        STATE_HEIGHT,
        selectsTask(sample.task) ? 1 : 0.25,
      );
      const task = this.hues.has(sample.task.group) ? sample.task : null;
      const leaf =
        task && period < 40
          ? ""
          : (this.model.framesOf(sample.stack).find((frame) => frame.file)?.name ?? "");
      const label = leaf || sample.task.key;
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

  /** @type {(series: import("./model.js").Series, top: number, height: number) => void} */
  series({ values, limit, unit, name, label }, top, height) {
    const peak = values.reduce(
      (/** @type {number} */ most, value) => Math.max(most, value ?? 0),
      0,
    );
    const scale = unit === "%" ? 100 : name === "cpu" && limit ? limit : peak || 1;
    for (let x = 0; x < this.width; x++) {
      const [first, last] = [x, x + 1].map((each) => this.model.bucketAt(this.timeAt(each)));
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
    this.write(
      `${label} up to ${peak}${limit ? ` of ${limit}` : ""} ${unit}`,
      0,
      top + height / 2 + 1,
      400,
      "--quiet",
    );
  }

  /** @type {(node: import("./model.js").NodeSummary, top: number, height: number) => void} */
  gaps({ covered }, top, height) {
    const ends = [0, ...covered.flat(), this.model.summary.seconds];
    for (let i = 0; i < ends.length - (covered.length >= 100 ? 2 : 0); i += 2) {
      const [left, right] = [
        Math.max(this.xOf(ends[i]), 0),
        Math.min(this.xOf(ends[i + 1]), this.width),
      ];
      for (let x = left; x < right - 1; x += 5)
        this.box("--quiet", x, top + 1, 1, height - 1, 0.35);
      if (right - left > 200)
        this.write("not sampled", (left + right) / 2 - 35, top + height / 2 + 1);
    }
  }

  /** @type {(lane: import("./lanes.js").Lane, top: number) => void} */
  lane({ kind, height, node, process, thread, series, events }, top) {
    if (kind === "node") {
      this.box("--page", 0, top, this.width, height);
      this.box("--line", 0, top, this.width, 1);
    }
    if (series) this.series(series, top, height);
    if (node) this.gaps(node, top, height);
    if (thread) this.thread(thread, top, height);
    if (events)
      this.sweep(events, ({ task }, left, right) =>
        this.block(task, task.key, left, right, top + 1, height - 2),
      );
    for (const death of this.model.summary.deaths) {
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

  axis() {
    const rough = ((this.to - this.from) * 110) / this.width;
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
    this.box("--card", 0, 0, this.width, AXIS_HEIGHT);
    for (let tick = Math.ceil(this.from / step); tick * step <= this.to; tick++) {
      const time = tick * step;
      this.box("--line", this.xOf(time), 4, 1, AXIS_HEIGHT - 4);
      this.write(
        step >= 100 && time ? formatSeconds(time) : `${+time.toFixed(6)} s`,
        this.xOf(time),
        AXIS_HEIGHT / 2,
        100,
        "--quiet",
      );
    }
  }
}
