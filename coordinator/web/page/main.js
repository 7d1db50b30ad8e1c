// Gets the data, from the page itself or from its server, and redraws as the view changes.
import { find, formatSeconds, makeButton } from "./dom.js";
import { drawFindings } from "./findings.js";
import { drawFlame } from "./flame.js";
import { loadModel } from "./model.js";
import { drawOverview } from "./overview.js";
import { drawSource } from "./source.js";
import { drawTasks } from "./tasks.js";
import { Timeline } from "./timeline.js";
import { NO_FILTER, change, rangeOf, view, watchView } from "./view.js";

const TABS = [
  { id: "flame", label: "Flame graph", draw: drawFlame },
  { id: "tasks", label: "Tasks", draw: drawTasks },
  { id: "source", label: "Source", draw: drawSource },
];
const LIVE_INTERVAL_MS = 1500;
const SETTLE_MS = 250;
const embedded = find("#data").textContent;

/** @type {import("./model.js").Model | undefined} */
let whole;
/** The selection, read again from the server. @type {{query: string, model: import("./model.js").Model} | undefined} */
let detail;
/** @type {Timeline | undefined} */
let timeline;
let ticket = Math.floor(Math.random() * 2 ** 20) * 2 ** 32; // see viewer.c
let [refineTimer, drawRequest, trouble, lastPlace] = [0, 0, "", ""];

/** Empty if the whole will do. */
function detailQuery() {
  if (embedded || !whole) return "";
  const { from, to } = rangeOf(whole.summary.seconds);
  const name = view.node || view.process.replace(/:\d+$/, "");
  const node = whole.summary.nodes.findIndex((each) => each.name === name);
  const range = view.to ? `&from=${Math.floor(from * 1e6)}&to=${Math.ceil(to * 1e6)}` : "";
  return range + (node >= 0 && whole.step ? `&node=${node}` : "");
}

/** @param {import("./model.js").Model} model */
function drawHeader({ summary, step, isPartial }) {
  const { from, to } = rangeOf(summary.seconds);
  /** @type {[string, Partial<import("./view.js").View>][]} */
  const chips = [
    [view.to && `${from.toFixed(3)} to ${to.toFixed(3)} s`, { from: "", to: "" }],
    [view.node && `node ${view.node}`, { node: "" }],
    [view.process && `process ${view.process}`, { process: "" }],
    [view.task && `task ${view.key || view.task}`, { task: "", key: "" }],
  ];
  find("#chips").replaceChildren(
    ...chips
      .filter(([label]) => label)
      .map(([label, undo]) =>
        makeButton({ title: "Remove this filter" }, () => change(undo), `✕ ${label}`),
      ),
  );
  find("#run").textContent =
    document.title = `${summary.host} · ${summary.started.replace("T", " ").replace("Z", " UTC")} · ${+summary.rate.toFixed(1)} Hz`;
  const thinned = step
    ? `Thinned to a sample every ${formatSeconds(step)}; ${embedded ? "profctl view has" : "zoom in for"} every one.`
    : "";
  const isReading = isPartial || (detailQuery() && detailQuery() !== detail?.query);
  find("#status").textContent =
    trouble ||
    [!embedded && summary.state !== "finished" && "● Live.", isReading ? "Reading more…" : thinned]
      .filter(Boolean)
      .join(" ");
}

/** @param {import("./model.js").Model} model */
function drawPanel(model) {
  const tab = TABS.find(({ id }) => id === view.tab) ?? TABS[0];
  const { tools, body } = tab.draw(model);
  const panel = find("#panel");
  const { scrollTop } = panel;
  find("#tabs").replaceChildren(
    ...TABS.map(({ id, label }) =>
      makeButton(
        { role: "tab", "aria-selected": `${id === tab.id}` },
        () => change({ tab: id }),
        label,
      ),
    ),
  );
  // Replacing the field that is being typed in would move its cursor.
  const typed =
    document.activeElement instanceof HTMLInputElement ? document.activeElement : undefined;
  for (const tool of [...find("#tools").children]) if (tool !== typed) tool.remove();
  find("#tools").prepend(...tools.filter((tool) => !(typed && tool instanceof HTMLInputElement)));
  panel.replaceChildren(body);
  const place = [view.tab, view.file, view.line].join();
  const chosen = find("#panel .chosen");
  panel.scrollTop =
    place === lastPlace
      ? scrollTop
      : chosen
        ? chosen.offsetTop - Math.min(panel.clientHeight / 3, 110)
        : 0;
  lastPlace = place;
}

/** @param {Element | null} element */
const identify = (element) => element?.getAttribute("data-id") ?? element?.textContent;

function draw() {
  drawRequest = 0;
  document.documentElement.classList.toggle(
    "dark",
    view.theme ? view.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches,
  );
  const model = detail && detail.query === detailQuery() ? detail.model : whole;
  if (!model) return;
  const focused = document.activeElement;
  find("main").hidden = false;
  find("#tip").hidden = true;
  drawHeader(model);
  drawFindings((whole ?? model).summary);
  drawOverview(model);
  (timeline ??= new Timeline(model)).show(model);
  drawPanel(model);
  if (!focused?.isConnected)
    /** @type {HTMLElement[]} */ ([...document.querySelectorAll("button, select")])
      .find((each) => identify(each) === identify(focused))
      ?.focus({ preventScroll: true });
}

/** @param {string} query */
async function ask(query) {
  const response = await fetch(`data?&ticket=${++ticket}${query}`);
  if (!response.ok) throw new Error(await response.text());
  trouble = "";
  return loadModel(await response.blob());
}

/** @param {unknown} error */
function complain(error) {
  find("#status").textContent =
    trouble = `Cannot read the run: ${error instanceof Error ? error.message : error}`;
}

async function refine() {
  const query = detailQuery();
  const model = query && query !== detail?.query && (await ask(query));
  if (model && !model.isPartial) {
    detail = { query, model };
    draw();
  }
}

/** The server gives up an answer once the page has asked for another, so the whole may take several tries. */
async function follow() {
  for (let query = "&preview=1"; ; query = "") {
    const start = performance.now();
    const model = await ask(query);
    if (!model.isPartial || !whole) whole = model;
    draw();
    await refine();
    const isComplete = !model.isPartial && !(query && model.step);
    if (isComplete && model.summary.state === "finished") return;
    if (isComplete)
      await new Promise((resume) =>
        setTimeout(resume, Math.max(LIVE_INTERVAL_MS, 3 * (performance.now() - start))),
      );
  }
}

/** @param {KeyboardEvent} event */
function obeyKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target instanceof HTMLSelectElement)
    return;
  if (event.target instanceof HTMLInputElement)
    return void (event.key === "Escape" && event.target.blur());
  /** @type {Map<string, () => void>} */
  const keys = new Map([
    ["+", () => timeline?.move(0.5, 0)],
    ["=", () => timeline?.move(0.5, 0)],
    ["-", () => timeline?.move(2, 0)],
    ["ArrowLeft", () => timeline?.move(1, -0.2)],
    ["ArrowRight", () => timeline?.move(1, 0.2)],
    ["Escape", () => change(NO_FILTER)],
    ["/", () => (change({ tab: "flame" }), draw(), find("input").focus())],
    ...TABS.map(
      ({ id }, index) =>
        /** @type {[string, () => void]} */ ([`${index + 1}`, () => change({ tab: id })]),
    ),
  ]);
  if (!keys.has(event.key)) return;
  event.preventDefault();
  keys.get(event.key)?.();
}

watchView(() => {
  drawRequest ||= setTimeout(draw);
  clearTimeout(refineTimer);
  refineTimer = setTimeout(() => refine().catch(complain), SETTLE_MS);
});
addEventListener("keydown", obeyKey);
find("#theme").onclick = () =>
  change({ theme: document.documentElement.classList.contains("dark") ? "light" : "dark" }, true);
draw();
try {
  if (embedded)
    whole = await loadModel(
      new Blob([Uint8Array.from(atob(embedded), (character) => character.charCodeAt(0))]),
    );
  else await follow();
  draw();
} catch (error) {
  complain(error);
}
