// The run's name and state, the filters, and the list of jobs.
import { hasTwoRuns, isServed, source } from "./answers.js";
import { formatTime } from "./charts.js";
import { find, make, makeButton, makeLink, makeSelect, makeToggle, patch } from "./dom.js";
import {
  compareNames,
  formatClock,
  formatCount,
  formatDate,
  formatSeconds,
  localMoment,
  shorten,
} from "./format.js";
import { makeTable, numberField } from "./table.js";
import { NO_FILTER, change, flip, rangeOf, selectsProcess, view } from "./view.js";
/** @import {Job, Model, RunFacts} from "./model.js" */
/** @import {Filter} from "./view.js" */

const MAX_SILENCE_SECONDS = 6;
const MAX_OPTIONS = 2000;
let wasLive = false;

/** @param {RunFacts} run */
function describeState({ state, silent_seconds: silence = 0, epoch_seconds: epoch, seconds }) {
  wasLive ||= state !== "finished";
  if (state === "finished") return wasLive ? "Finished." : "";
  if (!isServed) return "Saved before the run ended.";
  if (silence > MAX_SILENCE_SECONDS)
    return `No data since ${silence > 43200 ? formatDate(epoch + seconds) : formatClock(epoch + seconds)}.`;
  return state === "paused" ? "Paused." : "● Live.";
}

/** @param {number} step to which samples were thinned */
export function drawStatus(step) {
  const thinned =
    step > 0 &&
    `The timeline has a sample every ${formatSeconds(step)}; ${isServed ? "zoom in for" : "so do filtered sums. profctl view has"} every one.`;
  const trouble = source.isUnreachable
    ? "Cannot reach profctl view; trying again."
    : source.error && `Cannot read this: ${source.error}.`;
  const words = [
    source.run && describeState(source.run),
    source.isWaiting || !source.run ? "Reading…" : thinned,
  ];
  patch(find("#status"), [
    trouble ? make("span", { class: "warning" }, trouble) : words.filter(Boolean).join(" "),
  ]);
  document.body.ariaBusy = `${source.isWaiting || !source.run}`;
}

/** @param {RunFacts} run */
function makeChips(run) {
  const { from, to } = rangeOf(run.seconds);
  const time = `${formatTime(from, 0.001)} to ${view.to ? formatTime(to, 0.001) : "the end"}`;
  /** @type {[string, Filter][]} */
  const chips = [
    [(view.from || view.to) && time, { from: "", to: "" }],
    .../** @type {const} */ (["job", "rank", "label", "node", "process"]).map(
      (name) =>
        /** @type {[string, Filter]} */ ([view[name] && `${name} ${view[name]}`, { [name]: "" }]),
    ),
    [(view.key || view.task) && `task ${view.key || view.task}`, { task: "", key: "" }],
  ];
  return chips
    .filter(([label]) => label)
    .map(([label, undo]) =>
      makeButton(
        { "data-tip": `${label}\nClick to remove this filter.` },
        () => change(undo),
        `✕ ${shorten(label, 48)}`,
      ),
    );
}

/** @param {Job | undefined} job */
const chooseJob = (job) =>
  change({
    ...NO_FILTER,
    ...(job && {
      job: job.name,
      from: `${Math.max(job.from_seconds, 1e-6).toFixed(6)}`,
      to: job.running ? "" : job.to_seconds.toFixed(6),
    }),
  });

/** @type {(name: "job" | "rank" | "label", values: string[], choose?: (value: string) => void) => HTMLElement | false} */
function makeFilterSelect(
  name,
  values,
  choose = (/** @type {string} */ value) => change({ [name]: value }),
) {
  const distinct = [...new Set([...values, view[name]])].filter(Boolean).slice(-MAX_OPTIONS);
  if (name !== "job") distinct.sort(compareNames);
  const options = [
    ["", `Any ${name}`],
    ...distinct.map((value) => [value, shorten(name === "rank" ? `rank ${value}` : value)]),
  ];
  const label = name[0].toUpperCase() + name.slice(1);
  return (
    (distinct.length > +(name !== "label") || !!view[name]) &&
    makeSelect(label, options, view[name], choose)
  );
}

/** @param {RunFacts} run */
function makeTimePicker({ epoch_seconds: epoch, seconds, continuous }) {
  const range = rangeOf(seconds);
  const fields = /** @type {const} */ (["from", "to"]).map((end) =>
    make(
      "label",
      {},
      end === "from" ? "From" : "To",
      make("input", {
        type: "datetime-local",
        step: "1",
        value: (view[end] || end === "from") && localMoment(epoch + range[end]).slice(0, 19),
        onchange: ({ target }) =>
          change({
            [end]:
              target.value && `${Math.max(+new Date(target.value) / 1000 - epoch, 0).toFixed(3)}`,
          }),
      }),
    ),
  );
  const recent = [60, 600, 3600, 86400]
    .filter((length) => length < seconds)
    .map((length) =>
      makeLink(
        () => change({ from: `${Math.floor(seconds - length)}`, to: "" }),
        `The last ${formatSeconds(length).replace(".0", "")}`,
      ),
    );
  const clock = !continuous && makeToggle("Clock times", !!view.clock, () => flip("clock"));
  return make(
    "details",
    { id: "picker" },
    make("summary", {}, "Time"),
    make("div", { class: "card" }, ...fields, ...recent, clock),
  );
}

/** @type {(run: RunFacts, catalog: Model | undefined) => void} */
export function drawHeader(run, catalog) {
  const processes = (catalog?.processes ?? []).filter((process) =>
    selectsProcess(process, { job: view.job }),
  );
  const jobs = catalog?.data.jobs ?? [];
  document.title = [run.path.split("/").at(-1), run.host, formatDate(run.epoch_seconds)]
    .filter(Boolean)
    .join(" · ");
  patch(find("#run"), [`${document.title} · ${+run.rate.toFixed(1)} Hz`]);
  patch(find("#filters"), [
    hasTwoRuns &&
      makeSelect(
        "Run",
        [
          ["a", "Run A"],
          ["", "Run B"],
        ],
        view.run,
        (chosen) => change({ ...NO_FILTER, run: chosen }),
      ),
    makeFilterSelect(
      "job",
      jobs.map(({ name }) => name),
      run.continuous ? (name) => chooseJob(jobs.find((job) => job.name === name)) : undefined,
    ),
    makeFilterSelect(
      "rank",
      processes.map(({ rank }) => rank),
    ),
    makeFilterSelect(
      "label",
      processes.flatMap(({ labels }) => labels),
    ),
    makeTimePicker(run),
  ]);
  patch(find("#chips"), makeChips(run));
}

/** @param {Job} job */
function nameFirstProblem({ findings = [] }) {
  const [first] = findings;
  return first?.severity === "problem" ? `${first.kind}: ${first.message.slice(0, 90)}` : "";
}

/** @type {(run: RunFacts, jobs: Job[]) => void} */
export function drawJobs(run, jobs) {
  const table = makeTable(
    jobs,
    [
      {
        heading: "Job",
        value: (job) => job.name,
        show: (job) => makeLink(() => chooseJob(job), job.name),
      },
      numberField(
        "Started",
        (job) => job.from_seconds,
        (from) => formatDate(run.epoch_seconds + from),
      ),
      numberField("Length", (job) => job.to_seconds - job.from_seconds, formatSeconds),
      numberField("Processes", (job) => job.processes ?? 0, formatCount),
      !!run.continuous && {
        heading: "First problem",
        value: nameFirstProblem,
      },
    ],
    "Started",
    (job) => job.name === view.job,
  );
  const list = make(
    "details",
    { class: "card", open: run.continuous && "" },
    make("summary", {}, `${jobs.length} job${jobs.length === 1 ? "" : "s"}`),
    table,
  );
  patch(find("#jobs"), [(jobs.length > 1 || run.continuous) && list]);
}
