// What changed between two runs, or two times of one, as `profctl diff` judges it.
import { ask, hasTwoRuns, isServed, source } from "./answers.js";
import { formatTime, makeLegend } from "./charts.js";
import { make, makeBlock, makeButton, makeRemark } from "./dom.js";
import { growTree, makeFlame, makeSearch, makeShapeToggles, matchesSearch } from "./flame.js";
import { formatCount, formatSeconds, shorten, signed } from "./format.js";
import { makeTable, numberField } from "./table.js";
import { change, rangeOf, view, viewFilter } from "./view.js";
/** @import {Change, Comparison, Finding, Model, Side} from "./model.js" */

/** @type {Record<string, string>} */
const BASES = {
  run: "for the whole run",
  task: "for as many tasks as B ran",
  second: "for as long as B was sampled",
};
/** @type {Record<string, string>} */
const VERDICTS = { same: "is about the same", unclear: "may have changed, within the noise" };
/** @type {Record<string, string>} */
const STATUSES = { gone: "Gone in B", new: "New in B", remains: "Still in B" };

/** @param {Change} row */
const isReal = ({ verdict }) => verdict === "grew" || verdict === "shrank";

/** Only the changes of functions that are beyond noise give a box its colour. @type {(model: Model, comparison: Comparison) => HTMLElement} */
function makeChangeFlame(model, { functions }) {
  const rows = new Map(functions.map((row) => [`${row.name}\n${row.file}`, row]));
  const stacks = model.readChanges().map(({ stack, a, b }) => {
    const row = model
      .framesOf(stack)
      .map(({ id }) => rows.get(id))
      .find(Boolean);
    return /** @type {[number, number[]]} */ ([
      stack,
      [(a + b) / 2, a, b, row && isReal(row) ? b - a : 0],
    ]);
  });
  return makeFlame(growTree(model, stacks), ({ amounts: [mean, a, b, real] }) => {
    const share = Math.min(Math.abs(real) / mean, 1);
    const strength = share < 0.05 ? 0 : Math.round(25 + 50 * share);
    return {
      tip: `A ${formatSeconds(a) || 0}, B ${formatSeconds(b) || 0}: ${strength ? signed(b - a, formatSeconds) : "no change beyond noise"}`,
      style: `background:color-mix(in srgb,var(${real > 0 ? "--grew" : "--shrank"}) ${strength}%,var(--line))`,
    };
  });
}

/** @type {(heading: string, rows: Change[]) => HTMLElement} */
const makeChangeTable = (heading, rows) =>
  makeTable(
    rows
      .filter((row) => !view.search.trim() || matchesSearch(row))
      .sort((a, b) => +isReal(b) - +isReal(a)),
    [
      { heading, value: ({ name, file }) => shorten(file ? `${name} (${file})` : name, 72) },
      {
        heading: "Verdict",
        value: (row) => row.verdict,
        show: ({ verdict }) => make("span", { class: `verdict ${verdict}` }, verdict),
      },
      numberField(
        "Change",
        (row) => row.change_seconds,
        (seconds) => signed(seconds, formatSeconds),
      ),
      numberField("Noise", (row) => row.noise_seconds, formatSeconds),
      numberField("A", (row) => row.a_seconds, formatSeconds),
      numberField("B", (row) => row.b_seconds, formatSeconds),
      heading === "Task" && numberField("Runs in A", (row) => row.a_count ?? 0, formatCount),
      heading === "Task" && numberField("Runs in B", (row) => row.b_count ?? 0, formatCount),
    ],
    "",
  );

/** @type {(letter: string, side: Side) => HTMLElement} */
const makeSide = (letter, { path, started, from_seconds: from, to_seconds: to }) =>
  make(
    "li",
    {},
    make("b", {}, letter),
    ` ${path}, started ${started.replace("T", " ").replace("Z", " UTC")}; from ${from.toFixed(1)} to ${to.toFixed(1)} s`,
  );

/** @param {Finding} finding */
const makeChangedFinding = ({ status = "", kind, message }) =>
  make("p", { class: `notice ${status}` }, make("b", {}, STATUSES[status]), `${kind}: ${message}`);

/** @param {Comparison} comparison */
function makeVerdict({ a, b, per, total, step }) {
  const [before, after] = [total.a_seconds, total.b_seconds].map(formatSeconds);
  const [by, noise] = [total.change_seconds, total.noise_seconds].map(
    (each) => (100 * each) / total.a_seconds,
  );
  return make(
    "div",
    { id: "verdict", class: "block" },
    make(
      "h2",
      {},
      `The job's time ${VERDICTS[total.verdict] ?? total.verdict}: ${before} to ${after}, ${signed(by, (each) => `${each.toFixed(1)}%`) || "0%"}`,
    ),
    make(
      "ul",
      { class: "plain" },
      makeSide("A", a),
      makeSide("B", b),
      step &&
        make(
          "li",
          {},
          `The median step: ${formatSeconds(step.a_seconds)} to ${formatSeconds(step.b_seconds)}.`,
        ),
      make(
        "li",
        { class: "quiet" },
        `Seconds are those of threads, ${BASES[per]}. The noise is ${noise.toFixed(1)}%.`,
      ),
    ),
  );
}

/** @param {number[]} earlier */
function makeRangeTools(earlier) {
  const { from, to } = rangeOf(source.run?.seconds ?? 0);
  const keep = () => change({ earlier: `${from},${to}`, from: "", to: "" });
  const label = earlier.length
    ? `✕ A is ${earlier.map((time) => formatTime(time, 0.1)).join(" to ")}`
    : "Use the selected time as A";
  return makeButton(
    { "data-id": "earlier", disabled: !earlier.length && !view.from && !view.to && "" },
    earlier.length ? () => change({ earlier: "" }) : keep,
    label,
  );
}

/** @type {(earlier: number[]) => string | false} */
function explainWhatIsMissing(earlier) {
  if (!isServed)
    return "To compare two times of this run, open it with profctl view, or run: profctl diff RUN --at TIME -o changes.html";
  if (!earlier.length)
    return (
      !hasTwoRuns && "Drag over the timeline to select a time, and use it as A. Then select B."
    );
  return !view.from && !view.to && "Now drag over the timeline to select B.";
}

export function drawComparison() {
  const earlier = view.earlier.split(",").filter(Boolean).map(Number);
  const tools = [isServed && makeRangeTools(earlier), ...makeShapeToggles(), makeSearch()];
  const missing = explainWhatIsMissing(earlier);
  const times = earlier.map((time, index) => [
    index ? "a-to" : "a-from",
    `${Math.round(time * 1e6)}`,
  ]);
  const model =
    isServed && missing
      ? undefined
      : ask("comparison", "comparison", viewFilter(), earlier.length ? times : [["run", "b"]]);
  const comparison = model?.data.comparison;
  if (!model || !comparison) return { tools, body: [missing && makeRemark(missing)] };
  const legend = makeLegend([
    ["grew", "--grew"],
    ["shrank", "--shrank"],
    ["the same, or within the noise", "--line"],
  ]);
  const body = [
    makeVerdict(comparison),
    comparison.findings.length > 0 &&
      makeBlock("Problems", ...comparison.findings.map(makeChangedFinding)),
    makeBlock("From A to B", legend, makeChangeFlame(model, comparison)),
    comparison.tasks.length > 0 && makeBlock("Tasks", makeChangeTable("Task", comparison.tasks)),
    makeBlock(
      "Functions, with their library calls",
      makeChangeTable("Function", comparison.functions),
    ),
  ];
  return { tools, body };
}
