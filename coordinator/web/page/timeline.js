// The timeline: scrolling, selecting and pointing. Only the lanes in sight are drawn.
import { find, formatSeconds, make, makeButton, shortPath, showTip } from "./dom.js";
import { foldOrUnfold, listLanes } from "./lanes.js";
import { STATES, colourOf, firstAfter, unpackLabels } from "./model.js";
import { AXIS_HEIGHT, Painter } from "./paint.js";
import { asRange, change, rangeOf, view } from "./view.js";

const FRAMES_IN_TIP = 9;
const MIN_DRAG = 4;

/** @param {import("./lanes.js").Lane} lane @param {number} top */
function makeLabel({ kind, label, height, id, isOpen, node, process }, top) {
  const fold =
    !!id &&
    makeButton(
      {
        class: "fold",
        "aria-label": `Unfold ${label}`,
        "aria-expanded": `${isOpen}`,
        "data-id": `fold ${id}`,
      },
      () => foldOrUnfold(id),
      isOpen ? "▾" : "▸",
    );
  const choice = node
    ? { node: view.node ? "" : node.name, process: "" }
    : process && { process: view.process ? "" : process.id };
  const name = choice
    ? makeButton(
        { title: process?.labels || label, "data-id": `choose ${id}` },
        () => change(choice),
        label,
      )
    : make("span", { title: label }, label);
  return make(
    "div",
    { class: `lane ${kind}`, style: `top:${top}px;height:${height}px` },
    fold,
    name,
  );
}

/** @type {<Item extends {start: number, end: number}>(items: Item[] | undefined, time: number) => Item | undefined} */
function itemAt(items = [], time) {
  const item = items[firstAfter(items, time)];
  return item?.start <= time ? item : undefined;
}

export class Timeline {
  scroller = find("#timeline");
  canvas = /** @type {HTMLCanvasElement} */ (find("#timeline canvas"));
  /** @type {{lane: import("./lanes.js").Lane, start: number, end: number}[]} */
  placed = [];
  /** @type {number | undefined} */
  dragStart;

  /** @param {import("./model.js").Model} model */
  constructor(model) {
    this.painter = new Painter(this.canvas, model, { from: 0, to: 1 });
    const legend = [
      ["Python", 1],
      ["Native", 2],
      ["GIL wait", 3],
      ["I/O", 7],
      ["Blocked", 4],
    ];
    find("#legend").append(
      ...legend.map(([name, state]) =>
        make("span", {}, make("i", { style: `background:var(${colourOf(+state)})` }), `${name}`),
      ),
    );
    this.scroller.onscroll = () => this.paint();
    new ResizeObserver(() => this.paint()).observe(this.scroller);
    this.canvas.onpointerdown = (event) => {
      this.dragStart = event.offsetX;
      this.canvas.setPointerCapture(event.pointerId);
    };
    this.canvas.onpointermove = (event) => this.point(event);
    this.canvas.onpointerup = (event) => this.release(event);
    this.canvas.onpointercancel = () => (this.dragStart = undefined);
    this.canvas.onpointerleave = (event) => showTip(event, "");
    this.canvas.addEventListener(
      "wheel",
      (event) => {
        const isZoom = event.ctrlKey || event.metaKey;
        if (!isZoom && Math.abs(event.deltaX) <= Math.abs(event.deltaY)) return;
        event.preventDefault();
        this.move(
          isZoom ? 1.004 ** event.deltaY : 1,
          event.deltaX / this.painter.width,
          event.offsetX / this.painter.width,
        );
      },
      { passive: false },
    );
  }

  /** Zooms about a share of the width, and pans by one. @type {(factor: number, shift: number, centre?: number) => void} */
  move(factor, shift, centre = 0.5) {
    const length = this.painter.model.summary.seconds;
    const { from, to } = rangeOf(length);
    const start = from + (to - from) * (centre * (1 - factor) + shift);
    change(asRange(start, start + (to - from) * factor, length), true);
  }

  /** @param {import("./model.js").Model} model */
  show(model) {
    let end = AXIS_HEIGHT;
    this.painter.model = model;
    this.placed = listLanes(model).map((lane) => ({ lane, start: end, end: (end += lane.height) }));
    find("#lanes").style.height = `${end + 4}px`;
    this.canvas.style.height = "0";
    this.paint();
  }

  paint() {
    const { model } = this.painter;
    const { scrollTop, clientHeight } = this.scroller;
    const focused = document.activeElement?.closest(".lane button")?.getAttribute("data-id");
    this.canvas.style.height = `${clientHeight}px`;
    this.painter = new Painter(this.canvas, model, rangeOf(model.summary.seconds));
    const inSight = this.placed.slice(
      Math.max(firstAfter(this.placed, scrollTop) - 4, 0),
      firstAfter(this.placed, scrollTop + clientHeight) + 12,
    );
    for (const { lane, start } of inSight) this.painter.lane(lane, start - scrollTop);
    this.painter.axis();
    find("#lanes").replaceChildren(...inSight.map(({ lane, start }) => makeLabel(lane, start)));
    if (focused) find(`.lane [data-id="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
  }

  /** @param {MouseEvent} event */
  under(event) {
    const time = this.painter.timeAt(event.offsetX);
    const lane =
      event.offsetY > AXIS_HEIGHT
        ? itemAt(this.placed, event.offsetY + this.scroller.scrollTop)?.lane
        : undefined;
    return {
      time,
      series: lane?.series,
      sample: itemAt(lane?.thread?.samples, time),
      happening: itemAt(lane?.events, time),
    };
  }

  /** @param {MouseEvent} event */
  describe(event) {
    const { model } = this.painter;
    const { time, series, sample, happening } = this.under(event);
    if (happening)
      return `${happening.task.key}\n${formatSeconds(happening.end - happening.start)}\n${unpackLabels(happening.details)}`;
    if (sample) {
      const frames = model.framesOf(sample.stack).slice(0, FRAMES_IN_TIP);
      const lines = frames.map(({ name, file, line }) =>
        file ? `${name}  (${shortPath(file)}${line < 0 ? "" : `:${line}`})` : name,
      );
      return [
        sample.task.key,
        `${STATES[sample.state]} for ${formatSeconds(sample.end - sample.start)}, from ${sample.start.toFixed(3)} s`,
        ...lines,
      ]
        .filter(Boolean)
        .join("\n");
    }
    const value = series?.values[model.bucketAt(time)];
    return series && typeof value === "number"
      ? `${series.label}: ${value} ${series.unit}\nat ${time.toFixed(2)} s`
      : "";
  }

  /** @param {PointerEvent} event */
  point(event) {
    showTip(event, this.dragStart === undefined ? this.describe(event) : "");
    if (this.dragStart === undefined) return;
    this.paint();
    this.painter.box(
      "--accent",
      this.dragStart,
      0,
      event.offsetX - this.dragStart,
      this.canvas.clientHeight,
      0.2,
    );
  }

  /** @param {PointerEvent} event */
  release(event) {
    const [left, right] = [this.dragStart ?? event.offsetX, event.offsetX].sort((a, b) => a - b);
    const { sample, happening } = this.under(event);
    const { painter } = this;
    this.dragStart = undefined;
    if (right - left >= MIN_DRAG)
      change(asRange(painter.timeAt(left), painter.timeAt(right), painter.model.summary.seconds));
    else if (happening)
      change(asRange(happening.start, happening.end, painter.model.summary.seconds));
    else if (sample)
      change({
        task: sample.task.group,
        key: sample.task.key === sample.task.group ? "" : sample.task.key,
        focus: "",
      });
  }
}
