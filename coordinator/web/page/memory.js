// Memory over time, what it consists of, and what holds it.
import { ask } from "./answers.js";
import { isLeftToThePage } from "./cells.js";
import { formatTime, makeBars, makeColumns, makeLegend, onePart, sideBySide } from "./charts.js";
import { make, makeBlock, makeRemark, makeSelect, mostOf } from "./dom.js";
import { formatBytes, formatCount, formatKib, formatSeconds, shorten, signed } from "./format.js";
import { makeTable, numberField } from "./table.js";
import { change, selectsProcess, view, viewFilter } from "./view.js";
/** @import {Heap, Holder, Model, Series, TypeRow} from "./model.js" */

const MEMORY_COLUMNS = 200;
/** Each item's key, name and colour. */
const ACCOUNT = [
  ["objects", "Python objects", "--python"],
  ["buffers", "Their buffers, such as arrays", "--native"],
  ["native", "C code's own", "--gil-wait"],
  ["free", "Freed, but kept by the allocator", "--io"],
  ["unexplained", "Unexplained", "--death"],
  ["files", "Files, such as libraries", "--blocked"],
  ["shared", "Shared memory", "--checkpoint"],
];

/** @param {Series} series */
const peakOf = ({ values }) => mostOf(values, (value) => value ?? 0);

/** The largest first. @param {Model} model */
export const listMemory = (model) =>
  model.series
    .filter(({ name, process }) => name === "memory" && process)
    .sort((a, b) => peakOf(b) - peakOf(a));

/** A limit far above it would flatten it, and is only named. @type {(model: Model, series: Series) => HTMLElement} */
export function makeMemoryChart(model, series) {
  const { values, limit, process } = series;
  const { seriesFrom = 0, seriesStep = 1 } = model.data;
  const together = Math.ceil(values.length / MEMORY_COLUMNS);
  /** @param {number} mib */
  const format = (mib) => formatKib(1024 * mib);
  /** @param {number} index */
  const timeOf = (index) =>
    formatTime(Math.min(seriesFrom + index * seriesStep, model.data.to), together * seriesStep);
  const columns = Array.from({ length: Math.ceil(values.length / together) }, (_, column) => {
    const mib = mostOf(
      values.slice(column * together, (column + 1) * together),
      (value) => value ?? 0,
    );
    return {
      parts: [{ amount: mib, colour: "--io" }],
      tip: `${format(mib) || "Not sampled"}\nat ${timeOf(column * together)}`,
    };
  });
  const isNear = limit < 4 * peakOf(series);
  const title = `Resident memory of ${process?.name}${isNear ? "" : `, whose limit is ${format(limit)}`}`;
  return makeColumns(columns, {
    title,
    format,
    start: timeOf(0),
    end: timeOf(values.length),
    limit: isNear ? limit : 0,
  });
}

/** @param {Heap} heap */
function makeAccount({ account, change: since }) {
  const bars = ACCOUNT.map(([key, label, colour]) => ({
    label,
    note: signed(since?.account[key] ?? 0, formatBytes),
    text: formatBytes(account[key]) || "0",
    parts: [{ amount: account[key], colour }],
  }));
  return makeBars(bars);
}

/** @param {Heap} heap */
function makeHistory({ history, at_seconds: chosen }) {
  const columns = history.map(({ account, resident_bytes: bytes, at_seconds: time }) => ({
    parts: ACCOUNT.map(([key, , colour]) => ({ amount: account[key], colour })),
    tip: [
      `${formatBytes(bytes)} at ${formatTime(time, 0.1)}`,
      ...ACCOUNT.map(([key, name]) => `${name}: ${formatBytes(account[key]) || 0}`),
    ].join("\n"),
    isMarked: time === chosen,
  }));
  const [start, end] = [history[0], history[history.length - 1]].map((each) =>
    formatTime(each.at_seconds, 0.1),
  );
  const legend = makeLegend(ACCOUNT.map(([key, , colour]) => [key, colour]));
  return make(
    "div",
    {},
    makeColumns(columns, { title: "Each census", format: formatBytes, start, end }),
    legend,
  );
}

/** @param {Holder[]} holders */
export const makeHolderBars = (holders) =>
  makeBars(
    holders.slice(0, 3).map(({ path, bytes }) => ({
      label: shorten(path),
      tip: path,
      text: formatBytes(bytes),
      parts: onePart(bytes),
    })),
  );

/** @type {(heap: Heap) => HTMLElement} */
function makeContents({ holders, types, change: since }) {
  /** @type {import("./table.js").Field<Holder | TypeRow>[]} */
  const amounts = [
    numberField("Bytes", (row) => row.bytes, formatBytes),
    ...(since
      ? [
          numberField(
            "Change",
            (/** @type {Holder | TypeRow} */ row) => row.bytes_change ?? 0,
            (bytes) => signed(bytes, formatBytes),
          ),
        ]
      : []),
    numberField("Objects", (row) => row.count, formatCount),
  ];
  /** @param {Holder} holder */
  const showPath = ({ path, types: held }) =>
    make(
      "span",
      {
        "data-tip": [path, ...held.map(({ name, bytes }) => `${name}: ${formatBytes(bytes)}`)].join(
          "\n",
        ),
      },
      shorten(path, 48),
    );
  return sideBySide(
    makeBlock(
      "Holders",
      makeTable(
        holders,
        [{ heading: "Path", value: (row) => row.path, show: showPath }, ...amounts],
        "Bytes",
      ),
    ),
    makeBlock(
      "Types",
      makeTable(
        types,
        [
          {
            heading: "Type",
            value: (row) => row.name,
            show: ({ name }) => make("span", { "data-tip": name }, shorten(name, 40)),
          },
          ...amounts,
        ],
        "Bytes",
      ),
    ),
  );
}

/** @param {Heap} heap */
function makeCensus(heap) {
  const since =
    heap.change && `; changes are over the ${formatSeconds(heap.change.seconds)} since the first`;
  const title = `${formatBytes(heap.resident_bytes)} at its largest census, ${formatTime(heap.at_seconds, 0.1)}${since ?? ""}`;
  return [
    sideBySide(
      makeBlock(title, makeAccount(heap)),
      heap.history.length > 1 && makeBlock("Between censuses", makeHistory(heap)),
    ),
    heap.estimated && makeRemark("The heap was too large to read whole, so these are estimates."),
    makeContents(heap),
  ];
}

export function drawMemory() {
  const filter = viewFilter("task", "key");
  const model = ask("memory", "memory heaps", filter);
  if (!model) return { tools: [], body: [] };
  const heaps = new Map(
    model.data.heaps?.processes.map((heap) => [`${heap.node}:${heap.pid}`, heap]),
  );
  const all = listMemory(model)
    .filter(({ process }) => process && selectsProcess(process, filter))
    .map((series) => ({ series, id: series.process?.id ?? "" }))
    .sort((a, b) => +heaps.has(b.id) - +heaps.has(a.id));
  const chosen = all.find(({ id }) => id === view.heap) ?? all[0];
  if (!chosen) return { tools: [], body: [makeRemark("No process is in the selection.")] };
  const options = all.map(({ id, series }) => [id, `${series.node}: ${series.process?.name}`]);
  const heap = heaps.get(chosen.id);
  const body = [
    isLeftToThePage({ from: view.from, to: view.to }) &&
      makeRemark("This is the whole run; profctl view has the censuses of a selected time."),
    makeBlock("Over the run", makeMemoryChart(model, chosen.series)),
    ...(heap
      ? makeCensus(heap)
      : [
          makeRemark(
            "This process has no census. One is taken when memory grows, or by profctl heap.",
          ),
        ]),
  ];
  return { tools: [makeSelect("Process", options, chosen.id, (id) => change({ heap: id }))], body };
}
