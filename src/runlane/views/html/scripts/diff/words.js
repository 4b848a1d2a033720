// A changed value, word by word. Long equal stretches are folded, on both sides at once.
import { button, el, withAttributes } from "../common/dom.js";
import { marked } from "../common/values.js";

/** @typedef {["equal" | "removed" | "added", string][]} Words */

const CONTEXT_LINES = 2;
const CONTEXT_CHARACTERS = 160;
/** A fold that hides less is more trouble than the text. */
const LEAST_LINES = 3;
const LEAST_CHARACTERS = 200;
/** @type {Record<string, string>} */
const UNSEEN = { "\n": "line-break", "\r": "return", "\t": "tab", " ": "space" };

/**
 * The text of the old side and of the new. A side that has none is null.
 * @param {Words} words
 */
export function drawWords(words) {
  const sides = { old: el("div.text"), new: el("div.text") };
  for (const [at, [op, text]] of words.entries()) {
    if (op === "removed") sides.old.append(el("del", withUnseen(text)));
    else if (op === "added") sides.new.append(el("ins", withUnseen(text)));
    else addEqual(Object.values(sides), text, at > 0, at < words.length - 1);
  }
  return { old: sides.old.firstChild && sides.old, new: sides.new.firstChild && sides.new };
}

/**
 * Marks line breaks and tabs, and spaces if nothing else changed. The style sheet draws the signs, so they are not copied.
 * @param {string} text
 */
function withUnseen(text) {
  return text
    .split(text.trim() ? /([\n\r\t])/ : /([\n\r\t ])/)
    .map((part, at) => (at % 2 ? el(`span.unseen.${UNSEEN[part]}`, part) : marked(part)));
}

/** @param {HTMLElement[]} sides @param {string} text @param {boolean} followsEdit @param {boolean} precedesEdit */
function addEqual(sides, text, followsEdit, precedesEdit) {
  const lines = text.split(/(?<=\n)/);
  const from = followsEdit ? context(lines.slice(0, CONTEXT_LINES + 1)) : 0;
  const to = text.length - (precedesEdit ? context(lines.slice(-CONTEXT_LINES - 1)) : 0);
  const [start, end] = [wordEdge(text, from, 1), wordEdge(text, to, -1)];
  const hidden = text.slice(start, Math.max(start, end));
  const count = hidden.split(/(?<=\n)/).length;
  if (count < LEAST_LINES && hidden.length < LEAST_CHARACTERS) {
    for (const side of sides) side.append(el("span", marked(text)));
    return;
  }
  const amount = count >= LEAST_LINES ? `${count.toLocaleString("en")} equal lines` : "equal text";
  const label = `Show ${amount}${hidden.includes("[cut: ") ? ", partly cut for size" : ""}`;
  /** @param {Event} event */
  const unfold = (event) => {
    for (const fold of folds) {
      const shown = withAttributes(el("span", marked(hidden)), { tabindex: -1 });
      fold.replaceWith(shown);
      if (fold === event.currentTarget) shown.focus({ preventScroll: true });
    }
  };
  const folds = sides.map(() => button("equal-fold", unfold, label));
  for (const [at, side] of sides.entries()) {
    side.append(el("span", marked(text.slice(0, start))), folds[at], el("span", marked(text.slice(end))));
  }
}

/** @param {string[]} lines */
function context(lines) {
  return Math.min(lines.join("").length, CONTEXT_CHARACTERS);
}

/**
 * The nearest place in a direction that splits no word and no pair of surrogates.
 * @param {string} text @param {number} at @param {1 | -1} direction
 */
function wordEdge(text, at, direction) {
  for (let edge = at; Math.abs(edge - at) < 30; edge += direction) {
    if (edge <= 0 || edge >= text.length || /\s/.test(text[edge - 1])) return edge;
  }
  return /[\udc00-\udfff]/.test(text[at]) ? at + direction : at;
}
