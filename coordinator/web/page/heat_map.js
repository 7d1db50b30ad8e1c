// Ranks by steps. A cell is as dark as the time for which that rank did not wait for the others,
// which is what differs between ranks that all end a step together.
import { make, mostOf, penOf, sumOf } from "./dom.js";
import { formatSeconds } from "./format.js";
/** @import {Rank, StepColumn, StepRow} from "./model.js" */
/** @import {Point} from "./tips.js" */

const MAX_HEAT_HEIGHT = 360;
const MAX_ROW_HEIGHT = 22;
const MIN_ROW_HEIGHT = 3; // ranks that share a row show their slowest, so that none is lost
const LABEL_WIDTH = 76;

/** @param {Pick<Rank, "rank"> & {pid?: number}} rank */
export const nameRank = ({ rank, pid }) => (rank === null ? `pid ${pid}` : `rank ${rank}`);

/** @param {StepColumn} column */
export const nameSteps = ({ first, last }) =>
  first === last ? `Step ${first}` : `Steps ${first} to ${last}`;

/** @type {(columns: StepColumn[], rows: StepRow[], open: (column: StepColumn) => void) => HTMLElement} */
export function makeHeatMap(columns, rows, open) {
  const together = Math.ceil((rows.length * MIN_ROW_HEIGHT) / MAX_HEAT_HEIGHT);
  const bands = Math.ceil(rows.length / together);
  const height = Math.min(Math.floor(MAX_HEAT_HEIGHT / bands), MAX_ROW_HEIGHT);
  const cells = Array.from({ length: bands }, (_, band) =>
    columns.map((column, x) => {
      const row = rows
        .slice(band * together, (band + 1) * together)
        .reduce((a, b) => (b.shares[x] > a.shares[x] ? b : a));
      return { row, column, seconds: row.shares[x] * column.mean };
    }),
  );
  // One stall must not make all the rest pale.
  const peaks = columns
    .map((_, x) => mostOf(cells, (band) => band[x].seconds))
    .sort((a, b) => a - b);
  const darkest = peaks[Math.floor(0.95 * (peaks.length - 1))] || 1;
  const work = rows.map(({ shares }) => sumOf(shares, (share) => Math.max(share, 0)));
  const busiest = work.indexOf(mostOf(work, (each) => each));
  const standsOut = work[busiest] > (1.25 * sumOf(work, (each) => each)) / rows.length;
  let width = 1;
  /** @param {Point} point */
  const cellAt = ({ x, y }) =>
    cells[Math.floor(y / height)]?.[Math.floor((x - LABEL_WIDTH) / width)];

  /** @param {HTMLCanvasElement} canvas */
  function paint(canvas) {
    const [pen, style] = [penOf(canvas), getComputedStyle(canvas)];
    const gap = +(height > 8);
    width = (canvas.clientWidth - LABEL_WIDTH) / columns.length;
    pen.fillStyle = style.getPropertyValue("--quiet");
    /** @type {(row: number) => void} */
    const label = (row) =>
      pen.fillText(
        nameRank(rows[row].rank),
        0,
        Math.max((Math.floor(row / together) + 0.5) * height, 6),
        LABEL_WIDTH - 4,
      );
    for (let band = 0; band < bands; band += Math.ceil(18 / height))
      if (!standsOut || Math.abs(band - Math.floor(busiest / together)) * height >= 12)
        label(band * together);
    pen.fillStyle = style.getPropertyValue("--death");
    if (standsOut) label(busiest);
    cells.forEach((band, y) =>
      band.forEach(({ seconds }, x) => {
        const [left, right] = [x, x + 1].map((each) => Math.round(LABEL_WIDTH + each * width));
        pen.globalAlpha = seconds < 0 ? 0 : 0.06 + 0.94 * Math.min(seconds / darkest, 1) ** 2;
        pen.fillRect(left, y * height, right - left - +(width > 8), height - gap);
      }),
    );
  }

  /** @param {Point} point */
  function tipAt(point) {
    const cell = cellAt(point);
    if (!cell) return "";
    const { row, column, seconds } = cell;
    const work =
      seconds < 0
        ? "not sampled"
        : `${formatSeconds(seconds) || "none"} of ${formatSeconds(column.mean)} a step was its own work`;
    return `${nameRank(row.rank)}, on ${row.rank.node}\n${nameSteps(column)}: ${work}`;
  }

  const sharing = together > 1 ? ` Each row is the slowest of ${together} ranks.` : "";
  return make(
    "figure",
    { class: "heat" },
    make("canvas", {
      style: `height:${bands * height}px`,
      role: "img",
      "aria-label": "Each rank's own work in each step",
      paint,
      tipAt,
      onclick: (event) => {
        const cell = cellAt({ x: event.offsetX, y: event.offsetY });
        if (cell) open(cell.column);
      },
    }),
    make(
      "div",
      { class: "ends", style: `margin-left:${LABEL_WIDTH}px` },
      make("span", {}, `step ${columns[0].first}`),
      make("span", {}, `step ${columns[columns.length - 1].last}`),
    ),
    make(
      "figcaption",
      {},
      `Stronger colour is more time not spent waiting for other ranks or a GPU, up to ${formatSeconds(darkest)} a step.${sharing}`,
    ),
  );
}
