// What is put away until it is asked for: a fold, and the rest of a long text.
import { button, el, withAttributes } from "../common/dom.js";

/** @typedef {import("../common/dom.js").Child} Child */

const CHARACTERS_PER_LINE = 110;
/** Showing this many more lines takes no more room than offering to. */
const SLACK = 4;

/** @param {string} classes @param {Child} summary @param {Child} body */
export function fold(classes, summary, body, isOpen = false) {
  const details = /** @type {HTMLDetailsElement} */ (el(`details.chat-fold.${classes}`, el("summary", summary), body));
  details.open = isOpen;
  return details;
}

/**
 * `body`, of which only about `most` lines show until its button is pressed.
 * @param {HTMLElement} body @param {string[]} lines Its text. @param {number} most
 */
export function clipped(body, lines, most) {
  const wrapped = lines.reduce((sum, line) => sum + Math.ceil((line.length + 1) / CHARACTERS_PER_LINE), 0);
  if (wrapped <= most + SLACK) return body;
  const offer = lines.length > most ? `Show all ${lines.length.toLocaleString("en")} lines` : "Show all";
  const more = button("chat-more", () => {
    const isOpen = more.ariaExpanded !== "true";
    withAttributes(more, { "aria-expanded": isOpen }).textContent = isOpen ? "Show less" : offer;
    if (!isOpen) more.scrollIntoView({ block: "nearest" });
  });
  more.append(offer);
  const clip = el("div.chat-clip", el("div", body), withAttributes(more, { "aria-expanded": false }));
  clip.style.setProperty("--lines", String(most));
  // The keyboard must not reach a link or button that is out of sight.
  body.addEventListener("focusin", (event) => {
    if (event.target instanceof Element && event.target.matches(":focus-visible")) unfoldTo(body);
  });
  return clip;
}

/**
 * Open every fold and clip around a node.
 * @param {Node} node
 */
export function unfoldTo(node) {
  for (let around = node.parentElement; around; around = around.parentElement) {
    if (around instanceof HTMLDetailsElement && !around.firstElementChild?.contains(node)) around.open = true;
    const more = around.querySelector(":scope > .chat-more[aria-expanded=false]");
    if (more instanceof HTMLElement) more.click();
  }
}
