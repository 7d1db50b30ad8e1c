// Draws the page whenever the view changes or an answer comes.
import { ask, collectQuestions, isServed, openSource, source } from "./answers.js";
import { find, paintCanvases } from "./dom.js";
import { drawFindings } from "./findings.js";
import { drawHeader, drawJobs, drawStatus } from "./header.js";
import { obeyKey } from "./keys.js";
import { drawOverview } from "./overview.js";
import { drawPanel, opensOnComparison } from "./panel.js";
import { Timeline } from "./timeline.js";
import { drawTip, watchTips } from "./tips.js";
import { change, scrolling, view, watchView } from "./view.js";

const USUAL_SECONDS = 3600; // of a service, when no time is chosen
const timeline = new Timeline();
let drawRequest = 0;

/** Until the answers have come, what is above it may still grow. */
function scrollAsWanted() {
  const { wanted } = scrolling;
  document.documentElement.style.scrollPaddingTop = `${find("header").offsetHeight + 8}px`;
  if (typeof wanted === "number") scrollTo(0, wanted);
  else if (wanted === "#details") find(wanted).scrollIntoView();
  else if (wanted) find(wanted)?.closest("section")?.scrollIntoView({ block: "nearest" });
  if (!source.isWaiting) scrolling.wanted = undefined;
}

function drawParts() {
  if (!source.run) return;
  const isService = isServed && source.run.continuous;
  if (isService && !Number(view.from))
    change(
      {
        from: `${Math.max(Math.floor((Number(view.to) || source.run.seconds) - USUAL_SECONDS), 1e-6)}`,
      },
      true,
    );
  const catalog = ask("catalog", "catalog", isService ? { from: view.from, to: view.to } : {});
  const run = view.run ? catalog?.run : source.run;
  if (!run) return;
  find("main").hidden = false;
  find("main").classList.toggle("comparing", opensOnComparison(catalog));
  drawHeader(run, catalog);
  drawJobs(run, catalog?.data.jobs ?? []);
  drawFindings();
  drawOverview(catalog);
  drawPanel(catalog);
  timeline.show(run, catalog);
}

function draw() {
  clearTimeout(drawRequest);
  drawRequest = 0;
  const isDark = view.theme
    ? view.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  document.documentElement.classList.toggle("dark", isDark);
  collectQuestions(drawParts);
  drawStatus(timeline.step);
  paintCanvases();
  scrollAsWanted();
  drawTip();
}

/** A live run's new figures wait while text is selected, since they would replace it. */
function requestDraw(isRefresh = false) {
  if (isRefresh && getSelection()?.type === "Range") return drawStatus(timeline.step);
  if (!isRefresh) document.body.ariaBusy = "true";
  drawRequest ||= setTimeout(draw);
}

watchView(() => requestDraw());
watchTips();
addEventListener("keydown", (event) => obeyKey(event, timeline, draw));
addEventListener("resize", () => requestDraw());
addEventListener("pointerup", () => requestDraw(true));
find("#theme").onclick = () =>
  change({ theme: document.documentElement.classList.contains("dark") ? "light" : "dark" }, true);
draw();
openSource(requestDraw).catch(
  (error) => (find("#status").textContent = `Cannot read the run: ${error.message}`),
);
