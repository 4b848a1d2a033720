// The tree. Only the rows in view exist as elements.
import { byId, el, oncePerFrame } from "../common/dom.js";
import { firstWhere } from "./bars.js";
import { drawRow } from "./row.js";

const TREE_ROW = 28;
const SPARE_ROWS = 6;
/** Browsers cap an element's height. Past this, a pixel of the scroll bar stands for several of the list. */
const TALLEST = 8e6;

export class Tree {
  #state;
  #box = byId("tree");
  #extent = el("div.tree-extent");
  /** @type {Set<number>} */
  #folded = new Set();
  /** @type {number[]} The steps that have a row. */
  #shown = [];
  /** @type {Map<number, HTMLElement>} */
  #rows = new Map();
  /** How far down the list the view begins, and the scroll position that stands for it. */
  #top = 0;
  #scrolled = 0;
  #redraw = oncePerFrame(() => this.#draw());

  /** @param {import("./state.js").RunState} state */
  constructor(state) {
    this.#state = state;
    this.#box.append(this.#extent);
    this.#box.addEventListener("scroll", this.#redraw);
    this.#box.addEventListener("click", (event) => this.#click(event));
    new ResizeObserver(this.#redraw).observe(this.#box);
    state.onSelect.add(() => this.#reveal());
    state.onFilter.add(() => {
      this.#folded.clear();
      this.#list();
      this.#scrollTo(0);
      this.#reveal();
    });
    state.onRenew.add((moved) => this.#renew(moved));
    this.#list();
  }

  /** The steps whose rows exist now. */
  get inView() {
    return [...this.#rows.keys()];
  }

  /** @param {number} rows */
  move(rows) {
    const at = this.#indexOf(this.#state.selected);
    const to = at < 0 && rows < Infinity ? 0 : Math.max(0, Math.min(this.#shown.length - 1, at + rows));
    if (this.#shown.length) this.#state.select(this.#shown[to], "key");
  }

  /** @param {number} pages */
  movePages(pages) {
    this.move(pages * Math.floor(this.#box.clientHeight / TREE_ROW));
  }

  fold() {
    const { selected, run } = this.#state;
    if (run.hasChildren(selected) && !this.#folded.has(selected)) this.#toggle(selected);
    else if (run.steps.parent[selected] >= 0) this.#state.select(run.steps.parent[selected], "key");
  }

  unfold() {
    const { selected, run } = this.#state;
    if (this.#folded.has(selected)) this.#toggle(selected);
    else if (run.hasChildren(selected)) this.move(1);
  }

  /** @param {number} step */
  #toggle(step) {
    const top = this.#readTop();
    if (!this.#folded.delete(step)) this.#folded.add(step);
    this.#list();
    this.#scrollTo(top);
  }

  /** @param {MouseEvent} event */
  #click({ target }) {
    const row = target instanceof Element && target.closest(".row");
    if (!row) return;
    const step = Number(row.getAttribute("data-step"));
    if (target.matches(".twisty") && this.#state.run.hasChildren(step)) this.#toggle(step);
    else this.#state.select(step, "pointer");
  }

  /** @param {number} step */
  #indexOf(step) {
    const at = firstWhere(this.#shown, (each) => each >= step);
    return this.#shown[at] === step ? at : -1;
  }

  /** Work out which steps have a row: those that pass the filters, with their ancestors, unless folded away. */
  #list() {
    const { count, after } = this.#state.run;
    this.#shown = [];
    for (let step = 0; step < count; step = this.#folded.has(step) ? after[step] : step + 1) {
      if (this.#state.shows(step)) this.#shown.push(step);
    }
    this.#extent.style.height = `${Math.min(TALLEST, this.#shown.length * TREE_ROW)}px`;
    this.#extent.style.paddingTop = "0";
    this.#box.hidden = !this.#shown.length;
    byId("no-steps").hidden = !this.#box.hidden;
  }

  /** The row that is being read keeps its place on the screen, whatever arrives above it.
   * @param {import("./state.js").Moved} moved
   */
  #renew(moved) {
    const top = this.#readTop();
    const first = Math.floor(top / TREE_ROW);
    const visible = this.#shown.slice(first, Math.ceil((top + this.#box.clientHeight) / TREE_ROW)).map(moved);
    this.#folded = new Set([...this.#folded].map(moved));
    this.#rows = new Map([...this.#rows].map(([step, row]) => [moved(step), row]));
    this.#list();
    const anchor = visible.findIndex((step) => this.#indexOf(step) >= 0);
    this.#scrollTo(anchor < 0 ? top : top + (this.#indexOf(visible[anchor]) - first - anchor) * TREE_ROW);
  }

  #reveal() {
    const { run, selected } = this.#state;
    const top = this.#readTop();
    if (run.ancestors(selected).filter((up) => this.#folded.delete(up)).length) this.#list();
    const [at, height] = [this.#indexOf(selected) * TREE_ROW, this.#box.clientHeight];
    const beyond = at < 0 ? 0 : Math.min(0, at - top) + Math.max(0, at + TREE_ROW - top - height);
    this.#scrollTo(Math.abs(beyond) > TREE_ROW ? at - TREE_ROW * Math.floor(height / 2 / TREE_ROW) : top + beyond);
  }

  /** How many pixels of the list one of the scroll bar stands for. */
  #ratio() {
    const [whole, height] = [this.#shown.length * TREE_ROW, this.#box.clientHeight];
    return whole > TALLEST ? (whole - height) / (TALLEST - height) : 1;
  }

  #readTop() {
    if (this.#box.scrollTop !== this.#scrolled) {
      this.#scrolled = this.#box.scrollTop;
      this.#top = this.#scrolled * this.#ratio();
    }
    return this.#top;
  }

  /** @param {number} top */
  #scrollTo(top) {
    this.#top = Math.max(0, Math.min(top, this.#shown.length * TREE_ROW - this.#box.clientHeight));
    // Setting it, even to what it is, would stop a scroll that is under way.
    if (Math.abs(this.#box.scrollTop - this.#top / this.#ratio()) >= 0.5)
      this.#box.scrollTop = this.#top / this.#ratio();
    this.#scrolled = this.#box.scrollTop;
    this.#draw();
  }

  #draw() {
    const { run, selected } = this.#state;
    const top = this.#readTop();
    const first = Math.max(0, Math.floor(top / TREE_ROW) - SPARE_ROWS);
    const steps = this.#shown.slice(first, first + Math.ceil(this.#box.clientHeight / TREE_ROW) + 2 * SPARE_ROWS);
    this.#rows = new Map(steps.map((step) => [step, this.#rows.get(step) ?? el("div")]));
    for (const [step, row] of this.#rows) drawRow(row, this.#state, step, this.#folded.has(step));
    this.#place([...this.#rows.values()]);
    const offset = this.#scrolled - top + first * TREE_ROW;
    this.#extent.style.paddingTop = `${Math.max(0, offset)}px`;
    this.#extent.style.setProperty("--lift", `${Math.min(0, offset)}px`);
    if (this.#rows.has(selected)) this.#box.setAttribute("aria-activedescendant", `step-${selected}`);
    else this.#box.removeAttribute("aria-activedescendant");
    run.details.want(steps, this.#redraw);
  }

  /** A row that left the page between a press and its release would lose the click. @param {Element[]} rows */
  #place(rows) {
    for (const row of [...this.#extent.children]) if (!rows.includes(row)) row.remove();
    for (const [at, row] of rows.entries()) {
      if (this.#extent.children[at] !== row) this.#extent.insertBefore(row, this.#extent.children[at] ?? null);
    }
  }
}
