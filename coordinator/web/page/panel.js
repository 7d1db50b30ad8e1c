// The tabs of details.
import { hasTwoRuns } from "./answers.js";
import { drawComparison } from "./compare.js";
import { find, makeButton, patch } from "./dom.js";
import { drawFlame } from "./flame.js";
import { drawFunctions } from "./functions.js";
import { drawMemory } from "./memory.js";
import { drawSource } from "./source.js";
import { drawTasks } from "./tasks.js";
import { drawTraining } from "./training.js";
import { change, view } from "./view.js";
/** @import {Child} from "./dom.js" */
/** @import {Model} from "./model.js" */

/** Its key is its place here, from 1. @type {{id: string, label: string, draw: () => {tools: Child[], body: Child[]}}[]} */
export const TABS = [
  { id: "flame", label: "Flame graph", draw: drawFlame },
  { id: "tasks", label: "Tasks", draw: drawTasks },
  { id: "source", label: "Source", draw: drawSource },
  { id: "functions", label: "Functions", draw: drawFunctions },
  { id: "memory", label: "Memory", draw: drawMemory },
  { id: "compare", label: "Compare", draw: drawComparison },
  { id: "training", label: "Training", draw: drawTraining },
];

let lastPlace = "";

/** @param {Model | undefined} catalog */
export const opensOnComparison = (catalog) => hasTwoRuns || !!catalog?.data.comparison;

/** @param {Model | undefined} catalog */
export function drawPanel(catalog) {
  const chosen = view.tab || (opensOnComparison(catalog) ? "compare" : "flame");
  const tab = TABS.find(({ id }) => id === chosen) ?? TABS[0];
  const mayTrain = catalog?.data.hasPhases || catalog?.data.training;
  const tabs = TABS.filter(({ id }) => id !== "training" || mayTrain || id === tab.id).map(
    ({ id, label }) =>
      makeButton(
        { role: "tab", "aria-selected": `${id === tab.id}` },
        () => change({ tab: id }),
        label,
      ),
  );
  const { tools, body } = tab.draw();
  const panel = find("#panel");
  if (panel.dataset.tab !== tab.id) panel.replaceChildren();
  panel.dataset.tab = tab.id;
  patch(find("#tabs"), tabs);
  patch(find("#tools"), tools);
  patch(panel, body);

  const line = tab.id === "source" ? find("#panel .chosen") : undefined;
  const place = [tab.id, line && [view.file, view.line]].join();
  if (place !== lastPlace)
    panel.scrollTo(0, line ? line.offsetTop - Math.min(panel.clientHeight / 3, 160) : 0);
  lastPlace = place;
}
