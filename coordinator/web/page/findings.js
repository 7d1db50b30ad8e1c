// What is wrong with the run. Each finding leads to its place on the timeline, and to its line.
import { find, make, makeButton } from "./dom.js";
import { NO_FILTER, change } from "./view.js";

const FINDINGS_SHOWN = 3;

/** @param {import("./model.js").Finding} finding */
function showFinding(finding) {
  const source = finding.line && { tab: "source", file: finding.file, line: `${finding.line}` };
  change({
    ...NO_FILTER,
    ...Object.fromEntries(new URLSearchParams(finding.link?.slice(1))),
    ...source,
  });
}

/** @type {(finding: import("./model.js").Finding, index: number) => HTMLElement} */
const makeFinding = (finding, index) =>
  make(
    "p",
    { class: `notice ${finding.kind} ${finding.severity}` },
    make("b", {}, finding.kind),
    finding.message,
    Boolean(finding.link) &&
      makeButton(
        { class: "link", "data-id": `finding ${index}` },
        () => showFinding(finding),
        "Show",
      ),
    ...[finding.detail ?? "", finding.advice ?? ""].map(
      (text) => Boolean(text) && make("small", {}, text),
    ),
  );

/** @param {import("./model.js").Summary} summary */
export function drawFindings({ findings }) {
  const notices = findings.map(makeFinding);
  const rest = notices.splice(FINDINGS_SHOWN);
  const wasOpen = document.querySelector("#findings details[open]");
  if (rest.length)
    notices.push(
      make(
        "details",
        { class: "notice coverage", ...(wasOpen && { open: "" }) },
        make("summary", {}, `${rest.length} more`),
        ...rest,
      ),
    );
  find("#findings").replaceChildren(...notices);
}
