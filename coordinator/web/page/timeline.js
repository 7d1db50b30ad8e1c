// The timeline: scrolling, selecting and pointing. Only the lanes in sight are drawn.
import { formatTime, makeLegend } from "./charts.js";
import { find, make, makeButton, mostOf, patch } from "./dom.js";
import { formatClock, formatSeconds, shortPath } from "./format.js";
import { foldOrUnfold, listLanes } from "./lanes.js";
import { STATES, colourOf, firstAfter, itemAt, unpackLabels } from "./model.js";
import { AXIS_HEIGHT, Painter } from "./paint.js";
import { STATE_NAMES } from "./pictures.js";
import { asRange, change, rangeOf, view } from "./view.js";
/** @import {Death, Model, RunFacts} from "./model.js" */
/** @import {Lane} from "./lanes.js" */
/** @import {Point} from "./tips.js" */

const FRAMES_IN_TIP = 9;
const MIN_DRAG = 4;

/** @param {Lane} lane @param {number} top */
function makeLabel({ kind, label, height, id, isOpen, node, process }, top) {
  const folding = { class: "fold", "aria-label": `Unfold ${label}`, "aria-expanded": `${isOpen}` };
  const choice = node
    ? { node: view.node ? "" : node.name, process: "" }
    : process && { process: view.process ? "" : process.id };
  const tip = { "data-tip": [label, process?.job, ...(process?.labels ?? [])].join("\n").trim() };
  return make(
    "div",
    { class: `lane ${kind}`, style: `top:${top}px;height:${height}px`, "data-id": id ?? `${top}` },
    !!id && makeButton(folding, () => foldOrUnfold(id), isOpen ? "▾" : "▸"),
    choice ? makeButton(tip, () => change(choice), label) : make("span", tip, label),
  );
}

export class Timeline {
  scroller = find("#timeline");
  canvas = /** @type {HTMLCanvasElement} */ (find("#timeline canvas"));
  painter = new Painter(this.canvas, { from: 0, to: 1 });
  /** @type {{lane: Lane, start: number, end: number}[]} */
  placed = [];
  /** @type {Death[]} */
  deaths = [];
  length = 1;
  epoch = 0;
  isByClock = false;
  step = 0; // to which its samples were thinned
  /** Its two ends. @type {number[] | undefined} */
  drag;

  constructor() {
    find("#legend").append(
      makeLegend([...STATE_NAMES].map(([state, name]) => [name, colourOf(state)])),
    );
    this.scroller.onscroll = () => this.paint();
    Object.assign(this.canvas, {
      tipAt: (/** @type {Point} */ point) => (this.drag ? "" : this.describe(point)),
    });
    this.canvas.onpointerdown = (event) => {
      this.drag = [event.offsetX, event.offsetX];
      this.canvas.setPointerCapture(event.pointerId);
    };
    this.canvas.onpointermove = (event) => {
      if (!this.drag) return;
      this.drag[1] = event.offsetX;
      this.paint();
    };
    this.canvas.onpointerup = (event) => this.release(event);
    this.canvas.onpointercancel = () => (this.drag = undefined);
    this.canvas.addEventListener("wheel", (event) => this.turnWheel(event), { passive: false });
  }

  /** @param {WheelEvent} event */
  turnWheel(event) {
    const isZoom = event.ctrlKey || event.metaKey;
    if (!isZoom && Math.abs(event.deltaX) <= Math.abs(event.deltaY)) return;
    event.preventDefault();
    const { width } = this.painter;
    this.move(isZoom ? 1.004 ** event.deltaY : 1, event.deltaX / width, event.offsetX / width);
  }

  /** Zooms about a share of the width, and pans by one. @type {(factor: number, shift: number, centre?: number) => void} */
  move(factor, shift, centre = 0.5) {
    const { from, to } = rangeOf(this.length);
    const start = from + (to - from) * (centre * (1 - factor) + shift);
    change(asRange(start, start + (to - from) * factor, this.length), true);
  }

  /** @type {(run: RunFacts, catalog: Model | undefined) => void} */
  show(run, catalog) {
    let end = AXIS_HEIGHT;
    this.length = run.seconds;
    this.epoch = run.epoch_seconds;
    this.isByClock = !!(view.clock || run.continuous);
    this.deaths = catalog?.data.deaths ?? [];
    this.placed = listLanes(catalog?.data.nodes ?? []).map((lane) => ({
      lane,
      start: end,
      end: (end += lane.height),
    }));
    this.step = mostOf(this.placed, ({ lane }) => lane.model.step);
    find("#lanes").style.height = `${end + 4}px`;
    this.canvas.style.height = "0";
    this.paint();
  }

  paint() {
    const { scrollTop, clientHeight } = this.scroller;
    this.canvas.style.height = `${clientHeight}px`;
    const painter = (this.painter = new Painter(this.canvas, rangeOf(this.length)));
    const inSight = this.placed.slice(
      Math.max(firstAfter(this.placed, scrollTop) - 4, 0),
      firstAfter(this.placed, scrollTop + clientHeight) + 12,
    );
    for (const { lane, start } of inSight) painter.lane(lane, start - scrollTop, this.deaths);
    painter.axis(
      this.isByClock ? this.epoch - 60 * new Date(1000 * this.epoch).getTimezoneOffset() : 0,
    );
    if (this.drag)
      painter.box("--accent", this.drag[0], 0, this.drag[1] - this.drag[0], clientHeight, 0.2);
    patch(
      find("#lanes"),
      inSight.map(({ lane, start }) => makeLabel(lane, start)),
    );
  }

  /** @param {Point} point */
  under({ x, y }) {
    const time = this.painter.timeAt(x);
    const lane =
      y > AXIS_HEIGHT ? itemAt(this.placed, y + this.scroller.scrollTop)?.lane : undefined;
    return {
      time,
      lane,
      sample: itemAt(lane?.thread?.samples, time),
      happening: itemAt(lane?.events, time),
    };
  }

  /** @param {Point} point */
  describe(point) {
    const { time, lane, sample, happening } = this.under(point);
    /** @param {number} at */
    const moment = (at) =>
      formatTime(at, 0.001) + (this.isByClock ? "" : ` (${formatClock(this.epoch + at)})`);
    if (happening)
      return [
        happening.task.key,
        formatSeconds(happening.end - happening.start),
        ...unpackLabels(happening.details),
      ].join("\n");
    if (lane && sample) {
      const lines = lane.model
        .framesOf(sample.stack)
        .slice(0, FRAMES_IN_TIP)
        .map(({ name, file, line }) =>
          file ? `${name}  (${shortPath(file)}${line < 0 ? "" : `:${line}`})` : name,
        );
      const state = `${STATES[sample.state]} for ${formatSeconds(sample.end - sample.start)}, from ${moment(sample.start)}`;
      return [sample.task.key, state, ...lines].join("\n").trim();
    }
    const value = lane?.series?.values[lane.model.bucketAt(time)];
    return lane?.series && typeof value === "number"
      ? `${lane.series.label}: ${value} ${lane.series.unit}\nat ${moment(time)}`
      : "";
  }

  /** @param {PointerEvent} event */
  release({ offsetX: x, offsetY: y }) {
    const [left, right] = [this.drag?.[0] ?? x, x].sort((a, b) => a - b);
    const { sample, happening } = this.under({ x, y });
    this.drag = undefined;
    if (right - left >= MIN_DRAG)
      change(asRange(this.painter.timeAt(left), this.painter.timeAt(right), this.length));
    else if (happening) change(asRange(happening.start, happening.end, this.length));
    else if (sample) {
      const { group, key } = sample.task;
      change({ task: group, key: key === group ? "" : key, focus: "" });
    }
  }
}
