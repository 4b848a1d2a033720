// @ts-nocheck
// Puts the comparison together. Equal steps are folded, and a long listing is drawn a part at a time.

import { button, byId, el, fill, isShortcut } from "../common/dom.js";
import { sign } from "../common/marks.js";
import { mount } from "../shell/frame.js";
import { load } from "../shell/source.js";
import { drawPair } from "./rows.js";

const AT_ONCE = 300;
const SHORTEST_FOLD = 4;

class DiffLines {
  #drawn = new Map();
  #folds = new Set();
  #current = -1;

  constructor({ rows, first, with_lanes }) {
    Object.assign(this, { rows, first, withLanes: with_lanes });
    this.wanted = wantedRows(rows);
    fill(byId("rows"), this.#stretch(0, rows.length, false));
  }

  /** Elements for some rows, and folds for those that are left out. */
  #stretch(from, to, unfolded) {
    const parts = [];
    while (from < to) {
      let end = from;
      while (!unfolded && end < to && !this.wanted[end]) end++;
      if (parts.length >= AT_ONCE) end = to;
      const folds = end - from >= SHORTEST_FOLD;
      parts.push(folds ? this.#fold(from, end) : this.#pair(from));
      from = folds ? end : from + 1;
    }
    return parts;
  }

  #pair(at) {
    const opensLane = this.withLanes && this.rows[at].lane !== this.rows[at - 1]?.lane;
    const withLane = opensLane || (this.withLanes && this.rows[at].op !== "equal");
    this.#drawn.set(at, drawPair(this.rows[at], withLane, at === this.first));
    return this.#drawn.get(at);
  }

  #fold(from, to) {
    const allEqual = this.rows.slice(from, to).every((row) => row.op === "equal");
    const open = (at = from) => {
      this.#folds.delete(fold);
      element.replaceWith(...(at > from ? [this.#fold(from, at)] : []), ...this.#stretch(at, to, allEqual));
      this.#drawn.get(at)?.focus({ preventScroll: true });
    };
    const element = button(
      "fold",
      () => open(),
      `Show ${(to - from).toLocaleString("en")} ${allEqual ? "equal" : "more"} steps`,
    );
    const fold = { from, to, open };
    this.#folds.add(fold);
    return element;
  }

  goTo(at) {
    [...this.#folds].find(({ from, to }) => from <= at && at < to)?.open(at);
    this.#current = at;
    this.#drawn.get(at).focus({ preventScroll: true });
    this.#drawn.get(at).scrollIntoView({ block: "center" });
  }

  goToChange(direction) {
    let at = this.#current + direction;
    while (this.rows[at]?.op === "equal") at += direction;
    if (this.rows[at]) this.goTo(at);
  }
}

/** A flag for each change, its neighbours, and the steps that it lies under. */
function wantedRows(rows) {
  const changed = (at) => at in rows && rows[at].op !== "equal";
  const wanted = rows.map((_, at) => changed(at - 1) || changed(at) || changed(at + 1));
  let depth = 0;
  for (let at = rows.length - 1; at >= 0; at--) {
    if (changed(at) || rows[at].depth < depth) {
      wanted[at] = true;
      depth = rows[at].depth;
    }
  }
  return wanted;
}

function figureCard([label, before, after, change, steps]) {
  const values = el("strong", before === after ? after : [before, el("span.muted", " → "), after]);
  return el("div.panel", el("dt", label, el("span", change)), el("dd", values, el("div.preview", steps)));
}

export async function openDiff(element, address) {
  const data = await load(`compare/${address.get("compare").replace(",", "/")}`);
  const closing = new AbortController();
  mount(element, "diff");
  const verdict = data.same ? el("span.badge.is-ok", sign("ok"), "same") : el("span.badge.is-denied", "≠ different");
  fill(byId("title"), data.old, el("span.muted", " → "), data.new);
  fill(byId("verdict"), verdict);
  fill(byId("headline"), data.headline);
  fill(byId("figures"), data.figures.map(figureCard));
  for (const which of ["old", "new"]) fill(byId(which), el("span.muted", `${which} `), data[which]);
  fill(
    byId("notes"),
    data.notes.map((note) => el("p", note)),
  );

  const listing = new DiffLines(data);
  byId("jumps").hidden = data.same;
  byId("first").addEventListener("click", () => listing.goTo(data.first));
  byId("previous").addEventListener("click", () => listing.goToChange(-1));
  byId("next").addEventListener("click", () => listing.goToChange(1));
  addEventListener(
    "keydown",
    (event) => {
      const direction = isShortcut(event) && { j: 1, k: -1 }[event.key];
      if (direction) listing.goToChange(direction);
    },
    { signal: closing.signal },
  );
  return { show() {}, refresh() {}, close: () => closing.abort() };
}
