// The table of runs. It draws more rows as the reader nears its end, and keeps the elements of rows that stay.

import { button, byId, el, fill, withAttributes } from "../common/dom.js";
import { badge } from "../common/marks.js";
import { anyOf, termsOf } from "../common/terms.js";
import { marked } from "../common/values.js";
import { go, leaveFor } from "../shell/address.js";
import { link } from "../shell/frame.js";
import { sortOf } from "./choice.js";
import { MEASURES } from "./packs.js";

/**
 * @typedef {import("./packs.js").ListedRun} ListedRun
 * @typedef {import("./packs.js").Hit} Hit
 * @typedef {{ row: HTMLElement, box: HTMLInputElement, drawn: string }} Line
 */

const AT_ONCE = 100;
const MOST_TAGS = 6;
const COLUMNS = [["start", "Started"], ["verdict", "Verdict"], ["title", "Run"], ...MEASURES];

export class RunsTable {
  /** @type {Map<string, Line>} */
  #lines = new Map();
  /** @type {ListedRun[]} */
  #runs = [];
  /** @type {Map<string, Hit>} */
  #hits = new Map();
  /** @type {string[]} */
  #picked = [];
  #words = "";
  #body = byId("run-rows");
  #nearEnd = new IntersectionObserver((changes) => changes.at(-1)?.isIntersecting && this.#drawMore(), {
    rootMargin: "600px",
  });
  /** How many rows are drawn at most. */
  limit = AT_ONCE;

  /** @param {(id: string) => void} onPick @param {() => URLSearchParams} address */
  constructor(onPick, address) {
    this.onPick = onPick;
    const heads = COLUMNS.map(([name, label]) => {
      const sort = () => {
        const reverse = sortOf(address()) === name && !address().has("reverse");
        go({ sort: name === "start" ? null : name, reverse: reverse ? 1 : null });
      };
      return withAttributes(el(`th.of-${name}`, button("sorter", sort, label)), { scope: "col", "data-sort": name });
    });
    fill(byId("run-heads"), el("th.of-pick", el("span.unseen-label", "Compare")), heads);
    byId("more-runs").addEventListener("click", () => this.#drawMore());
    this.#nearEnd.observe(byId("more-runs"));
  }

  /** @param {URLSearchParams} address */
  showOrder(address) {
    for (const head of byId("run-heads").children) {
      const name = head.getAttribute("data-sort");
      const ascends = (name === "title") !== address.has("reverse");
      if (name === sortOf(address)) head.setAttribute("aria-sort", ascends ? "ascending" : "descending");
      else head.removeAttribute("aria-sort");
    }
  }

  /** @param {ListedRun[]} runs @param {Map<string, Hit>} hits @param {string} words @param {string[]} picked */
  show(runs, hits, words, picked) {
    // New runs must not push the last rows that were drawn out of the table.
    const lastDrawn = this.#runs[0] === runs[0] ? -1 : runs.findLastIndex((run) => this.#lines.has(run.id));
    if (lastDrawn < this.limit + AT_ONCE) this.limit = Math.max(this.limit, lastDrawn + 1);
    this.#runs = runs;
    this.#hits = hits;
    this.#words = words;
    this.#picked = picked;
    this.#draw();
  }

  /** @param {string} id */
  focus(id) {
    this.#lines.get(id)?.row.querySelector("a")?.focus({ preventScroll: true });
  }

  /** @param {1 | -1} direction */
  move(direction) {
    const row = document.activeElement?.closest("#run-rows > tr");
    const next = row
      ? row[direction > 0 ? "nextElementSibling" : "previousElementSibling"]
      : this.#body.firstElementChild;
    next?.querySelector("a")?.focus();
  }

  close() {
    this.#nearEnd.disconnect();
  }

  #drawMore() {
    if (this.limit >= this.#runs.length) return;
    this.limit += AT_ONCE;
    this.#draw();
  }

  #draw() {
    const lines = new Map(this.#runs.slice(0, this.limit).map((run) => [run.id, this.#line(run)]));
    for (const [id, { row }] of this.#lines) if (!lines.has(id)) row.remove();
    let next = this.#body.firstElementChild;
    for (const { row } of lines.values()) {
      if (row === next) next = next.nextElementSibling;
      else this.#body.insertBefore(row, next);
    }
    this.#lines = lines;
    const left = this.#runs.length - lines.size;
    fill(byId("more-runs"), `Show more of ${left.toLocaleString("en")} others`).hidden = left === 0;
  }

  /** @param {ListedRun} run */
  #line(run) {
    const hit = this.#hits.get(run.id);
    const line = this.#lines.get(run.id) ?? this.#newLine(run);
    const drawn = JSON.stringify([run, hit, hit && this.#words]);
    if (drawn !== line.drawn) update(line.row, cells(run, hit, this.#words));
    line.drawn = drawn;
    line.box.checked = this.#picked.includes(run.id);
    return line;
  }

  /** @param {ListedRun} run @returns {Line} */
  #newLine({ id, title, when }) {
    const box = document.createElement("input");
    withAttributes(box, { type: "checkbox", "aria-label": `Pick to compare: ${title}, ${when}` });
    box.addEventListener("change", () => this.onPick(id));
    const row = el("tr", el("td.of-pick", el("label", box)));
    row.addEventListener("click", ({ target }) => {
      const isControl = target instanceof Element && target.closest("a, button, .of-pick");
      if (!isControl && getSelection()?.isCollapsed) leaveFor({ run: id });
    });
    return { row, box, drawn: "" };
  }
}

/**
 * Puts cells after a row's first. One that has not changed stays, and so keeps the focus and any selected text.
 * @param {HTMLElement} row @param {HTMLElement[]} cells
 */
function update(row, cells) {
  for (const [at, cell] of cells.entries()) {
    const old = row.children[at + 1];
    if (!old) row.append(cell);
    else if (!old.isEqualNode(cell)) {
      const hadFocus = old.contains(document.activeElement);
      old.replaceWith(cell);
      if (hadFocus) cell.querySelector("a")?.focus({ preventScroll: true });
    }
  }
}

/** @param {ListedRun} run @param {Hit | undefined} hit @param {string} words */
function cells(run, hit, words) {
  const title = link("run-title", { run: run.id }, marked(run.title));
  const tags = run.tags.slice(0, MOST_TAGS).map((tag) => {
    return withAttributes(
      button("tag", () => go({ tag }), tag),
      { title: `Only runs with ${tag}` },
    );
  });
  const about = el(
    "td.of-title",
    el(
      "div.run-line",
      withAttributes(title, { title: [run.title, ...run.files.slice(0, 5)].join("\n") }),
      run.warnings && el("span.run-warnings", run.warnings),
      tags,
    ),
    run.cause && withAttributes(el(`div.run-cause.is-${run.verdict}`, marked(run.cause)), { title: run.cause }),
    hit && drawHit(hit, words),
  );
  const figures = MEASURES.map(([name, label]) => {
    const [, text, gap] = run.figures[name];
    return withAttributes(el(`td.of-${name}.run-figure`, text), { "data-label": label, title: gap ?? "" });
  });
  return [el("td.of-start", run.when || "no time"), el("td.of-verdict", badge(run.verdict)), about, ...figures];
}

/** @param {Hit} hit @param {string} words */
function drawHit({ id, step, n, text, count }, words) {
  const parts = text.split(anyOf(termsOf(words))).map((part, at) => (at % 2 ? el("mark", part) : part));
  const more = count !== undefined && count > 1 && ` and ${(count - 1).toLocaleString("en")} more`;
  return link("run-hit", { run: id, step, n, q: words }, el("span", parts), step && el("code", step, more));
}
