// @ts-nocheck
// The tree. Only the rows in view exist as elements.
import { byId, el, fill, oncePerFrame, withAttributes } from "../common/dom.js";
import { sign } from "../common/marks.js";
import { gist } from "../common/values.js";

const TREE_ROW = 28;
const SPARE_ROWS = 6;
const DEEPEST_INDENT = 14;

export class Tree {
  #box = byId("tree");
  #extent = el("div.tree-extent");
  #folded = new Set();
  #shown = [];
  #rows = new Map();
  #redraw = oncePerFrame(() => this.#draw());

  constructor(run) {
    this.run = run;
    this.#box.append(this.#extent);
    this.#box.addEventListener("scroll", this.#redraw);
    this.#box.addEventListener("click", (event) => this.#click(event));
    new ResizeObserver(this.#redraw).observe(this.#box);
    run.addEventListener("select", () => this.#reveal());
    run.addEventListener("filter", () => {
      this.#folded.clear();
      this.#box.scrollTop = 0;
      this.#list();
      this.#scrollToSelected();
    });
    this.#list();
  }

  move(rows) {
    const at = this.#shown.indexOf(this.run.selected);
    const step = this.#shown[at < 0 ? 0 : Math.max(0, Math.min(this.#shown.length - 1, at + rows))];
    if (step !== undefined) this.run.select(step);
  }

  movePages(pages) {
    this.move(pages * Math.floor(this.#box.clientHeight / TREE_ROW));
  }

  fold() {
    const { selected, steps } = this.run;
    if (this.#hasChildren(selected) && !this.#folded.has(selected)) this.#toggle(selected);
    else if (steps.parent[selected] >= 0) this.run.select(steps.parent[selected]);
  }

  unfold() {
    const { selected } = this.run;
    if (this.#folded.has(selected)) this.#toggle(selected);
    else if (this.#hasChildren(selected)) this.move(1);
  }

  #hasChildren(step) {
    return this.run.after[step] > step + 1;
  }

  #toggle(step) {
    if (!this.#folded.delete(step)) this.#folded.add(step);
    this.#list();
  }

  #click({ target }) {
    const row = target.closest(".row");
    if (!row) return;
    const step = Number(row.dataset.step);
    if (target.matches(".twisty") && this.#hasChildren(step)) this.#toggle(step);
    else this.run.select(step);
  }

  /** Work out which steps have a row: those that match, with their ancestors, unless folded away. */
  #list() {
    const { count, matches, after, steps } = this.run;
    const kept = matches?.slice();
    for (let step = count - 1; kept && step >= 0; step--) {
      if (kept[step] && steps.parent[step] >= 0) kept[steps.parent[step]] = 1;
    }
    this.#shown = [];
    for (let step = 0; step < count; step = this.#folded.has(step) ? after[step] : step + 1) {
      if (!kept || kept[step]) this.#shown.push(step);
    }
    this.#extent.style.height = `${this.#shown.length * TREE_ROW}px`;
    this.#box.hidden = !this.#shown.length;
    byId("no-steps").hidden = !this.#box.hidden;
    this.#rows.clear();
    this.#draw();
  }

  #reveal() {
    if (this.run.ancestors(this.run.selected).filter((up) => this.#folded.delete(up)).length) this.#list();
    this.#scrollToSelected();
  }

  #scrollToSelected() {
    const top = this.#shown.indexOf(this.run.selected) * TREE_ROW;
    const { scrollTop, clientHeight } = this.#box;
    const beyond = Math.min(0, top - scrollTop) + Math.max(0, top + TREE_ROW - scrollTop - clientHeight);
    if (top >= 0)
      this.#box.scrollTop =
        Math.abs(beyond) > TREE_ROW ? top - TREE_ROW * Math.floor(clientHeight / 2 / TREE_ROW) : scrollTop + beyond;
    this.#draw();
  }

  #draw() {
    const first = Math.max(0, Math.floor(this.#box.scrollTop / TREE_ROW) - SPARE_ROWS);
    const inView = this.#shown.slice(first, first + Math.ceil(this.#box.clientHeight / TREE_ROW) + 2 * SPARE_ROWS);
    this.#rows = new Map(inView.map((step) => [step, this.#rows.get(step) ?? this.#row(step)]));
    const rows = [...this.#rows.values()];
    // A row that left the page between a press and its release would lose the click.
    if (rows.length !== this.#extent.children.length || rows.some((row) => !row.isConnected)) fill(this.#extent, rows);
    this.#extent.style.paddingTop = `${first * TREE_ROW}px`;
    for (const [step, row] of this.#rows) row.ariaSelected = step === this.run.selected;
    const active = this.#rows.get(this.run.selected);
    if (active) this.#box.setAttribute("aria-activedescendant", active.id);
    else this.#box.removeAttribute("aria-activedescendant");
  }

  #row(step) {
    const { run } = this;
    const status = run.word("status", step);
    const opensLane = run.data.lanes.length > 1 && run.openers.has(step);
    const preview = el("span.preview");
    const row = el(
      `div.row.is-${status}`,
      el("span.twisty"),
      status === "ok" ? el(`span.dot.role-${run.word("role", step)}`) : sign(status),
      el("span.name", run.word("name", step)),
      opensLane && el("span.tag", run.laneName(step)),
      status !== "ok" && el("span.status", status),
      preview,
      el("span.figure.cost", run.word("total", step) || run.word("cost", step)),
      el("span.figure.took", run.word("took", step)),
    );
    withAttributes(row, { id: `step-${step}`, role: "treeitem", "aria-level": run.depth[step] + 1, "data-step": step });
    if (this.#hasChildren(step)) row.ariaExpanded = !this.#folded.has(step);
    row.classList.toggle("context", Boolean(run.matches) && !run.matches[step]);
    row.style.setProperty("--depth", Math.min(run.depth[step], DEEPEST_INDENT));
    run.load(step).then(() => (preview.textContent = previewOf(run.details(step), run.word("role", step))));
    return row;
  }
}

function previewOf({ facts, content }, role) {
  const reply = facts.Reply ?? (role === "model" ? content.Output : null);
  const told = content.Error ?? content.Text ?? reply ?? content.Arguments ?? content.Fields ?? content.Output ?? "";
  return gist(told);
}
