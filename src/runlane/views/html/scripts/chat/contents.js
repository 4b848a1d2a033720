// The table of contents: threads, prompts and compactions, with each subagent under the prompt that led to it.
import { button, el, fill, withAttributes } from "../common/dom.js";

/** @typedef {import("./conversation.js").Conversation} Conversation */

export class Contents {
  element = withAttributes(el("nav.chat-contents"), { "aria-label": "Contents of the conversation" });
  /** Opens the contents where there is no room for them beside the messages. */
  toggle = button("chip.chat-contents-toggle", () => this.#open(this.toggle.ariaExpanded !== "true"), "☰");
  /** @type {Map<string, HTMLElement>} */
  #buttons = new Map();
  /** @type {HTMLElement | undefined} */
  #current;

  /** @param {(key: string) => void} choose */
  constructor(choose) {
    /** @param {string} key */
    this.choose = (key) => {
      this.#open(false);
      choose(key);
    };
    withAttributes(this.toggle, { "aria-label": "Contents", title: "Contents", "aria-expanded": false });
    this.element.addEventListener("keydown", (event) => event.key === "Escape" && this.#open(false));
  }

  /** @param {boolean} isOpen */
  #open(isOpen) {
    if (this.toggle.ariaExpanded === String(isOpen)) return;
    this.toggle.ariaExpanded = String(isOpen);
    (isOpen ? this.#current : this.toggle)?.focus();
  }

  /** @param {Conversation} conversation */
  show(conversation) {
    const { keys, pages, contents } = conversation.outline;
    const starts = new Map(pages.map((page) => [page.start, page]));
    /** The item of the first page that each subagent's heading lies under. @type {Map<number, number>} */
    const under = new Map();
    for (const { start, caller } of pages.slice(1)) {
      const at = conversation.find(caller ?? "");
      under.set(start, under.get(conversation.pageOf(at).start) ?? at);
    }
    const lines = contents
      .filter(({ at }) => at < pages[0].end || starts.has(at))
      .sort((one, other) => (under.get(one.at) ?? one.at) - (under.get(other.at) ?? other.at));
    const old = this.#buttons;
    this.#buttons = new Map(
      lines.map(({ at, kind, text }) => {
        const classes = `chat-listed.lists-${under.has(at) ? "subagent" : kind}`;
        return [keys[at], old.get(keys[at]) ?? button(classes, () => this.choose(keys[at]), el("span", text))];
      }),
    );
    const buttons = [...this.#buttons.values()];
    if (![...old.values()].every((each, at) => each === buttons[at])) fill(this.element);
    for (const each of buttons.slice(this.element.children.length)) this.element.append(each);
  }

  /**
   * Mark the line that an item lies under.
   * @param {Conversation} conversation @param {number} item
   */
  markAt(conversation, item) {
    const { keys, contents } = conversation.outline;
    const line = contents.findLast(({ at }) => at <= item && this.#buttons.has(keys[at]));
    const current = line && this.#buttons.get(keys[line.at]);
    if (!current || current === this.#current) return;
    this.#current?.removeAttribute("aria-current");
    this.#current = withAttributes(current, { "aria-current": true });
    const [own, view] = [current.getBoundingClientRect(), this.element.getBoundingClientRect()];
    this.element.scrollTop += Math.min(0, own.top - view.top) + Math.max(0, own.bottom - view.bottom);
  }
}
