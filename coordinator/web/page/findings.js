// What is wrong with the run. Each finding has its picture, and leads to its time and its line.
import { ask, isServed, source } from "./answers.js";
import { find, make, makeButton, makeLink, patch } from "./dom.js";
import { makePicture } from "./pictures.js";
import { NO_FILTER, flip, view, viewFilter, visit } from "./view.js";
/** @import {Finding} from "./model.js" */
/** @import {Filter} from "./view.js" */

const FINDINGS_SHOWN = 3;

/** @param {Finding} finding */
function showFinding({ kind, link = "", file, line }) {
  const tab = line ? "source" : kind === "memory" ? "memory" : "flame";
  const place = Object.fromEntries(new URLSearchParams(link.slice(1)));
  const changes = {
    ...NO_FILTER,
    ...(source.run?.continuous && { from: view.from, to: view.to }),
    job: view.job,
    focus: "",
    ...place,
    tab,
    file: file ?? "",
    line: `${line ?? ""}`,
    scope: "",
  };
  visit(changes, tab === "flame" ? "#timeline" : "#details");
}

/** @type {(finding: Finding, index: number, scope: Filter) => HTMLElement} */
function makeFinding(finding, index, scope) {
  const { kind, severity, message, detail, advice, link, line } = finding;
  const show =
    !!(link || line) && makeButton({ class: "link show" }, () => showFinding(finding), "Show");
  const words = make(
    "div",
    {},
    make("p", { class: "headline" }, make("b", {}, kind), message),
    !!detail && make("p", { class: "quiet" }, detail),
    make("p", {}, advice && `${advice} `, show),
  );
  const picture = makePicture(finding, scope);
  return make(
    "article",
    { class: `notice ${kind} ${severity}`, "data-id": `${index}` },
    words,
    picture && make("div", { class: "picture" }, picture),
  );
}

/** A served page has those of the chosen job, and on request those of the whole selection. @returns {Filter} */
function chooseScope() {
  const { job, from, to, scope } = view;
  if (!isServed) return {};
  if (scope) return viewFilter();
  return job ? { job } : source.run?.continuous ? { from, to } : {};
}

/** @param {Filter} scope */
function makeScopeNote(scope) {
  const isNarrower = Object.keys(viewFilter("job")).some((name) => !(name in scope));
  const whole = view.job
    ? "These findings are of the whole job. "
    : `These findings are of the whole ${scope.from ? "cluster" : "run"}. `;
  if (!isNarrower && !view.scope) return false;
  return make(
    "p",
    { id: "scope", class: "quiet" },
    view.scope && isServed ? "These findings are of the selection. " : whole,
    isServed &&
      makeLink(
        () => flip("scope"),
        view.scope ? "Show those of the whole" : "Find those of the selection",
      ),
  );
}

export function drawFindings() {
  const scope = chooseScope();
  const all = ask("findings", "findings", scope)?.data.findings;
  const findings = (all ?? []).filter(({ job }) => !job || !view.job || job === view.job);
  const problems = findings.filter(({ severity }) => severity === "problem").length;
  const count = problems ? Math.min(problems, FINDINGS_SHOWN) : 1;
  const isOpen = find("#findings > details")?.hasAttribute("open");
  const notices = findings
    .slice(0, isOpen ? Infinity : count)
    .map((finding, index) => makeFinding(finding, index, scope));
  const more = make(
    "details",
    { ontoggle: () => dispatchEvent(new Event("resize")) },
    make(
      "summary",
      {},
      `${findings.length - count} more: ${[...new Set(findings.slice(count).map(({ kind }) => kind))].join(", ")}`,
    ),
    ...notices.splice(count),
  );
  patch(find("#findings"), [
    makeScopeNote(scope),
    !all && make("p", { class: "notice note" }, "Looking for causes…"),
    all && !problems && make("h2", { id: "healthy" }, "No problem was found."),
    ...notices,
    findings.length > count && more,
  ]);
}
