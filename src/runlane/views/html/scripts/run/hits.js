// Marks the searched words in the pane, and brings each into sight.

import { unfoldTo } from "../chat/folds.js";
import { byId, el, fill } from "../common/dom.js";
import { anyOf } from "../common/terms.js";

const MOST_MARKS = 2000;
/** What the page itself says, and what it says twice. */
const UNMARKED = "h3, .facts dt, .crumbs, .verdict-note, [data-since], .chat-head, .preview, button";
/** A word that was copied from a JSON text may have punctuation that the pane does not draw. */
const PUNCTUATION = /^["{[]+|["}\],:]+$/g;

export class Hits {
  #pane;
  /** @type {Element[]} */
  #marks = [];
  #at = 0;

  /** @param {HTMLElement} pane */
  constructor(pane) {
    this.#pane = pane;
    byId("previous-hit").addEventListener("click", () => this.#show(this.#at - 1, true));
    byId("next-hit").addEventListener("click", () => this.#show(this.#at + 1, true));
  }

  /**
   * `parts` are in the order in which their marks are visited. One that has marks already keeps them.
   * @param {Element[]} parts @param {string[]} terms @param {boolean} goesToFirst
   */
  mark(parts, terms, goesToFirst) {
    const words = terms.flatMap((term) => [term, term.replace(PUNCTUATION, "")]).filter(Boolean);
    const pattern = anyOf(words.sort((a, b) => b.length - a.length));
    for (const part of words.length ? parts : []) if (!part.querySelector("mark.hit")) markWithin(part, pattern);
    this.#marks = parts.flatMap((part) => [...part.querySelectorAll("mark.hit")]);
    byId("hits").hidden = !this.#marks.length;
    if (this.#marks.length) this.#show(goesToFirst ? 0 : this.#at, goesToFirst);
  }

  /** @param {number} at @param {boolean} scrolls */
  #show(at, scrolls) {
    const count = this.#marks.length;
    this.#at = (at + count) % count;
    const mark = this.#marks[this.#at];
    for (const each of this.#marks) each.classList.toggle("current", each === mark);
    fill(byId("hit-count"), `${this.#at + 1} of ${count.toLocaleString("en")}${count >= MOST_MARKS ? "+" : ""} here`);
    if (scrolls) bringIntoSight(mark, this.#pane);
  }
}

/** @param {Element} part @param {RegExp} pattern */
function markWithin(part, pattern) {
  const walker = document.createTreeWalker(part, NodeFilter.SHOW_TEXT);
  /** @type {Text[]} */
  const texts = [];
  while (walker.nextNode()) {
    const node = walker.currentNode;
    if (node instanceof Text && pattern.test(node.data) && !node.parentElement?.closest(UNMARKED)) texts.push(node);
  }
  let left = MOST_MARKS;
  for (const text of texts) {
    const pieces = text.data.split(pattern);
    const marked = pieces.splice(0, 2 * left).map((piece, at) => (at % 2 ? el("mark.hit", piece) : piece));
    text.replaceWith(...marked, pieces.join(""));
    left -= marked.length >> 1;
  }
}

/** Unfold and scroll what lies between a mark and the pane. The page itself stays, as the reader may be typing.
 * @param {Element} mark @param {HTMLElement} pane
 */
function bringIntoSight(mark, pane) {
  const holders = [];
  for (let up = mark.parentElement; up && pane.contains(up); up = up.parentElement) holders.push(up);
  // Only messages have folds, and a page with none lacks their scripts.
  if (mark.parentElement?.closest(".chat-fold, .chat-clip")) unfoldTo(mark);
  for (const holder of holders) {
    const [spot, frame] = [mark.getBoundingClientRect(), holder.getBoundingClientRect()];
    if (spot.top < frame.top + 40 || spot.bottom > frame.bottom - 8)
      holder.scrollTop += spot.top - frame.top - frame.height / 2;
    if (spot.left < frame.left || spot.right > frame.right)
      holder.scrollLeft += spot.left - frame.left - frame.width / 2;
  }
}
