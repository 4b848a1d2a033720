// How long the open steps of a live run have been open. An offline page is a still, and shows the time that it logged.
import { el, withAttributes } from "../common/dom.js";
import { isServed } from "../shell/source.js";

/** @typedef {import("./outline.js").Outline} Outline */

/** When a step that ticks began, in milliseconds since the epoch, and else null. @param {Outline} run @param {number} step */
export function openSince(run, step) {
  const start = run.steps.start[step];
  return isServed && run.open.has(step) && start !== null ? Math.round(run.data.start_ms + start) : null;
}

/** How long a step took, or has been open. @param {Outline} run @param {number} step */
export function tookOf(run, step) {
  const since = openSince(run, step);
  return since === null ? run.word("took", step) : withAttributes(el("span", elapsed(since)), { "data-since": since });
}

/** Keep those times up to date, with a timer only while a step is open and the page can be seen.
 * @param {HTMLElement} element @param {import("./state.js").RunState} state
 */
export function keepTicking(element, state) {
  /** @type {number | undefined} */
  let timer;
  const tick = () => {
    clearTimeout(timer);
    if (!isServed || state.closing.aborted || document.hidden || !state.run.open.size) return;
    for (const each of element.querySelectorAll("[data-since]")) {
      const text = elapsed(Number(each.getAttribute("data-since")));
      if (each.textContent !== text) each.textContent = text;
    }
    timer = setTimeout(tick, 1000);
  };
  state.onRenew.add(tick);
  document.addEventListener("visibilitychange", tick, { signal: state.closing });
  tick();
}

/** @param {number} since */
function elapsed(since) {
  const seconds = Math.max(0, Math.floor((Date.now() - since) / 1000));
  const minutes = Math.floor(seconds / 60);
  const padded = (/** @type {number} */ number) => String(number % 60).padStart(2, "0");
  if (minutes >= 60) return `${Math.floor(minutes / 60)}h ${padded(minutes)}m`;
  return minutes ? `${minutes}m ${padded(seconds)}s` : `${seconds} s`;
}
