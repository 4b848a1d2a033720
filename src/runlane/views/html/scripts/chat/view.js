// Puts the conversation view together, and keeps it in step with the address.
import { button, el, fill, isShortcut, withAttributes } from "../common/dom.js";
import { amend, go } from "../shell/address.js";
import { Contents } from "./contents.js";
import { addressOf, Conversation, keyOf } from "./conversation.js";
import { unfoldTo } from "./folds.js";
import { drawMessage } from "./message.js";
import { Search } from "./search.js";
import { Stretch } from "./stretch.js";

/** @param {HTMLElement} element @param {URLSearchParams} address */
export async function openChat(element, address) {
  const run = address.get("run") ?? "";
  const view = new ChatView(element, run, await Conversation.of(run));
  await view.show(address);
  return view;
}

/** @param {Element} drawn An item, or a call within one. */
function keyIn(drawn) {
  return drawn.getAttribute("data-key") ?? drawn.getAttribute("data-place") ?? "";
}

class ChatView {
  /** The key of the chosen item, or the place of the chosen call. @type {string | null} */
  #chosen = null;
  /** How many moves by key are under way. The next goes on from where those will end. */
  #moves = 0;
  #closing = new AbortController();
  #contents = new Contents((key) => go(addressOf(key)));
  /** @type {Search} */
  #search = new Search(
    (direction) => this.#next(this.#search.found, direction, false),
    () => this.#find(true),
  );
  #notice = withAttributes(el("p.chat-notice"), { role: "status" });
  #back = button("chip", () => this.#goBack(), "← Back to its call");
  #trouble = button("chip", () => this.#next(this.#outline.troubled, 1));
  #latest = button("chip", () => this.#moveTo(this.stretch.page.end - 1), "Latest");

  /** @param {HTMLElement} element @param {string} run @param {Conversation} conversation */
  constructor(element, run, conversation) {
    this.run = run;
    const scroller = el("div.chat-scroller");
    withAttributes(scroller, { tabindex: 0, role: "group", "aria-label": "Messages" });
    const bar = el(
      "div.chat-bar.filters",
      this.#contents.toggle,
      this.#back,
      this.#search.box,
      this.#search.count,
      this.#trouble,
      this.#latest,
    );
    this.root = el("div.chat.panel", this.#contents.element, el("div.chat-main", bar, this.#notice, scroller));
    fill(element, this.root);
    this.stretch = new Stretch(scroller, conversation, this.#draw.bind(this), this.#followScroll.bind(this));
    this.#showOutline();
    this.#listen();
  }

  /** @param {URLSearchParams} address */
  async show(address) {
    const [key, query] = [keyOf(address), address.get("q") ?? ""];
    const isMissing = key !== null && this.#conversation.find(key) < 0;
    const isNewQuery = query !== this.#search.box.value;
    this.#search.box.value = query;
    if (key && !isMissing) await this.#reveal(key, "start");
    else if ((!key && this.#chosen) || !this.stretch.end) {
      this.#chosen = null;
      await this.stretch.reach(this.#outline.keys[0], () => this.stretch.scroller.scrollTo(0, 0));
    }
    this.#tell(isMissing && `${key.replace(/~\d+$/, "")} is not part of the conversation.`);
    if (isNewQuery) this.#find(!key);
  }

  async refresh() {
    const later = await Conversation.of(this.run);
    const wasEmpty = !this.#outline.keys.length;
    await this.stretch.replace(later);
    this.#showOutline();
    if (wasEmpty) this.#tell(false);
    this.#find(false);
  }

  close() {
    this.#closing.abort();
    this.#search.close();
  }

  get #conversation() {
    return this.stretch.conversation;
  }

  get #outline() {
    return this.#conversation.outline;
  }

  #showOutline() {
    const count = this.#outline.troubled.length;
    this.#contents.show(this.#conversation);
    this.#trouble.hidden = !count;
    fill(this.#trouble, `${count.toLocaleString("en")} ${count > 1 ? "problems" : "problem"} ↓`);
  }

  /** @param {string | false} more */
  #tell(more) {
    this.#notice.textContent = [...this.#outline.notes, more || []].flat().join(" ");
  }

  /** @param {import("./conversation.js").Item} item @param {HTMLElement} [earlier] */
  #draw(item, earlier) {
    /** @param {string[]} notes */
    const facts = (notes) =>
      el(
        "span.chat-notes",
        notes.map((note) => el("span", note)),
      );
    /** @type {import("./call.js").Links} */
    const links = {
      toStep: (place) => button("chat-action", () => go({ view: "steps", q: null, ...addressOf(place) }), "Show step"),
      toThread: ({ key, thread, notes }) =>
        button("chat-subagent", () => this.#enter(item.key, key), el("b", `↳ ${thread}`), facts(notes), "Read →"),
    };
    const drawn =
      "thread" in item
        ? fill(earlier ?? el("div.chat-thread"), el("h2", item.thread), facts(item.notes))
        : drawMessage(item, links, earlier);
    return withAttributes(drawn, { "data-key": item.key, tabindex: -1 });
  }

  #followScroll() {
    const { stretch } = this;
    const chosen = this.#chosen === null ? -1 : this.#conversation.find(this.#chosen);
    this.#back.hidden = !stretch.page.caller;
    this.#contents.markAt(this.#conversation, stretch.isInSight(chosen) ? chosen : stretch.firstInSight());
    const parts = [...stretch.scroller.querySelectorAll("[data-key], [data-place]")];
    const exact = parts.find((each) => keyIn(each) === this.#chosen);
    const marked = exact ?? parts.find((each) => keyIn(each) === this.#outline.keys[chosen]);
    for (const each of parts) each.classList.toggle("is-chosen", each === marked);
    this.#search.mark(stretch.scroller, chosen);
  }

  #listen() {
    const { scroller } = this.stretch;
    const { signal } = this.#closing;
    scroller.addEventListener("click", (event) => {
      const target = /** @type {Element} */ (event.target);
      const part = !target.closest("button") && target.closest("[data-place], [data-key]");
      if (part) this.#note(keyIn(part));
      this.#followScroll();
    });
    /** @type {Record<string, () => unknown>} */
    const keys = {
      j: () => this.#move(1),
      k: () => this.#move(-1),
      e: () => this.#next(this.#outline.troubled, 1),
      E: () => this.#next(this.#outline.troubled, -1),
      u: () => this.#next(this.#prompts(), 1),
      U: () => this.#next(this.#prompts(), -1),
      o: () => this.#unfold(),
      b: () => this.#goBack(),
      Home: () => this.#moveTo(this.stretch.page.start),
      End: () => this.#latest.click(),
      "/": () => this.#search.box.focus(),
    };
    /** @param {KeyboardEvent} event */
    const press = (event) => {
      if (!isShortcut(event) || !this.root.offsetParent || !Object.hasOwn(keys, event.key)) return;
      event.preventDefault();
      keys[event.key]();
    };
    addEventListener("keydown", press, { signal });
  }

  /** @param {string} key */
  #note(key) {
    this.#chosen = key;
    amend(addressOf(key));
    this.#tell(false);
  }

  /** @param {string} key @param {ScrollLogicalPosition} [block] */
  #choose(key, block = "start", takesFocus = true) {
    this.#note(key);
    return this.#reveal(key, block, takesFocus);
  }

  /** @param {string} key @param {ScrollLogicalPosition} block */
  #reveal(key, block, takesFocus = this.root.contains(document.activeElement)) {
    this.#chosen = key;
    return this.stretch.reach(key, (item) => {
      const call = [...item.querySelectorAll("[data-place]")].find((each) => keyIn(each) === key);
      const [match] = this.#search.occurrences(call ?? item);
      if (match) unfoldTo(match.startContainer);
      const { scroller } = this.stretch;
      const isTall = item.offsetHeight > scroller.clientHeight;
      (call && isTall ? call : item).scrollIntoView({ block: isTall ? "start" : block });
      const [own, view] = [match?.getBoundingClientRect(), scroller.getBoundingClientRect()];
      if (own && own.bottom > view.bottom) scroller.scrollTop += own.top - view.top - view.height / 3;
      if (takesFocus) item.focus({ preventScroll: true });
    });
  }

  /** The item that keys go on from: the chosen one, unless the reader has scrolled away from it. */
  #here() {
    const chosen = this.#chosen === null ? -1 : this.#conversation.find(this.#chosen);
    return this.stretch.isInSight(chosen) || this.#moves ? chosen : this.stretch.firstInSight() - 0.5;
  }

  /** @param {number} at @param {ScrollLogicalPosition} [block] */
  async #moveTo(at, block = "start", takesFocus = true) {
    if (!this.#outline.keys[at]) return;
    this.#moves++;
    await this.#choose(this.#outline.keys[at], block, takesFocus).finally(() => this.#moves--);
  }

  /** @param {1 | -1} direction */
  #move(direction) {
    const { start, end } = this.stretch.page;
    const at = direction > 0 ? Math.floor(this.#here() + 1) : Math.ceil(this.#here() - 1);
    return this.#moveTo(Math.max(start, Math.min(end - 1, at)), "nearest", true);
  }

  /**
   * Go to the next of some items, and round to the first after the last.
   * @param {number[]} among @param {1 | -1} direction
   */
  #next(among, direction, takesFocus = true) {
    const here = this.#here();
    const at =
      direction > 0
        ? (among.find((each) => each > here) ?? among[0])
        : (among.findLast((each) => each < here) ?? among.at(-1));
    return at === undefined ? undefined : this.#moveTo(at, "start", takesFocus);
  }

  #prompts() {
    const { start, end } = this.stretch.page;
    return this.#outline.contents.flatMap(({ at, kind }) => (kind === "user" && at >= start && at < end ? at : []));
  }

  /** Open all of the chosen message or, if all is open, fold it again. */
  #unfold() {
    const item = this.stretch.scroller.querySelector(".is-chosen")?.closest("[data-key]");
    const closed = item?.querySelectorAll("details:not([open]) > summary, .chat-more[aria-expanded=false]");
    const toggles = closed?.length ? closed : item?.querySelectorAll("summary, .chat-more");
    for (const each of toggles ?? []) if (each instanceof HTMLElement) each.click();
    if (item) this.#choose(keyIn(item), "nearest");
  }

  /**
   * Open a subagent's thread, so that Back returns to the message that started it.
   * @param {string} from @param {string} key
   */
  #enter(from, key) {
    this.#note(from);
    go(addressOf(key));
  }

  #goBack() {
    if (this.stretch.page.caller) go(addressOf(this.stretch.page.caller));
  }

  /** @param {boolean} goesThere Whether to go to the next match as soon as there is one. */
  async #find(goesThere) {
    const arrive = goesThere ? (/** @type {number} */ at) => this.#moveTo(at, "start", false) : undefined;
    await this.#search.run(this.#conversation, Math.ceil(this.#here()), arrive);
    this.#followScroll();
  }
}
