// What the pointer does on the timeline: hover, click, drag and wheel.
import { byId, el, fill } from "../common/dom.js";
import { badge } from "../common/marks.js";
import { tookOf } from "./clock.js";

/** @typedef {import("./timeline.js").Timeline} Timeline */
/** @typedef {import("./state.js").RunState} RunState */

/** @param {Timeline} timeline @param {RunState} state */
export function listenToPointer(timeline, state) {
  const [box, canvas, tooltip] = [byId("lanes"), byId("canvas"), byId("tooltip")];
  /** @type {{ x: number, y: number, from: number, scroll: number, moved: boolean } | null} */
  let drag = null;

  canvas.addEventListener("pointerdown", (event) => {
    drag = { x: event.clientX, y: event.clientY, from: timeline.from, scroll: box.scrollTop, moved: false };
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    if (!drag) return hover(timeline, state, event);
    const [across, down] = [event.clientX - drag.x, event.clientY - drag.y];
    drag.moved ||= Math.hypot(across, down) > 4;
    if (!drag.moved) return;
    tooltip.hidden = true;
    box.scrollTop = drag.scroll - down;
    timeline.panTo(drag.from - across * timeline.perPixel());
  });
  canvas.addEventListener("pointerup", (event) => {
    const bar = drag && !drag.moved && timeline.barAt(event);
    if (bar) state.select(bar.step, "pointer");
  });
  canvas.addEventListener("lostpointercapture", () => (drag = null));
  canvas.addEventListener("pointerleave", () => (tooltip.hidden = true));
  canvas.addEventListener("dblclick", (event) =>
    timeline.barAt(event) ? timeline.zoomToSelected() : timeline.zoom(2, timeline.spotAt(event)),
  );
  canvas.addEventListener("wheel", (event) => wheel(timeline, event), { passive: false });
}

/** @param {Timeline} timeline @param {WheelEvent} event */
function wheel(timeline, event) {
  byId("tooltip").hidden = true;
  const sideways = event.shiftKey
    ? event.deltaX || event.deltaY
    : Math.abs(event.deltaX) > Math.abs(event.deltaY) && event.deltaX;
  // A pinch on a touchpad arrives as Ctrl and the wheel, in smaller steps.
  if (event.ctrlKey || event.metaKey)
    timeline.zoom(Math.exp(-Math.max(-40, Math.min(40, event.deltaY)) / 100), timeline.spotAt(event));
  else if (sideways) timeline.panTo(timeline.from + sideways * timeline.perPixel());
  else return;
  event.preventDefault();
}

/** @param {Timeline} timeline @param {RunState} state @param {PointerEvent} event */
function hover(timeline, { run }, event) {
  const [bar, fold, tooltip] = [timeline.barAt(event), timeline.foldAt(event), byId("tooltip")];
  byId("canvas").classList.toggle("over-bar", Boolean(bar));
  tooltip.hidden = !bar && !fold;
  if (bar) fill(tooltip, aboutStep(run, bar.step));
  else if (fold) fill(tooltip, el("strong", "Idle"), el("span.muted", fold.label));
  const left = Math.min(event.clientX + 12, innerWidth - tooltip.offsetWidth - 8);
  tooltip.style.translate = `${left}px ${event.clientY + 16}px`;
}

/** @param {import("./outline.js").Outline} run @param {number} step */
function aboutStep(run, step) {
  const [took, cost] = [tookOf(run, step), run.word("total", step) || run.word("cost", step)];
  return [
    el("strong", run.word("name", step)),
    run.word("status", step) !== "ok" && badge(run.word("status", step)),
    (took || cost) && el("span.muted", took, took && cost && " · ", cost),
  ];
}
