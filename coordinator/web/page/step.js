// One step across ranks: each one's phases in order of time, and its GPU's kernels.
import { ask } from "./answers.js";
import { makeLegend } from "./charts.js";
import { make, makeBlock, makeLink, makeRemark, sumOf } from "./dom.js";
import { formatSeconds, percent, shortPath, shorten } from "./format.js";
import { nameRank } from "./heat_map.js";
import { GPU_COPY, KERNEL, PHASES, firstAfter } from "./model.js";
import { asRange, reveal, view } from "./view.js";
/** @import {Model, Sample, StepRow} from "./model.js" */

/** @typedef {{start: number, end: number, label: string, tip: string, style: string}} Stretch */

const MAX_STEP_RANKS = 8;
const MAX_KERNELS_DRAWN = 400; // of a rank: the longest

/** @param {string[]} phases */
export const makePhaseLegend = (phases) => makeLegend(phases.map((phase) => [phase, `--${phase}`]));

/** Neighbours that are in one phase and function are joined. @type {(model: Model, samples: Sample[]) => Stretch[]} */
function joinSamples(model, samples) {
  /** @type {Stretch[]} */
  const stretches = [];
  for (const { start, end, stack, phase, waitsForRanks } of samples) {
    const frame = model.ownFrameOf(stack) ?? model.framesOf(stack)[0];
    const tip = `${PHASES[phase]}${waitsForRanks ? ", waiting" : ""}\n${frame?.name} (${shortPath(frame?.file ?? "")}:${frame?.line})`;
    const style = `--colour:var(--${PHASES[phase]});--waits:${+waitsForRanks}`;
    const last = stretches.at(-1);
    if (last?.tip === tip) last.end = end;
    else
      stretches.push({
        start,
        end,
        tip,
        style,
        label: waitsForRanks ? "waits" : (frame?.name ?? ""),
      });
  }
  return stretches;
}

/** @type {(label: string, stretches: Stretch[], from: number, to: number) => HTMLElement} */
const makeStepLane = (label, stretches, from, to) =>
  make(
    "div",
    { class: "step-lane" },
    make("span", {}, label),
    make(
      "div",
      {},
      ...stretches.map((stretch) => {
        const [start, end] = [Math.max(stretch.start, from), Math.min(stretch.end, to)];
        const style = `left:${percent(start - from, to - from)};width:${percent(end - start, to - from)};${stretch.style}`;
        return make(
          "i",
          { style, "data-tip": `${stretch.tip}\n${formatSeconds(end - start)}` },
          stretch.label,
        );
      }),
    ),
  );

/** @type {(model: Model, rows: StepRow[], from: number, to: number) => {name: string, samples: Sample[], kernels: Stretch[], work: number}[]} */
function cutRanks(model, rows, from, to) {
  const threads = new Map(
    model.threads.map((thread) => [`${thread.process.id} ${thread.tid}`, thread]),
  );
  return rows.map(({ rank, tid }) => {
    const thread = threads.get(`${rank.node}:${rank.pid} ${tid}`);
    const all = thread?.samples ?? [];
    const samples = all
      .slice(firstAfter(all, from), firstAfter(all, to) + 1)
      .filter(({ start }) => start < to);
    const kernels = (thread?.process.events ?? [])
      .filter(
        ({ kind, start, end }) =>
          (kind === KERNEL || kind === GPU_COPY) && start < to && end > from,
      )
      .sort((a, b) => b.end - b.start - (a.end - a.start))
      .slice(0, MAX_KERNELS_DRAWN)
      .map(({ start, end, task }) => ({
        start,
        end,
        label: task.key,
        tip: shorten(task.key, 200),
        style: "--colour:var(--native)",
      }));
    const work = sumOf(
      samples,
      ({ start, end, waitsForRanks }) =>
        +!waitsForRanks * (Math.min(end, to) - Math.max(start, from)),
    );
    return { name: nameRank(rank), samples, kernels, work };
  });
}

/** @type {(rows: StepRow[], number: number, from: number, to: number) => HTMLElement} */
export function makeStep(rows, number, from, to) {
  const model = ask("step", "timeline", { ...asRange(from, to), job: view.job });
  let ranks = model ? cutRanks(model, rows, from, to) : [];
  const count = ranks.length;
  if (count > MAX_STEP_RANKS) {
    ranks.sort((a, b) => b.work - a.work);
    ranks = [
      ...ranks.slice(0, MAX_STEP_RANKS - 1),
      { ...ranks[count >> 1], name: `${ranks[count >> 1].name} (usual)` },
    ];
  }
  const lanes =
    model &&
    ranks.flatMap(({ name, samples, kernels }) => [
      makeStepLane(name, joinSamples(model, samples), from, to),
      kernels.length > 0 && makeStepLane("its kernels", kernels, from, to),
    ]);
  return makeBlock(
    `Step ${number}, across ranks: ${formatSeconds(to - from)}`,
    make("div", { id: "step" }, ...(lanes ?? [])),
    makeRemark(
      count > MAX_STEP_RANKS &&
        `These are the ${MAX_STEP_RANKS - 1} that worked longest, of ${count}. `,
      "Pale is waiting for other ranks or a GPU. ",
      !ranks.some(({ kernels }) => kernels.length) && "Kernels need a trace, from profctl trace. ",
      makeLink(
        () => reveal({ ...asRange(from, to), tab: "flame", focus: "" }, "#timeline"),
        "Select this step",
      ),
    ),
  );
}
