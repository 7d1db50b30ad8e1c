// The flame graph, with its root at the top.
import { entryOf, hashOf, make, makeButton, makeToggle, percent, showTip } from "./dom.js";
import { METRICS, sumByStack } from "./filter.js";
import { change, flip, view } from "./view.js";

/** @typedef {{frame: import("./model.js").Frame, amount: number, children: Map<string, Box>}} Box */

const BOX_HEIGHT = 20;
const MIN_BOX_SHARE = 0.002;

/** From the root, or inverted. @param {import("./model.js").Frame[]} frames leaf first */
function arrange(frames) {
  const hidesCallers = !view.callers && frames.some((frame) => !frame.isLibrary);
  let outermost = frames.length;
  while (hidesCallers && frames[outermost - 1].isLibrary) outermost--;
  return view.inverted ? frames.slice(0, outermost) : frames.slice(0, outermost).reverse();
}

/** @param {import("./model.js").Frame} frame */
const matches = (frame) =>
  `${frame.name} ${frame.file}`.toLowerCase().includes(view.search.trim().toLowerCase());

/** @type {(model: import("./model.js").Model, metric: string) => {root: Box, matched: number}} */
function growTree(model, metric) {
  /** @type {Box} */
  const root = {
    frame: { name: "all", file: "", line: 0, isLibrary: true, id: "" },
    amount: 0,
    children: new Map(),
  };
  let matched = 0;
  for (const [stack, amount] of sumByStack(model, metric)) {
    const frames = arrange(model.framesOf(stack));
    let box = root;
    root.amount += amount;
    matched += view.search && frames.some(matches) ? amount : 0;
    for (const frame of frames) {
      box = entryOf(box.children, frame.id, () => ({ frame, amount: 0, children: new Map() }));
      box.amount += amount;
    }
  }
  return { root, matched };
}

/** Ids differ between two readings of a run, and names do not. @param {Box} box */
const markOf = (box) => hashOf(box.frame.name + box.frame.file).toString(36);

/** @type {(root: Box, format: (amount: number) => string) => HTMLElement} */
function layOut(root, format) {
  const graph = make("div", { class: view.search.trim() ? "flame searched" : "flame" });
  const focus = view.focus.split(".").filter(Boolean);
  const pending = [{ box: root, left: 0, width: 1, path: /** @type {string[]} */ ([]) }];
  let depth = 0;
  for (let next; (next = pending.pop());) {
    const { box, left, width, path } = next;
    const { frame } = box;
    const tip = `${frame.name}\n${format(box.amount)}, ${((100 * box.amount) / root.amount).toFixed(1)}%\n${frame.file}`;
    const hue = frame.line < 0 ? 160 : 22 + (hashOf(frame.file) % 26);
    const button = makeButton(
      {
        class: `${frame.isLibrary && frame.line >= 0 ? "library" : ""} ${view.search && matches(frame) ? "match" : ""}`,
        style: `left:${percent(left, 1)};width:${percent(width, 1)};top:${path.length * BOX_HEIGHT}px;--hue:${hue}`,
        "aria-label": tip,
        "data-id": path.join("."),
      },
      () =>
        change({
          focus: path.join("."),
          ...(frame.line > 0 && { file: frame.file, line: frame.name }),
        }),
      width > 0.015 && frame.name,
    );
    button.onmousemove = (event) => showTip(event, tip);
    button.onmouseleave = (event) => showTip(event, "");
    graph.append(button);
    depth = Math.max(depth, path.length + 1);

    const children = [...box.children.values()].sort((a, b) => a.amount - b.amount);
    const focused = children.find((child) => markOf(child) === focus[path.length]);
    let right =
      left + (width * children.reduce((sum, child) => sum + child.amount, 0)) / box.amount;
    for (const child of focused ? [focused] : children) {
      const share = focused ? 1 : (width * child.amount) / box.amount;
      right -= share;
      if (share >= MIN_BOX_SHARE)
        pending.push({
          box: child,
          left: focused ? 0 : right,
          width: share,
          path: [...path, markOf(child)],
        });
    }
  }
  graph.style.height = `${depth * BOX_HEIGHT}px`;
  return graph;
}

/** @param {import("./model.js").Model} model */
export function drawFlame(model) {
  const usual = view.task || !model.threads.some((thread) => thread.running) ? "wall" : "cpu";
  const metric = METRICS.has(view.metric) ? view.metric : usual;
  const format = METRICS.get(metric)?.format ?? String;
  const { root, matched } = growTree(model, metric);
  const search = make("input", {
    type: "search",
    placeholder: "Search (/)",
    "aria-label": "Search",
    "data-id": "search",
    value: view.search,
  });
  search.oninput = () => change({ search: search.value }, true);
  const hasGpu = model.threads.some((thread) => thread.gpu.length);
  const tools = [
    ...[...METRICS]
      .filter(([name]) => hasGpu || name !== "gpu")
      .map(([name, { label }]) =>
        makeToggle(label, name === metric, () => change({ metric: name, focus: "" })),
      ),
    makeToggle("Inverted", !!view.inverted, () =>
      change({ inverted: view.inverted ? "" : "1", focus: "" }),
    ),
    makeToggle("Framework callers", !!view.callers, () => flip("callers")),
    search,
  ];
  const found = view.search ? `, of which ${format(matched) || "nothing"} matches` : "";
  const caption = make(
    "p",
    { id: "total", class: "quiet", style: "margin:8px 12px", "data-amount": `${root.amount}` },
    root.amount
      ? `${format(root.amount)} in all${found}. Click a box to zoom in; Source then opens at it.`
      : "There is none of this in the selection.",
  );
  return { tools, body: make("div", {}, caption, root.amount > 0 && layOut(root, format)) };
}
