// A training job: its steps over time, its ranks, and its slowest steps.
import { ask } from "./answers.js";
import { isLeftToThePage } from "./cells.js";
import { makeBars, makeColumns, sideBySide } from "./charts.js";
import { make, makeBlock, makeLink, makeRemark, sumOf } from "./dom.js";
import { formatCount, formatSeconds, formatShare } from "./format.js";
import { makeHeatMap, nameRank, nameSteps } from "./heat_map.js";
import { PHASES } from "./model.js";
import { makePhaseLegend, makeStep } from "./step.js";
import { makeTable, numberField } from "./table.js";
import { change, reveal, view, viewFilter } from "./view.js";
/** @import {Rank, SlowStep, StepColumn} from "./model.js" */

const PHASES_SHOWN = "data forward backward optimizer collective checkpoint compile other".split(
  " ",
);
const MAX_RANK_BARS = 8;

/** @type {(number: number, start: number, end: number) => void} */
const openStep = (number, start, end) =>
  reveal({ tab: "training", step: `${number},${start},${end}` }, "#step");

/** @param {StepColumn} column */
const openLongest = ({ longest }) => openStep(longest.number, longest.start, longest.end);

/** A step that is about all of the given time stands out. @type {(columns: StepColumn[], from?: number, to?: number) => HTMLElement} */
export function makeStepTimes(columns, from = 0, to = 0) {
  const middle = (from + to) / 2;
  const drawn = columns.map((column) => {
    const { first, last, mean, longest, phases } = column;
    const parts = PHASES_SHOWN.map((name) => ({
      name,
      amount: phases[PHASES.indexOf(name)] * mean,
      colour: `--${name}`,
    }));
    const lines = parts
      .filter(({ amount }) => amount)
      .map(({ name, amount }) => `${name} ${formatSeconds(amount)}`);
    const many = first === last ? "" : ` on average, and ${formatSeconds(longest.seconds)} at most`;
    return {
      parts: [
        ...(lines.length ? parts : [{ amount: mean, colour: "--other" }]),
        { amount: longest.seconds - mean, colour: "--line" },
      ],
      tip: [`${nameSteps(column)}: ${formatSeconds(mean)}${many}`, ...lines].join("\n"),
      act: () => openLongest(column),
      isMarked: longest.start < middle && middle < longest.end && to - from < 3 * longest.seconds,
      width: last - first + 1,
    };
  });
  const [start, end] = [columns[0].first, columns[columns.length - 1].last].map(
    (number) => `step ${number}`,
  );
  const used = PHASES_SHOWN.filter((name) =>
    columns.some(({ phases }) => phases[PHASES.indexOf(name)] > 0.005),
  );
  return make(
    "div",
    {},
    makeColumns(drawn, { title: "Step time", format: formatSeconds, start, end }),
    makePhaseLegend(used),
  );
}

/** @param {Rank} rank */
const ownSecondsOf = (rank) =>
  sumOf(Object.values(rank.phase_seconds), (seconds) => seconds) - rank.waiting_seconds;

/** A mean step of each. Of many ranks, those that work longest and a usual one. @type {(ranks: Rank[], marked?: string | number) => HTMLElement} */
export function makeRankBars(ranks, marked) {
  const sorted = [...ranks].sort((a, b) => ownSecondsOf(b) / b.steps - ownSecondsOf(a) / a.steps);
  const shown =
    ranks.length > MAX_RANK_BARS
      ? [...sorted.slice(0, MAX_RANK_BARS - 1), sorted[ranks.length >> 1]]
      : ranks;
  const bars = shown.map((rank) => {
    // Waits inside backward are taken out of it, since they are what tells a victim.
    let waiting = rank.waiting_seconds;
    const own = { ...rank.phase_seconds };
    for (const name of ["collective", "backward", "other", ...PHASES_SHOWN]) {
      const taken = Math.min(own[name], waiting);
      [own[name], waiting] = [own[name] - taken, waiting - taken];
    }
    const parts = [
      ...PHASES_SHOWN.map((name) => ({ name, amount: own[name] })),
      { name: "waiting", amount: rank.waiting_seconds },
    ]
      .map(({ name, amount }) => ({ name, amount: amount / rank.steps, colour: `--${name}` }))
      .filter(({ amount }) => amount > 0);
    return {
      label: nameRank(rank),
      text: `waits ${formatSeconds(rank.waiting_seconds / rank.steps) || "0 ms"}`,
      tip: [
        `${nameRank(rank)}, on ${rank.node}`,
        ...parts.map(({ name, amount }) => `${name} ${formatSeconds(amount)}`),
      ].join("\n"),
      parts,
      isMarked: `${rank.rank}` === `${marked}`,
    };
  });
  const used = [...PHASES_SHOWN, "waiting"].filter((name) =>
    bars.some(({ parts }) => parts.some((part) => part.name === name)),
  );
  const caption =
    ranks.length > MAX_RANK_BARS
      ? `A mean step of the busiest of ${ranks.length} ranks, and of a usual one`
      : "A mean step of each rank";
  return make("figure", {}, make("figcaption", {}, caption), makeBars(bars), makePhaseLegend(used));
}

/** @param {Rank[]} ranks */
const makeRankTable = (ranks) =>
  makeTable(
    ranks,
    [
      {
        heading: "Rank",
        value: nameRank,
        show: (rank) =>
          makeLink(
            () => change({ process: `${rank.node}:${rank.pid}`, tab: "flame", metric: "wall" }),
            nameRank(rank),
          ),
      },
      ranks.some(({ job }) => job !== ranks[0].job) && {
        heading: "Job",
        value: (rank) => rank.job,
      },
      { heading: "Node", value: (rank) => rank.node },
      numberField("Steps", (rank) => rank.steps, formatCount),
      numberField("Median", (rank) => rank.median_seconds, formatSeconds),
      numberField("p99", (rank) => rank.p99_seconds, formatSeconds),
      ...[...PHASES_SHOWN, "waiting"].map((name) => {
        /** @param {Rank} rank */
        const shareOf = (rank) =>
          (rank.phase_seconds[name] ?? rank.waiting_seconds) /
          (ownSecondsOf(rank) + rank.waiting_seconds || 1);
        return ranks.some(shareOf) && numberField(name, shareOf, (share) => formatShare(share, 1));
      }),
    ],
    "+Rank",
  );

/** @param {SlowStep[]} slowest */
const makeSlowSteps = (slowest) =>
  make(
    "ul",
    { class: "plain" },
    ...slowest.map((slow) =>
      make(
        "li",
        {},
        makeLink(
          () => openStep(slow.step, slow.from_seconds, slow.from_seconds + slow.seconds),
          `Step ${slow.step}`,
        ),
        `, ${formatSeconds(slow.seconds)}, ${nameRank(slow)}: ${slow.difference}`,
      ),
    ),
  );

export function drawTraining() {
  const filter = viewFilter("task", "key");
  const model = ask("training", "training", filter);
  const training = model?.data.training;
  if (!model || !training)
    return { tools: [], body: [model && makeRemark("No whole step is in the selection.")] };
  const { columns, rows } = model.readSteps();
  // The first step is slow in every job.
  const { longest } = columns
    .slice(+(columns.length > 1))
    .reduce((a, b) => (b.longest.seconds > a.longest.seconds ? b : a));
  const chosen = view.step.split(",").map(Number);
  const [number, start, end] =
    chosen[2] > chosen[1] ? chosen : [longest.number, longest.start, longest.end];
  const others = rows.length < training.ranks.length && `The pictures are of ${rows[0].rank.job}. `;
  const whole =
    isLeftToThePage(filter) &&
    "These are the steps of the whole run; profctl view has those of a selection.";
  const body = [
    (others || whole) && makeRemark(others, whole),
    sideBySide(
      makeBlock("Over the run", makeStepTimes(columns)),
      makeBlock("Phases", makeRankBars(rows.map(({ rank }) => rank))),
    ),
    rows.length > 1 && makeBlock("Ranks by steps", makeHeatMap(columns, rows, openLongest)),
    makeStep(rows, number, start, end),
    training.slowest.length > 0 && makeBlock("The slowest steps", makeSlowSteps(training.slowest)),
    makeBlock("Ranks", makeRankTable(training.ranks)),
  ];
  return { tools: [], body };
}
