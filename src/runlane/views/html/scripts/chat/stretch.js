// The stretch of a page's items that is drawn. Blank room above and below stands for the rest.
import { el, oncePerFrame } from "../common/dom.js";

/**
 * @typedef {import("./conversation.js").Conversation} Conversation
 * @typedef {import("./conversation.js").Item} Item
 */

const GUESSED_HEIGHT = 140;
/** How far beyond the edges of the screen items are drawn, and how many at a time. */
const MARGIN = 1200;
const BATCH = 20;
const MOST_DRAWN = 300;

export class Stretch {
  start = 0;
  end = 0;
  /** Every item that was ever drawn, by its key, so that its folds are as they were left. */
  #drawn = /** @type {Map<string, { element: HTMLElement, item?: Item }>} */ (new Map());
  #above = el("div");
  #list = el("div.chat-items");
  #below = el("div");
  /** @type {Promise<unknown>} */
  #busy = Promise.resolve();

  /**
   * @param {HTMLElement} scroller @param {Conversation} conversation
   * @param {(item: Item, earlier?: HTMLElement) => HTMLElement} draw
   * @param {() => void} onChange Called when other items are drawn, or in sight.
   */
  constructor(scroller, conversation, draw, onChange) {
    this.scroller = scroller;
    this.conversation = conversation;
    this.page = conversation.outline.pages[0];
    this.draw = draw;
    this.onChange = onChange;
    scroller.append(this.#above, this.#list, this.#below);
    const cover = oncePerFrame(() => this.#inTurn(() => this.#cover()));
    scroller.addEventListener("scroll", cover);
    new ResizeObserver(cover).observe(scroller);
  }

  /**
   * Have an item drawn, and let `scroll` bring it into sight.
   * @param {string} key @param {(element: HTMLElement) => void} scroll
   */
  reach(key, scroll) {
    return this.#inTurn(async () => {
      const at = this.conversation.find(key);
      if (at < 0) return;
      if (at < this.start || at >= this.end) {
        this.page = this.conversation.pageOf(at);
        await this.#set(at - BATCH, at + BATCH);
        this.#element(at).scrollIntoView({ block: "nearest" });
      }
      scroll(this.#element(at));
      await this.#cover();
    });
  }

  /**
   * Show a later form of the conversation. What is in sight stays where it is.
   * @param {Conversation} later
   */
  replace(later) {
    return this.#inTurn(async () => {
      const kept = this.conversation.outline.keys
        .slice(this.start, this.end)
        .flatMap((key) => later.indexes.get(key) ?? []);
      const page = later.pageOf(kept[0] ?? 0);
      const [start, end] = [kept[0] ?? 0, Math.min((kept.at(-1) ?? 0) + BATCH, (kept[0] ?? 0) + 2 * MOST_DRAWN)];
      await later.items(start, end);
      this.conversation = later;
      this.page = page;
      await this.#set(start, end);
      await this.#cover();
    });
  }

  /** The first item of which more than an edge is in sight. */
  firstInSight() {
    const top = this.scroller.getBoundingClientRect().top + 8;
    const at = [...this.#list.children].findIndex((each) => each.getBoundingClientRect().bottom > top);
    return at < 0 ? this.end - 1 : this.start + at;
  }

  /** @param {number} at */
  isInSight(at) {
    if (at < this.start || at >= this.end) return false;
    const [own, view] = [this.#element(at).getBoundingClientRect(), this.scroller.getBoundingClientRect()];
    return own.bottom > view.top && own.top < view.bottom;
  }

  /** @param {() => Promise<void>} work */
  #inTurn(work) {
    const done = this.#busy.then(work).then(this.onChange);
    this.#busy = done.catch(() => {});
    return done;
  }

  /** @param {number} at */
  #element(at) {
    return /** @type {HTMLElement} */ (this.#list.children[at - this.start]);
  }

  /** Draw items until the screen and its margins are covered. */
  async #cover() {
    while (this.scroller.clientHeight && this.end) {
      const [list, view] = [this.#list.getBoundingClientRect(), this.scroller.getBoundingClientRect()];
      const { start, end, page, scroller } = this;
      if (list.bottom < view.top || list.top > view.bottom) {
        const share = scroller.scrollTop / (scroller.scrollHeight - scroller.clientHeight);
        const at = page.start + Math.round(share * (page.end - page.start - 1));
        await this.#set(at - BATCH, at + BATCH);
        const offset = this.#element(at).getBoundingClientRect().top - view.top;
        scroller.scrollTop = at === page.end - 1 ? scroller.scrollHeight : scroller.scrollTop + offset;
      } else if (end < page.end && list.bottom < view.bottom + MARGIN) {
        await this.#set(Math.max(start, end + BATCH - MOST_DRAWN), end + BATCH);
      } else if (start > page.start && list.top > view.top - MARGIN) {
        await this.#set(start - BATCH, Math.min(end, start - BATCH + MOST_DRAWN));
      } else return;
    }
  }

  /**
   * Draw just these items. Those that are drawn already are not touched, so they keep focus and selection.
   * @param {number} from @param {number} to
   */
  async #set(from, to) {
    const { page, conversation } = this;
    const [start, end] = [Math.max(from, page.start), Math.min(to, page.end)];
    const items = await conversation.items(start, end);
    const anchor = this.#element(this.firstInSight());
    const top = anchor?.getBoundingClientRect().top;
    const wanted = items.map((item, at) => this.#upToDate(conversation.outline.keys[start + at], item));
    for (const each of [...this.#list.children]) if (!wanted.some((kept) => kept === each)) each.remove();
    wanted.forEach((each, at) => {
      if (this.#list.children[at] !== each) this.#list.insertBefore(each, this.#list.children[at] ?? null);
    });
    [this.start, this.end] = [start, end];
    this.#above.style.height = `${(start - page.start) * GUESSED_HEIGHT}px`;
    this.#below.style.height = `${(page.end - end) * GUESSED_HEIGHT}px`;
    const moved = anchor?.isConnected && anchor.getBoundingClientRect().top - top;
    if (moved) this.scroller.scrollTop += moved;
  }

  /** @param {string} key @param {Item} [item] */
  #upToDate(key, item) {
    const old = this.#drawn.get(key);
    if (old && (!item || old.item === item)) return old.element;
    const element = item ? this.draw(item, old?.item && old.element) : el("div");
    this.#drawn.set(key, { element, item });
    return element;
  }
}
