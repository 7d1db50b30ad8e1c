// The samples that the view selects.
import { GIL_WAIT, NATIVE, STATES, colourOf, firstAfter } from "./model.js";
import { formatKib, formatSeconds, make } from "./dom.js";
import { rangeOf, view } from "./view.js";

/** @typedef {(thread: import("./model.js").Thread, stack: number, amount: number) => void} Visit */

/** A node's last samples come a moment after the stop. @param {import("./model.js").Model} model */
export const selectedRange = (model) => rangeOf(view.to ? model.summary.seconds : Infinity);

/** @param {import("./model.js").Process} process */
export const selectsProcess = (process) =>
  (!view.node || process.node === view.node) && (!view.process || process.id === view.process);

/** @param {import("./model.js").Task} task */
export const selectsTask = (task) =>
  (!view.task || task.group === view.task) && (!view.key || task.key === view.key);

/**
 * @param {import("./model.js").Model} model
 * @param {(thread: import("./model.js").Thread, sample: import("./model.js").Sample, seconds: number) => void} visit
 */
export function eachSample(model, visit) {
  const { from, to } = selectedRange(model);
  for (const thread of model.threads) {
    const samples = selectsProcess(thread.process) ? thread.samples : [];
    for (let i = firstAfter(samples, from); i < samples.length && samples[i].start < to; i++)
      if (selectsTask(samples[i].task))
        visit(thread, samples[i], Math.min(samples[i].end, to) - Math.max(samples[i].start, from));
  }
}

/**
 * @param {import("./model.js").Model} model
 * @param {"growth" | "gpu"} kind
 * @param {(thread: import("./model.js").Thread, amount: import("./model.js").Amount) => void} visit
 */
export function eachAmount(model, kind, visit) {
  const { from, to } = selectedRange(model);
  for (const thread of model.threads)
    for (const amount of selectsProcess(thread.process) ? thread[kind] : [])
      if (amount.at >= from && amount.at <= to && selectsTask(amount.task)) visit(thread, amount);
}

/** @typedef {{label: string, format: (amount: number) => string, each: (model: import("./model.js").Model, visit: Visit) => void}} Metric */

/** @type {(label: string, counts: (state: number) => boolean) => Metric} */
const timeMetric = (label, counts) => ({
  label,
  format: formatSeconds,
  each: (model, visit) =>
    eachSample(
      model,
      (thread, sample, seconds) => counts(sample.state) && visit(thread, sample.stack, seconds),
    ),
});

/** @type {(label: string, kind: "growth" | "gpu", format: Metric["format"]) => Metric} */
const amountMetric = (label, kind, format) => ({
  label,
  format,
  each: (model, visit) =>
    eachAmount(model, kind, (thread, { stack, amount }) => visit(thread, stack, amount)),
});

/** @type {Map<string, Metric>} */
export const METRICS = new Map([
  ["wall", timeMetric("Wall time", () => true)],
  ["cpu", timeMetric("CPU", (state) => state <= NATIVE)],
  ["gil", timeMetric("GIL wait", (state) => state === GIL_WAIT)],
  ["memory", amountMetric("Memory growth", "growth", formatKib)],
  ["gpu", amountMetric("GPU (estimate)", "gpu", formatSeconds)],
]);

/** @type {(model: import("./model.js").Model, metric: string) => Map<number, number>} */
export function sumByStack(model, metric) {
  const sums = new Map();
  METRICS.get(metric)?.each(model, (_, stack, amount) =>
    sums.set(stack, (sums.get(stack) ?? 0) + amount),
  );
  return sums;
}

/** A bar of seconds by state. @param {number[]} seconds */
export function makeMix(seconds) {
  const parts = seconds.map((each, state) => ({ each, state })).filter(({ each }) => each);
  const title = parts
    .map(({ each, state }) => `${STATES[state]} ${formatSeconds(each)}`)
    .join(", ");
  const total = parts.reduce((sum, { each }) => sum + each, 0);
  return make(
    "div",
    { class: "mix", title, role: "img", "aria-label": title },
    ...parts.map(({ each, state }) =>
      make("i", { style: `flex:${each / total};background:var(${colourOf(state)})` }),
    ),
  );
}
