// Draws a part of the page again without disturbing its reader.
import { fill } from "../common/dom.js";

/** @type {WeakMap<Element, string>} */
const drawnFrom = new WeakMap();

/**
 * Fill an element with what `draw` gives, unless it was last drawn from an equal `source`. Returns whether it was.
 * The focus stays with the descendant that has the same `data-key`.
 * @param {HTMLElement} element @param {unknown} source @param {() => import("../common/dom.js").Child} draw
 */
export function redraw(element, source, draw) {
  const spelled = JSON.stringify(source);
  if (drawnFrom.get(element) === spelled) return false;
  drawnFrom.set(element, spelled);
  const { activeElement: active } = document;
  const key = element.contains(active) && active?.getAttribute("data-key");
  fill(element, draw());
  const heir = key && element.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (heir instanceof HTMLElement) heir.focus({ preventScroll: true });
  return true;
}
