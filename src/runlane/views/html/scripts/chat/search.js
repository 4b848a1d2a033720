// Finding words in a conversation, and marking them where they are drawn.

import { el, withAttributes } from "../common/dom.js";
import { anyOf, termsOf } from "../common/terms.js";
import { amend } from "../shell/address.js";

/** @typedef {import("./conversation.js").Conversation} Conversation */

/** What an item holds only to be drawn or linked by. */
const UNSAID = new Set(["key", "place", "tree", "context", "subagents", "speaker", "notes", "took", "verb", "tasks"]);
const MOST_MARKS = 2000;
const CHUNKS_AT_ONCE = 5;

export class Search {
  box = /** @type {HTMLInputElement} */ (el("input"));
  count = el("output.muted");
  /** The items that hold all the words. @type {number[]} */
  found = [];
  /** The search that is under way, if any. @type {object | null} */
  #running = null;

  /** @param {(direction: 1 | -1) => void} onNext @param {() => void} onType */
  constructor(onNext, onType) {
    withAttributes(this.box, { type: "search", placeholder: "Search  /", "aria-label": "Search messages" });
    const typed = () => {
      amend({ q: this.box.value });
      onType();
    };
    this.box.addEventListener("input", typed);
    this.box.addEventListener("keydown", (event) => {
      if (event.key === "Enter") onNext(event.shiftKey ? -1 : 1);
      if (event.key !== "Escape") return;
      this.box.value = "";
      this.box.blur();
      typed();
    });
  }

  get #words() {
    return termsOf(this.box.value);
  }

  /**
   * Look through a few chunks at a time. A later search ends this one.
   * @param {Conversation} conversation @param {number} from
   * @param {(at: number) => void} [arrive] Told of the first match from the item `from` on, or else the very first.
   */
  async run(conversation, from, arrive) {
    const [keys, stride] = [conversation.outline.keys, CHUNKS_AT_ONCE * conversation.outline.per_chunk];
    const [words, running] = [this.#words, {}];
    /** @type {number[]} */
    const found = [];
    this.#running = running;
    for (let start = 0; start < keys.length && words.length; start += stride) {
      const items = await conversation.items(start, start + stride);
      if (this.#running !== running) return;
      const hadArrived = found.some((at) => at >= from);
      items.forEach((item, at) => {
        const text = said(item).toLowerCase();
        if (words.every((word) => text.includes(word))) found.push(start + at);
      });
      const next = hadArrived ? undefined : found.find((at) => at >= from);
      if (next !== undefined) arrive?.(next);
      if (arrive) this.count.textContent = `${found.length.toLocaleString("en")} so far…`;
    }
    [this.found, this.#running] = [found, null];
    if (found.length && found.every((at) => at < from)) arrive?.(found[0]);
  }

  /**
   * Mark the words in what is drawn, and say which match the chosen item is.
   * @param {Element} drawn @param {number} chosen
   */
  mark(drawn, chosen) {
    CSS.highlights?.set("chat-match", new Highlight(...this.occurrences(drawn)));
    if (this.#running) return;
    const [at, all] = [this.found.indexOf(chosen) + 1, this.found.length];
    const told = at ? `${at.toLocaleString("en")} of ${all.toLocaleString("en")}` : `${all.toLocaleString("en")} found`;
    this.count.textContent = this.#words.length ? (all ? told : "No match") : "";
  }

  /**
   * Where the words stand in an element's text.
   * @param {Element} element
   */
  occurrences(element) {
    /** @type {Range[]} */
    const ranges = [];
    const words = this.#words;
    const pattern = anyOf(words, "g");
    const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
    while (words.length && ranges.length < MOST_MARKS && walker.nextNode()) {
      const node = walker.currentNode;
      if (node.parentElement?.closest(".chat-head, .preview, button")) continue;
      for (const found of (node.textContent ?? "").matchAll(pattern)) {
        const range = new Range();
        range.setStart(node, found.index);
        range.setEnd(node, found.index + found[0].length);
        if (ranges.push(range) >= MOST_MARKS) break;
      }
    }
    return ranges;
  }

  close() {
    this.#running = null;
    CSS.highlights?.delete("chat-match");
  }
}

/**
 * @param {any} value @param {boolean} [isLogged] Whether it is a call's arguments, whose keys count too.
 * @returns {string}
 */
function said(value, isLogged = false) {
  if (value === null || typeof value !== "object") return isLogged || typeof value === "string" ? String(value) : "";
  if (Array.isArray(value)) return value.map((each) => said(each, isLogged)).join("\n");
  const members = Object.entries(value).map(([key, member]) => {
    if (isLogged) return `${key}\n${said(member, true)}`;
    if (key === "lines") return member.map((/** @type {string[]} */ line) => line.slice(1).join("")).join("\n");
    return UNSAID.has(key) ? "" : said(member, key === "arguments");
  });
  return members.join("\n");
}
