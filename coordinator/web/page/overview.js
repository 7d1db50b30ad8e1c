// The run in brief, and where its time went.
import { entryOf, find, formatSeconds, make, makeButton, percent, shortPath } from "./dom.js";
import { eachSample, makeMix, sumByStack } from "./filter.js";
import { STATES } from "./model.js";
import { listGroups } from "./tasks.js";
import { change, view } from "./view.js";

const TOP = 5;

/** @type {(name: string, detail: string, seconds: number, most: number, act: () => void) => HTMLElement} */
const makeRank = (name, detail, seconds, most, act) =>
  makeButton(
    { class: "rank", style: `--share:${percent(seconds, most)}`, title: `${name} ${detail}` },
    act,
    make("span", {}, name),
    make("span", { class: "quiet" }, detail),
    make("span", {}, formatSeconds(seconds)),
  );

/** @type {(title: string, note: string, ranks: import("./dom.js").Child[], otherwise: string) => HTMLElement} */
const makeRanking = (title, note, ranks, otherwise) =>
  make(
    "div",
    { class: "card" },
    make("h2", {}, title, make("span", { class: "quiet" }, ` ${note}`)),
    ...(ranks.length ? ranks : [make("span", { class: "quiet" }, otherwise)]),
  );

/** @type {(model: import("./model.js").Model, groups: import("./tasks.js").TaskRow[]) => HTMLElement} */
function makeFigures(model, groups) {
  const { seconds, nodes } = model.summary;
  const sampled = nodes.filter((node) => node.samples);
  const covered =
    sampled.reduce((sum, node) => sum + node.covered_seconds, 0) / (sampled.length * seconds || 1);
  const figures = [
    [formatSeconds(seconds) || "0 s", "long"],
    [`${sampled.length} of ${nodes.length}`, "nodes sampled"],
    [`${Math.min(Math.round(100 * covered), 100)}%`, "of their time covered"],
  ];
  const states = STATES.map(() => 0);
  eachSample(
    model,
    (_, sample, time) => (states[sample.state] += sample.ownsTask || !groups.length ? time : 0),
  );
  return make(
    "div",
    { class: "card" },
    make(
      "div",
      { class: "figures" },
      ...figures.map(([figure, words]) =>
        make("div", {}, make("b", {}, figure), make("span", { class: "quiet" }, words)),
      ),
    ),
    makeMix(states),
    make(
      "p",
      { class: "quiet", style: "margin:2px 0 6px" },
      groups.length ? "How tasks spent their time" : "How threads spent their time",
    ),
  );
}

/** A library's time goes to the user's function that called it, if there is one. @param {import("./model.js").Model} model */
function rankFunctions(model) {
  const metric = view.task ? "wall" : "cpu";
  /** @type {Map<string, {frame: import("./model.js").Frame, seconds: number}>} */
  const sums = new Map();
  for (const [stack, seconds] of sumByStack(model, metric)) {
    const frames = model.framesOf(stack);
    const frame = model.ownFrameOf(stack) ?? frames.find((each) => each.line > 0) ?? frames[0];
    if (frame) entryOf(sums, frame.id, () => ({ frame, seconds: 0 })).seconds += seconds;
  }
  const top = [...sums.values()].sort((a, b) => b.seconds - a.seconds).slice(0, TOP);
  const ranks = top.map(({ frame, seconds }) =>
    makeRank(frame.name, shortPath(frame.file), seconds, top[0].seconds, () => {
      change(
        frame.line > 0
          ? { tab: "source", file: frame.file, line: frame.name }
          : { tab: "flame", search: frame.name },
      );
      find("#panel").scrollIntoView({ block: "nearest" });
    }),
  );
  return makeRanking(
    "Top functions",
    `by ${metric === "cpu" ? "running" : "wall"} time, with their library calls`,
    ranks,
    "Nothing ran here.",
  );
}

/** @param {import("./model.js").Model} model */
export function drawOverview(model) {
  const groups = listGroups(model);
  const tasks = groups
    .slice(0, TOP)
    .map((row) =>
      makeRank(
        row.name,
        row.count > 1 ? `${row.count} runs, longest ${formatSeconds(row.longest)}` : "",
        row.total,
        groups[0].total,
        () => change({ task: row.name, key: "", focus: "" }),
      ),
    );
  find("#overview").replaceChildren(
    makeFigures(model, groups),
    makeRanking("Top tasks", "by wall time", tasks, "No task ran here."),
    rankFunctions(model),
  );
}
