// The source that ran, with what each line, and all that it called, took.
import { askSums } from "./cells.js";
import { entryOf, make, makeRemark, makeSelect, mostOf } from "./dom.js";
import { formatKib, formatSeconds, percent, shortPath } from "./format.js";
import { NATIVE, PYTHON } from "./model.js";
import { change, view, viewFilter } from "./view.js";
/** @import {Cell, Source} from "./model.js" */
/** @import {Sums} from "./cells.js" */

/** The amounts are those of SOURCE_COLUMNS. @typedef {{amounts: number[], functions: Set<string>}} Line */
/** One version of a file. @typedef {{source: Source | undefined, where: string, lines: Map<number, Line>}} Sheet */

const LINES_AROUND = 1500;
const VERSION_MARK = " (as in ";
const SOURCE_COLUMNS = [
  { heading: "Time", kind: "narrow", colour: "--python", format: formatSeconds },
  { heading: "Python", kind: "wide", colour: "--python", format: formatSeconds },
  { heading: "Native", kind: "wide", colour: "--native", format: formatSeconds },
  { heading: "Waiting", kind: "wide", colour: "--gil-wait", format: formatSeconds },
  { heading: "Growth", kind: "wide", colour: "--io", format: formatKib },
  { heading: "GPU (estimate)", kind: "wide", colour: "--native", format: formatSeconds },
];

/** @param {Cell} cell */
const amountsOf = ({ state, seconds, growth, gpu }) => [
  seconds,
  ...[state === PYTHON, state === NATIVE, state > NATIVE].map((isIt) => +isIt * seconds),
  growth,
  gpu,
];

/** Waiting is mostly that of parked threads, so it only breaks ties. @param {number[]} amounts */
const weigh = ([, python, native, waiting]) => python + native + waiting / (view.task ? 1 : 1000);

/** The user's own first. @param {Sums} sums */
function listFiles({ model, cells }) {
  /** @type {Map<string, {isLibrary: boolean, weight: number, last: Cell | undefined}>} */
  const files = new Map();
  for (const cell of cells) {
    for (const { file, line, isLibrary } of model.framesOf(cell.stack)) {
      const entry =
        line > 0 &&
        entryOf(files, file, () => ({
          isLibrary,
          weight: 0,
          last: /** @type {Cell | undefined} */ (undefined),
        }));
      if (entry && entry.last !== cell)
        Object.assign(entry, { weight: entry.weight + weigh(amountsOf(cell)), last: cell });
    }
  }
  return [...files]
    .sort(([, a], [, b]) => +a.isLibrary - +b.isLibrary || b.weight - a.weight)
    .map(([path]) => path);
}

/** @type {(sums: Sums, path: string) => Sheet[]} */
export function collectSheets({ model, cells }, path) {
  /** @type {Map<string | undefined, Sheet>} */
  const sheets = new Map();
  for (const cell of cells) {
    const seen = new Set();
    for (const { file, line, name } of model.framesOf(cell.stack)) {
      if (file !== path || line <= 0) continue;
      const source = model.sourceOf(path, cell.process);
      const { lines } = entryOf(sheets, source?.id, () => ({
        source,
        where: cell.process?.id ?? "",
        lines: new Map(),
      }));
      const entry = entryOf(lines, line, () => ({
        amounts: SOURCE_COLUMNS.map(() => 0),
        functions: new Set(),
      }));
      if (!seen.has(line))
        amountsOf(cell).forEach((amount, column) => (entry.amounts[column] += amount));
      entry.functions.add(name);
      seen.add(line);
    }
  }
  return [...sheets.values()];
}

/** By its number, or the name of its function; or else the heaviest. @type {(sheet: Sheet, wanted: string) => number} */
export function findLine({ lines }, wanted) {
  const ranked = [...lines].sort(([, a], [, b]) => weigh(b.amounts) - weigh(a.amounts));
  return Number(wanted) || (ranked.find(([, line]) => line.functions.has(wanted)) ?? ranked[0])[0];
}

/** @type {(sheet: Sheet, chosen: number, first: number, last: number) => HTMLElement} */
export function makeListing({ source, lines }, chosen, first, last) {
  const texts = ["", ...(source?.text.replace(/^\ufeff/, "").split(/\r\n|\r|\n/) ?? [])];
  const numbers = [...new Set([...texts.keys(), ...lines.keys(), chosen])]
    // Lines that were not sampled are empty, and one stands for each gap.
    .filter(
      (number) => lines.has(number) || texts[number] || texts[number - 1] || number === chosen,
    )
    .filter((number) => number >= first && number <= last)
    .sort((a, b) => a - b);
  const most = SOURCE_COLUMNS.map((_, column) =>
    mostOf(numbers, (number) => lines.get(number)?.amounts[column] ?? 0),
  );
  most.fill(most[0], 0, 4);
  const columns = SOURCE_COLUMNS.slice(0, most[5] ? 6 : 5);
  const rows = numbers.map((number) => {
    const line = lines.get(number);
    const cells = columns.map(({ kind, colour, format }, column) => {
      const amount = line?.amounts[column] ?? 0;
      const style =
        amount > 0 && `--colour:var(${colour});--share:${percent(amount, most[column])}`;
      return make("td", { class: kind, style }, format(amount));
    });
    const code = texts[number] || (line ? `in ${[...line.functions].join(", ")}` : "");
    return make(
      "tr",
      { class: number === chosen && "chosen" },
      ...cells,
      make("td", { class: "quiet" }, `${number}`),
      make("td", { class: "code" }, code),
    );
  });
  const headings = columns.map(({ heading, kind }) => make("th", { class: kind }, heading));
  return make(
    "table",
    { class: "source" },
    make("thead", {}, make("tr", {}, ...headings, make("th", {}, "Line"), make("th"))),
    make("tbody", {}, ...rows),
  );
}

/** @param {Source | undefined} source */
const warnOf = (source) =>
  !source?.text
    ? "This page does not have the file's text."
    : source.hasChanged &&
      "This file changed after its process started, so its lines may not be those that ran.";

export function drawSource() {
  const all = askSums("sums", viewFilter());
  const files = all ? listFiles(all) : [];
  const path =
    files.find((file) => file === view.file || view.file.startsWith(file + VERSION_MARK)) ??
    files[0];
  if (!path) return { tools: [], body: [!!all && makeRemark("No Python ran here.")] };
  const sums = askSums(`source ${path}`, viewFilter(), path);
  const sheets = sums ? collectSheets(sums, path) : [];
  const versions = sheets.length > 1 ? sheets.map(({ where }) => `${VERSION_MARK}${where})`) : [""];
  const version = Math.max(versions.indexOf(view.file.slice(path.length)), 0);
  const options = files.flatMap((file) =>
    (file === path ? versions : [""]).map((each) => [file + each, shortPath(file) + each]),
  );
  const chooser = makeSelect("File", options, path + versions[version], (file) =>
    change({ file, line: "" }),
  );
  const sheet = sheets[version];
  if (!sheet) return { tools: [chooser], body: [] };
  const chosen = findLine(sheet, view.file.startsWith(path) ? view.line : "");
  const [warning, commit] = [warnOf(sheet.source), sheet.source?.commit];
  const tools = [
    warning && make("span", { class: "warning" }, warning),
    make(
      "span",
      { id: "path", class: "quiet" },
      path,
      !!commit && ` at commit ${commit.slice(0, 12)}`,
    ),
    chooser,
  ];
  return {
    tools,
    body: [makeListing(sheet, chosen, chosen - LINES_AROUND, chosen + LINES_AROUND)],
  };
}
