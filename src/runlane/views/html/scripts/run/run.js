// @ts-nocheck
// The run's steps, and what the reader has chosen among them. A step is a number: its place in the tree's order.
import { load } from "../shell/source.js";

export class Run extends EventTarget {
  #chunks = [];
  #loading = [];

  constructor(id, data) {
    super();
    this.id = id;
    this.data = data;
    this.steps = data.steps;
    this.count = data.steps.parent.length;
    this.selected = -1;
    /** A flag for each step that passes the filters, or null while there are none. */
    this.matches = null;
    this.onlyLane = -1;

    const { parent, lane } = this.steps;
    /** The steps at which the tree enters a lane: roots, and a parent's first child in each other lane. */
    this.openers = new Set();
    const entered = new Set();
    this.depth = new Int32Array(this.count);
    /** The step after each step's last descendant. */
    this.after = Int32Array.from(parent, (_, step) => step + 1);
    for (let step = 0; step < this.count; step++) {
      if (parent[step] >= 0) this.depth[step] = this.depth[parent[step]] + 1;
      if (lane[parent[step]] === lane[step]) continue;
      const way = `${parent[step]} ${lane[step]}`;
      if (parent[step] < 0 || !entered.has(way)) this.openers.add(step);
      entered.add(way);
    }
    for (let step = this.count - 1; step >= 0; step--) {
      if (parent[step] >= 0) this.after[parent[step]] = Math.max(this.after[parent[step]], this.after[step]);
    }
  }

  /** The word that a column holds for a step: its name, status, role, kind, model, took, own, cost, total or file. */
  word(column, step) {
    return this.data.words[this.steps[column][step]];
  }

  laneName(step) {
    return this.data.lanes[this.steps.lane[step]].name;
  }

  place(step) {
    return this.steps.line[step] ? `${this.word("file", step)}:${this.steps.line[step]}` : "";
  }

  ancestors(step) {
    const found = [];
    for (let up = this.steps.parent[step]; up >= 0; up = this.steps.parent[up]) found.push(up);
    return found.reverse();
  }

  /** With `zoom`, the timeline comes close enough for the step to be seen. */
  select(step, zoom = false) {
    this.selected = step;
    this.dispatchEvent(new CustomEvent("select", { detail: { zoom } }));
  }

  /** Select the nearest step in a direction that passes `test`, going round at the ends. */
  selectNext(test, direction) {
    for (let distance = 1; distance <= this.count; distance++) {
      const step = (this.selected + direction * distance + 2 * this.count) % this.count;
      if (test(step)) return this.select(step, true);
    }
  }

  filter(matches, onlyLane) {
    this.matches = matches;
    this.onlyLane = onlyLane;
    this.dispatchEvent(new Event("filter"));
  }

  /** A step's facts and content, or null until `load` has unpacked them. */
  details(step) {
    const chunk = this.#chunks[Math.floor(step / this.data.steps_per_chunk)];
    if (!chunk) return null;
    const at = step % this.data.steps_per_chunk;
    const facts = Object.entries(chunk.facts).map(([name, column]) => [name, column[at]]);
    return { facts: Object.fromEntries(facts), content: chunk.contents[at] ?? {} };
  }

  load(step) {
    const number = Math.floor(step / this.data.steps_per_chunk);
    this.#loading[number] ??= load(`run/${this.id}/steps/${number}`).then((chunk) => (this.#chunks[number] = chunk));
    return this.#loading[number];
  }
}
