// Search, and the filters by lane and status.

import { button, byId, el, fill, withAttributes } from "../common/dom.js";
import { sign } from "../common/marks.js";
import { termsOf } from "../common/terms.js";
import { amend } from "../shell/address.js";
import { isServed, wordsOf } from "../shell/source.js";
import { firstWhere } from "./bars.js";
import { redraw } from "./redraw.js";
import { Search } from "./search.js";
import { ANCESTOR, MATCH } from "./state.js";

/** @typedef {import("./outline.js").Outline} Outline */

/** The changes to an address that take every filter off. */
export const NO_FILTERS = { q: null, lane: null, status: null };
const TYPING_MS = 120;

export class Filters {
  #state;
  #box = byId("search", HTMLInputElement);
  #lanes = byId("lane", HTMLSelectElement);
  #lane = "";
  /** @type {Set<string>} */
  #statuses = new Set();
  #search = new Search();
  /** @type {WeakMap<Outline, { query: string, flags: Uint8Array }>} The latest search of each outline. */
  #found = new WeakMap();
  /** @type {Map<string, number>} How many steps of each status pass the other filters. */
  #counts = new Map();
  #applying = Promise.resolve();
  /** Why there is no count to show. */
  #trouble = "";

  /** @param {import("./state.js").RunState} state */
  constructor(state) {
    this.#state = state;
    this.#box.addEventListener("input", () => this.#changed(isServed ? TYPING_MS : 0));
    this.#box.addEventListener("keydown", (event) => this.#press(event));
    this.#lanes.addEventListener("change", () => {
      this.#lane = this.#lanes.value;
      this.#changed();
    });
    byId("clear-filters").addEventListener("click", async () => {
      this.#set(new URLSearchParams());
      await this.#changed();
      byId("tree").focus();
    });
    for (const listeners of [state.onSelect, state.onFilter, state.onRenew]) listeners.add(() => this.#draw());
    this.filterOf(state.run);
    this.#draw();
  }

  /** Filter as an address says. @param {URLSearchParams} address */
  async show(address) {
    const before = JSON.stringify(this.#keys());
    this.#set(address);
    if (JSON.stringify(this.#keys()) !== before) await this.#apply();
  }

  /** Do the search that `filterOf` needs. False if it is no longer wanted. @param {Outline} run */
  async prepare(run) {
    const query = this.#query();
    const isWanted = () => query === this.#query() && !this.#state.closing.aborted;
    if (!query || this.#found.get(run)?.query === query) return isWanted();
    const flags = await this.#search.flags(run, termsOf(query), isWanted);
    if (flags && isWanted()) this.#found.set(run, { query, flags });
    return isWanted();
  }

  /**
   * @param {Outline} run
   * @returns {import("./state.js").Filter | null}
   */
  filterOf(run) {
    const terms = termsOf(this.#query());
    const flags = terms.length ? this.#found.get(run)?.flags : undefined;
    const lane = this.#lane ? run.data.lanes.indexOf(this.#lane) : null;
    const wanted = this.#statuses.size ? [...this.#statuses].map((each) => run.data.words.indexOf(each)) : null;
    const [counts, kept] = [new Int32Array(run.data.words.length), new Uint8Array(run.count)];
    const { parent, status } = run.steps;
    const matches = [];
    for (let step = 0; step < run.count; step++) {
      if ((flags && !flags[step]) || (lane !== null && run.steps.lane[step] !== lane)) continue;
      if (run.isWhole(step)) counts[status[step]]++;
      else if (!flags || wanted) continue; // a session is found only by its name
      if (wanted && !wanted.includes(status[step])) continue;
      matches.push(step);
      kept[step] = MATCH;
      for (let up = parent[step]; up >= 0 && !kept[up]; up = parent[up]) kept[up] = ANCESTOR;
    }
    this.#counts = new Map(run.data.statuses.map((each) => [each, counts[run.data.words.indexOf(each)]]));
    return flags || lane !== null || wanted ? { matches, kept, terms } : null;
  }

  #query() {
    return termsOf(this.#box.value).join(" ");
  }

  #keys() {
    return { q: this.#box.value, lane: this.#lane, status: [...this.#statuses].join(",") };
  }

  /** @param {URLSearchParams} address */
  #set(address) {
    if (this.#box.value !== (address.get("q") ?? "")) this.#box.value = address.get("q") ?? "";
    this.#lane = address.get("lane") ?? "";
    this.#statuses = new Set(address.get("status")?.split(","));
  }

  /** The reader changed a filter. The chosen step becomes one that passes, so that the pane agrees with the tree. */
  #changed(waitMs = 0) {
    amend(this.#keys());
    const query = this.#query();
    const work = async () => {
      if (waitMs && query) await new Promise((resolve) => setTimeout(resolve, waitMs));
      if (query !== this.#query() || !(await this.#apply())) return;
      const state = this.#state;
      if (state.filter && !state.matches(state.selected)) state.select(state.filter.matches[0] ?? -1, "jump");
    };
    this.#applying = work();
    return this.#applying;
  }

  async #apply() {
    const state = this.#state;
    this.#say(this.#query() && "Searching…");
    try {
      let run;
      do {
        run = state.run;
        if (!(await this.prepare(run))) return false;
      } while (run !== state.run);
    } catch (error) {
      this.#say(`The search failed: ${wordsOf(error)}`);
      return false;
    }
    this.#trouble = "";
    state.narrow(this.filterOf(state.run));
    return true;
  }

  /** @param {KeyboardEvent} event */
  async #press(event) {
    if (event.key === "Escape") {
      this.#box.value = "";
      await this.#changed();
      byId("tree").focus({ preventScroll: true });
    } else if (event.key === "Enter") {
      const before = this.#state.selected;
      await this.#applying;
      // The search that was still going may itself have led to its first match.
      if (this.#state.closing.aborted) return;
      if (this.#state.filter && this.#state.selected === before) this.#state.selectNext(event.shiftKey ? -1 : 1);
    }
  }

  /** @param {string} trouble */
  #say(trouble) {
    this.#trouble = trouble;
    if (!this.#state.closing.aborted) this.#draw();
  }

  #draw() {
    const { lanes, statuses } = this.#state.run.data;
    const names = [...new Set([...lanes, this.#lane])].filter(Boolean);
    redraw(this.#lanes, names, () => [new Option("All lanes", ""), names.map((name) => new Option(name, name))]);
    this.#lanes.value = this.#lane;
    this.#lanes.hidden = names.length < 2 && !this.#lane;
    // A chip that is pressed stays, although its last step has ended.
    const chips = [...new Set([...(statuses.length > 1 ? statuses : []), ...this.#statuses])];
    const drawn = chips.map((each) => [each, this.#counts.get(each), this.#statuses.has(each)]);
    redraw(byId("statuses"), drawn, () => chips.map((each) => this.#chip(each)));
    const said = this.#trouble || this.#position();
    if (byId("matches").textContent !== said) fill(byId("matches"), said);
  }

  #position() {
    const { filter, selected } = this.#state;
    if (!filter) return "";
    const all = filter.matches.length.toLocaleString("en");
    const at = firstWhere(filter.matches, (step) => step >= selected);
    if (filter.matches.length > 1 && filter.matches[at] === selected)
      return `${(at + 1).toLocaleString("en")} of ${all}`;
    return `${all} ${filter.matches.length === 1 ? "match" : "matches"}`;
  }

  /** @param {string} status */
  #chip(status) {
    const toggle = () => {
      if (!this.#statuses.delete(status)) this.#statuses.add(status);
      this.#changed();
    };
    const count = el("span.muted", (this.#counts.get(status) ?? 0).toLocaleString("en"));
    return withAttributes(button("chip", toggle, sign(status), status, count), {
      "aria-pressed": this.#statuses.has(status),
      "data-key": status,
    });
  }
}
