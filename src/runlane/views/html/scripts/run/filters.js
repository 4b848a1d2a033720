// @ts-nocheck
// Search, and the filters by lane and status.
import { button, byId, el, fill } from "../common/dom.js";
import { sign } from "../common/marks.js";
import { flatText } from "../common/values.js";

export class Filters {
  #search = byId("search");
  #lane = byId("lane");
  #statuses = new Set();
  #texts = [];
  #applying = Promise.resolve();

  constructor(run) {
    this.run = run;
    for (const [number, lane] of run.data.lanes.entries()) this.#lane.add(new Option(lane.name, number));
    this.#lane.hidden = run.data.lanes.length < 2;
    fill(byId("statuses"), run.data.statuses.length > 1 && run.data.statuses.map((each) => this.#chip(each)));
    this.#lane.addEventListener("change", () => this.#apply());
    this.#search.addEventListener("input", () => this.#apply());
    this.#search.addEventListener("keydown", async (event) => {
      if (event.key === "Escape") byId("tree").focus();
      if (event.key !== "Enter") return;
      await this.#applying;
      run.selectNext((step) => run.matches?.[step], event.shiftKey ? -1 : 1);
    });
    // A finding or a link can lead to a step that the filters hide.
    run.addEventListener("select", ({ detail }) => {
      if (detail.zoom && run.matches && !run.matches[run.selected]) this.#clear();
    });
  }

  #chip([status, count]) {
    const toggle = () => {
      if (!this.#statuses.delete(status)) this.#statuses.add(status);
      chip.ariaPressed = this.#statuses.has(status);
      this.#apply();
    };
    const chip = button("chip", toggle, sign(status), status, el("span.muted", count));
    chip.ariaPressed = false;
    return chip;
  }

  #clear() {
    this.#search.value = this.#lane.value = "";
    this.#statuses.clear();
    for (const chip of byId("statuses").children) chip.ariaPressed = false;
    this.#apply();
  }

  #apply() {
    this.#applying = this.#match();
  }

  async #match() {
    const { run } = this;
    const typed = this.#search.value;
    const terms = typed.toLowerCase().split(/\s+/).filter(Boolean);
    while (terms.length && this.#texts.length < run.count) {
      byId("matches").value = "Searching…";
      await this.#readMore();
      if (typed !== this.#search.value) return;
    }
    const lane = this.#lane.value ? Number(this.#lane.value) : -1;
    const passes = (_, step) =>
      (lane < 0 || run.steps.lane[step] === lane) &&
      (!this.#statuses.size || (run.steps.line[step] > 0 && this.#statuses.has(run.word("status", step)))) &&
      terms.every((term) => this.#texts[step].includes(term));
    const matches = terms.length || lane >= 0 || this.#statuses.size ? Uint8Array.from(run.steps.line, passes) : null;
    const found = matches?.reduce((sum, flag, step) => sum + (flag && run.steps.line[step] > 0), 0);
    byId("matches").value = matches ? `${found.toLocaleString("en")} ${found === 1 ? "match" : "matches"}` : "";
    run.filter(matches, lane);
  }

  async #readMore() {
    const { run } = this;
    await run.load(this.#texts.length);
    for (let step = this.#texts.length; step < run.count; step++) {
      const details = run.details(step);
      if (!details) break;
      const names = ["name", "kind", "model"].map((column) => run.word(column, step));
      const parts = [...names, run.laneName(step), details.facts.Id ?? "", ...Object.values(details.content)];
      this.#texts.push(flatText(parts).toLowerCase());
    }
  }
}
