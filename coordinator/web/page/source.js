// The source that ran, with what each line, and all that it called, took.
import { entryOf, formatKib, formatSeconds, make, percent, shortPath } from "./dom.js";
import { eachAmount, eachSample } from "./filter.js";
import { NATIVE, PYTHON } from "./model.js";
import { change, view } from "./view.js";

/** @typedef {{amounts: number[], functions: Set<string>}} Line */
/** @typedef {{path: string, source: import("./model.js").Source | undefined, where: string, isLibrary: boolean, weight: number, lines: Map<number, Line>}} Sheet */

const LINES_AROUND = 1500;
const SOURCE_COLUMNS = [
  { heading: "Python", colour: "--python", format: formatSeconds },
  { heading: "Native", colour: "--native", format: formatSeconds },
  { heading: "Waiting", colour: "--gil-wait", format: formatSeconds },
  { heading: "Growth", colour: "--io", format: formatKib },
  { heading: "GPU (estimate)", colour: "--native", format: formatSeconds },
];

/** @param {import("./model.js").Model} model */
function sumByProcess(model) {
  /** @type {Map<import("./model.js").Process, Map<number, number[]>>} */
  const sums = new Map();
  /** @type {(thread: import("./model.js").Thread, stack: number) => number[]} */
  const amountsOf = (thread, stack) =>
    entryOf(
      entryOf(sums, thread.process, () => new Map()),
      stack,
      () => SOURCE_COLUMNS.map(() => 0),
    );
  eachSample(
    model,
    (thread, { stack, state }, seconds) =>
      (amountsOf(thread, stack)[state === PYTHON ? 0 : state === NATIVE ? 1 : 2] += seconds),
  );
  eachAmount(
    model,
    "growth",
    (thread, { stack, amount }) => (amountsOf(thread, stack)[3] += amount),
  );
  eachAmount(model, "gpu", (thread, { stack, amount }) => (amountsOf(thread, stack)[4] += amount));
  return sums;
}

/** Waiting is mostly that of parked threads, so it only breaks ties. @param {number[]} amounts */
const weigh = ([python, native, waiting]) => python + native + waiting / (view.task ? 1 : 1000);

/** One for each version of each file, the user's own first. @param {import("./model.js").Model} model */
function collectSheets(model) {
  /** @type {Map<string, Sheet>} */
  const sheets = new Map();
  for (const [process, stacks] of sumByProcess(model)) {
    for (const [stack, amounts] of stacks) {
      const seen = new Set();
      for (const { file, line, name, isLibrary } of model
        .framesOf(stack)
        .filter((frame) => frame.line > 0)) {
        const source = model.sourceOf(file, process);
        const sheet = entryOf(sheets, `${source?.id} ${file}`, () => ({
          path: file,
          source,
          where: process.id,
          isLibrary,
          weight: 0,
          lines: new Map(),
        }));
        const entry = entryOf(sheet.lines, line, () => ({
          amounts: amounts.map(() => 0),
          functions: new Set(),
        }));
        if (!seen.has(sheet)) sheet.weight += weigh(amounts);
        if (!seen.has(entry))
          amounts.forEach((amount, column) => (entry.amounts[column] += amount));
        entry.functions.add(name);
        seen.add(sheet).add(entry);
      }
    }
  }
  return [...sheets.values()].sort((a, b) => +a.isLibrary - +b.isLibrary || b.weight - a.weight);
}

/** `view.line` is a number, or names a function. @param {Sheet} sheet */
function makeListing({ source, lines }) {
  const ranked = [...lines].sort(([, a], [, b]) => weigh(b.amounts) - weigh(a.amounts));
  const [chosen] =
    ranked.find(([number, line]) => `${number}` === view.line || line.functions.has(view.line)) ??
    ranked[0];
  const texts = source?.text ? source.text.replace(/^\ufeff/, "").split(/\r\n|\r|\n/) : [];
  const numbers = [
    ...new Set([...texts.keys()].map((index) => index + 1).concat([...lines.keys()])),
  ]
    // Lines that were not sampled are empty, and one stands for each gap.
    .filter((number) => lines.has(number) || texts[number - 1] || texts[number - 2])
    .filter((number) => Math.abs(number - chosen) <= LINES_AROUND || lines.has(number))
    .sort((a, b) => a - b);
  const most = SOURCE_COLUMNS.map((_, column) =>
    ranked.reduce((top, [, line]) => Math.max(top, line.amounts[column]), 0),
  );
  most.fill(Math.max(...most.slice(0, 3)), 0, 3);
  const columns = SOURCE_COLUMNS.slice(0, most[4] ? 5 : 4);
  const rows = numbers.map((number) => {
    const line = lines.get(number);
    const cells = columns.map(({ colour, format }, column) => {
      const amount = line?.amounts[column];
      return amount
        ? make(
            "td",
            { style: `--colour:var(${colour});--share:${percent(amount, most[column])}` },
            format(amount),
          )
        : make("td");
    });
    return make(
      "tr",
      { class: number === chosen ? "chosen" : "" },
      ...cells,
      make("td", { class: "quiet" }, `${number}`),
      make(
        "td",
        { class: "code" },
        texts[number - 1] || (line ? `in ${[...line.functions].join(", ")}` : ""),
      ),
    );
  });
  const headings = [...columns.map(({ heading }) => heading), "Line", ""].map((heading) =>
    make("th", {}, heading),
  );
  return make(
    "table",
    { class: "source" },
    make("thead", {}, make("tr", {}, ...headings)),
    make("tbody", {}, ...rows),
  );
}

/** @param {import("./model.js").Model} model */
export function drawSource(model) {
  const sheets = collectSheets(model);
  if (!sheets.length)
    return { tools: [], body: make("p", { class: "empty" }, "No Python ran here.") };
  /** @param {Sheet} sheet */
  const nameOf = (sheet) =>
    sheets.some((other) => other !== sheet && other.path === sheet.path)
      ? ` (as in ${sheet.where})`
      : "";
  const sheet =
    sheets.find((each) => each.path + nameOf(each) === view.file) ??
    sheets.find((each) => each.path === view.file) ??
    sheets[0];
  const options = sheets.map((each) =>
    make(
      "option",
      { value: each.path + nameOf(each), ...(each === sheet && { selected: "" }) },
      shortPath(each.path) + nameOf(each),
    ),
  );
  const chooser = make("select", { "aria-label": "File", "data-id": "file" }, ...options);
  chooser.onchange = () => change({ file: chooser.value, line: "" });
  const { source } = sheet;
  const warning = !source?.text
    ? "This page does not have the file's text."
    : source.hasChanged
      ? "This file changed after its process started, so its lines may not be those that ran."
      : "";
  const place = make(
    "span",
    { id: "path", class: "quiet", style: "border:0" },
    sheet.path,
    !!source?.commit && ` at commit ${source.commit.slice(0, 12)}`,
  );
  const tools = [
    ...(warning
      ? [make("span", { class: "notice", style: "border-color:var(--gil-wait)" }, warning)]
      : []),
    place,
    chooser,
  ];
  return { tools, body: makeListing(sheet) };
}
