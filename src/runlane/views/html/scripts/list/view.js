// The list of runs and, with `view=trends`, their trends.
// The address also holds q, verdict, tag, group (with by), failure, sort, reverse and pick.
import { button, byId, el, fill, isShortcut, pairs, withAttributes } from "../common/dom.js";
import { sign } from "../common/marks.js";
import { address, amend, go } from "../shell/address.js";
import { link, mount, rememberList, setTitle, showNotes } from "../shell/frame.js";
import { isServed, load, Missing, wordsOf } from "../shell/source.js";
import { holdsWords, inOrder, listed } from "./choice.js";
import { Searches } from "./search.js";
import { RunsTable } from "./table.js";
import { countOfRuns, showTrends } from "./trends.js";

/** @typedef {import("./packs.js").RunsPack} RunsPack @typedef {import("./packs.js").TrendsPack} TrendsPack */

const NO_FILTERS = { q: null, verdict: null, tag: null, group: null, failure: null };

/**
 * Where the reader left the list, for when they come back to it.
 * @type {{ address: string, scrolled: number, limit: number, run: string | null } | undefined}
 */
let left;

/** @type {import("../shell/router.js").Opener} */
export async function openList(element, address) {
  const pack = await load("runs");
  mount(element, "list");
  const list = new RunsView(pack);
  await list.open(address);
  return list;
}

class RunsView {
  #address = address();
  #table = new RunsTable((id) => this.#pick(id), address);
  #search = byId("run-search", HTMLInputElement);
  #searches = new Searches(() => this.#draw());
  #closing = new AbortController();
  /** @type {{ by: string | null, pack?: TrendsPack, trouble?: string } | undefined} */
  #trends;
  /** @type {Map<string, HTMLElement>} */
  #chips = new Map();

  /** @param {RunsPack} pack */
  constructor(pack) {
    this.pack = pack;
    this.#search.placeholder = isServed ? "Search runs and what they say  /" : "Search runs  /";
    this.#search.addEventListener("input", () => this.#note({ q: this.#search.value }));
    byId("show-runs").addEventListener("click", () => go({ view: null }));
    byId("show-trends").addEventListener("click", () => go({ view: "trends" }));
    const by = byId("trend-by", HTMLSelectElement);
    by.addEventListener("change", () => go({ by: by.value, group: null }));
    addEventListener("keydown", (event) => this.#onKey(event), { signal: this.#closing.signal });
    this.#showTop();
  }

  /** @param {URLSearchParams} address */
  async open(address) {
    const back = left?.address === String(address) ? left : undefined;
    this.#table.limit = back?.limit ?? this.#table.limit;
    await this.show(address);
    if (!back) return;
    scrollTo(0, back.scrolled);
    if (back.run) this.#table.focus(back.run);
  }

  /** @param {URLSearchParams} address */
  async show(address) {
    const onTrends = address.get("view") === "trends";
    if (onTrends !== (this.#address.get("view") === "trends")) scrollTo(0, 0);
    this.#address = address;
    this.#search.value = address.get("q") ?? "";
    byId("runs").hidden = byId("run-filters").hidden = onTrends;
    byId("trends").hidden = !onTrends;
    fill(byId("astray"), address.has("view") && !onTrends && `The list has no view "${address.get("view")}".`);
    byId("show-runs").ariaPressed = String(!onTrends);
    byId("show-trends").ariaPressed = String(onTrends);
    if (this.#needsTrends() && this.#trends?.by !== address.get("by")) {
      this.#trends = undefined;
      fill(byId("trend-outcome"), el("span.muted", "Looking for trends…"));
      await this.#loadTrends();
    }
    this.#draw();
  }

  async refresh() {
    this.pack = await load("runs");
    this.#searches.expire();
    if (this.#needsTrends()) await this.#loadTrends();
    else this.#trends = undefined;
    this.#showTop();
    this.#draw();
  }

  close() {
    left = { address: String(this.#address), scrolled: scrollY, limit: this.#table.limit, run: address().get("run") };
    rememberList(this.#address);
    this.#closing.abort();
    this.#searches.close();
    this.#table.close();
  }

  #needsTrends() {
    return this.#address.get("view") === "trends" || this.#address.has("group") || this.#address.has("failure");
  }

  async #loadTrends() {
    const by = this.#address.get("by");
    try {
      const pack = await load("trends", by ? { by } : undefined);
      if (JSON.stringify(pack) !== JSON.stringify(this.#trends?.pack)) showTrends(pack, by);
      this.#trends = { by, pack };
    } catch (error) {
      this.#trends = undefined;
      const reason = error instanceof Missing ? `These runs cannot be grouped by "${by}".` : wordsOf(error);
      fill(byId("trend-outcome"), reason, by && link("link", { view: "trends" }, "Use the usual groups"));
      fill(byId("trend-panels"));
    }
  }

  /** @param {import("../shell/address.js").Changes} changes */
  #note(changes) {
    amend(changes);
    this.#address = address();
    this.#draw();
  }

  /** @param {string} id */
  #pick(id) {
    const picked = this.#picked();
    this.#note({
      pick: String(picked.includes(id) ? picked.filter((each) => each !== id) : [...picked, id].slice(-2)),
    });
  }

  #picked() {
    return listed(this.#address, "pick")
      .filter((id) => this.pack.runs.some((run) => run.id === id))
      .slice(0, 2);
  }

  #showTop() {
    const { title, headline, notes, selection, runs } = this.pack;
    setTitle(title);
    fill(byId("title"), title);
    fill(byId("headline"), pairs(headline));
    fill(byId("selection"), selection);
    byId("run-table").classList.toggle("no-tokens", !runs.some((run) => run.figures.tokens[0]));
    showNotes(notes);
  }

  #draw() {
    const address = this.#address;
    const words = address.get("q")?.trim() ?? "";
    const hits = this.#searches.hits(words);
    const [holds, passes] = [holdsWords(words), this.#filter()];
    const found = this.pack.runs.filter((run) => passes(run) && (hits.has(run.id) || holds(run)));
    const verdicts = listed(address, "verdict");
    const runs = verdicts.length ? found.filter((run) => verdicts.includes(run.verdict)) : found;
    this.#table.showOrder(address);
    this.#table.show(inOrder(runs, address, this.pack.verdicts), hits, words, this.#picked());
    this.#showChips(found, verdicts);
    this.#showPicked();

    const all = this.pack.runs.length;
    const count = runs.length < all && `${runs.length.toLocaleString("en")} of ${countOfRuns(all)}`;
    fill(byId("run-count"), [count, this.#searches.state].filter(Boolean).join(" · "));
    const why = all
      ? ["No run matches. ", button("link", () => go(NO_FILTERS), "Show all")]
      : "No runs yet. They appear here as they are logged.";
    fill(byId("no-runs"), why).hidden = runs.length > 0 || this.#searches.isBusy;
  }

  /** The test of a run for the tag, the group and the failure that the address names. */
  #filter() {
    const [tag, group, failure] = ["tag", "group", "failure"].map((key) => this.#address.get(key));
    const trends = this.#trends?.pack;
    const inGroup = new Set(trends?.groups.find(({ name }) => name === group)?.runs);
    const failed = new Set(trends?.failures.flatMap(({ signature, runs }) => (signature === failure ? runs : [])));
    return (/** @type {import("./packs.js").ListedRun} */ run) =>
      (!tag || run.tags.includes(tag)) && (!group || inGroup.has(run.id)) && (!failure || failed.has(run.id));
  }

  /** @param {import("./packs.js").ListedRun[]} found @param {string[]} chosen */
  #showChips(found, chosen) {
    const offered = [...new Set([...this.pack.verdicts, ...chosen.filter((each) => /^\w+$/.test(each))])];
    if (String(offered) !== String([...this.#chips.keys()])) {
      this.#chips = new Map(offered.map((verdict) => [verdict, button("chip", () => this.#toggle(verdict))]));
      fill(byId("run-verdicts"), [...this.#chips.values()]);
    }
    for (const [verdict, chip] of this.#chips) {
      const count = found.filter((run) => run.verdict === verdict).length;
      fill(chip, sign(verdict), verdict, el("span.muted", count.toLocaleString("en")));
      chip.ariaPressed = String(chosen.includes(verdict));
    }
    const narrowing = ["tag", "group", "failure"]
      .filter((key) => this.#address.has(key))
      .map((key) => {
        const value = this.#address.get(key);
        const chip = button("chip.narrowing", () => go({ [key]: null }), el("span.name", value), "×");
        return withAttributes(chip, {
          "aria-label": `Remove the filter ${value}`,
          title: `Remove the filter ${value}`,
        });
      });
    fill(byId("run-narrowing"), narrowing);
  }

  /** @param {string} verdict */
  #toggle(verdict) {
    const chosen = listed(this.#address, "verdict");
    go({
      verdict: String(chosen.includes(verdict) ? chosen.filter((each) => each !== verdict) : [...chosen, verdict]),
    });
  }

  #showPicked() {
    const ids = this.#picked();
    const oldestFirst = this.pack.runs
      .map(({ id }) => id)
      .filter((id) => ids.includes(id))
      .reverse();
    const action =
      ids.length > 1
        ? link("compare", { compare: String(oldestFirst) }, "Compare the two")
        : "Pick one more run to compare it with";
    fill(
      byId("picked"),
      el("span", action),
      button("link", () => this.#note({ pick: null }), "Clear"),
    ).hidden = !ids.length;
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    if (byId("runs").hidden) return;
    const key = isShortcut(event) ? event.key.toLowerCase() : "";
    const inSearch = event.target === this.#search;
    if (key === "/") this.#search.focus();
    else if (key === "j" || key === "k") this.#table.move(key === "j" ? 1 : -1);
    else if (inSearch && (event.key === "Enter" || event.key === "ArrowDown")) this.#table.move(1);
    else if (inSearch && event.key === "Escape") {
      this.#search.value = "";
      this.#note({ q: null });
    } else return;
    event.preventDefault();
  }
}
