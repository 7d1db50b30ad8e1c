// The keyboard.
import { find } from "./dom.js";
import { TABS } from "./panel.js";
import { change, leave, reveal, view } from "./view.js";
/** @import {Timeline} from "./timeline.js" */

/** @type {(event: KeyboardEvent, field: HTMLInputElement) => void} */
function obeyKeyInField(event, field) {
  if (event.key !== "Escape") return;
  if (field.type === "search") change({ search: "" }, true);
  else find("#picker").removeAttribute("open");
  find("#panel").focus({ preventScroll: true });
}

/** `draw` draws at once. @type {(event: KeyboardEvent, timeline: Timeline, draw: () => void) => void} */
export function obeyKey(event, timeline, draw) {
  const { target, key } = event;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (target instanceof HTMLInputElement) return obeyKeyInField(event, target);
  if (target instanceof HTMLSelectElement && key !== "Escape") return;
  /** @type {(tab: string, focused: string) => void} */
  const open = (tab, focused) => {
    reveal({ tab });
    draw();
    find(focused).focus({ preventScroll: true });
  };
  const scrolls = target instanceof Element && target.closest("#panel, .excerpt");
  /** @type {Record<string, (() => void) | false>} */
  const acts = {
    "+": () => timeline.move(0.5, 0),
    "=": () => timeline.move(0.5, 0),
    "-": () => timeline.move(2, 0),
    ArrowLeft: !scrolls && (() => timeline.move(1, -0.2)),
    ArrowRight: !scrolls && (() => timeline.move(1, 0.2)),
    Escape: leave,
    "/": () => open(find("#tools input") ? view.tab : "flame", "#tools input"),
    ...Object.fromEntries(TABS.map(({ id }, index) => [index + 1, () => open(id, "#panel")])),
  };
  const act = Object.hasOwn(acts, key) && acts[key];
  if (!act) return;
  event.preventDefault();
  act();
}
