// Both runs, step by step. Equal steps are folded, and a long listing is drawn a part at a time.
import { button, fill } from "../common/dom.js";
import { drawPair } from "./rows.js";

/** @typedef {{ from: number, to: number, open: (at?: number) => void }} Fold */

const AT_ONCE = 300;
const SHORTEST_FOLD = 4;

export class DiffLines {
  /** @type {Map<number, HTMLElement>} */
  #drawn = new Map();
  /** @type {Set<Fold>} */
  #folds = new Set();
  /** The row that the reader was last at. */
  current = -1;

  /**
   * @param {HTMLElement} box @param {import("./view.js").DiffPack} pack @param {import("./rows.js").RunIds} runs
   * @param {() => void} onMove Called when `current` has changed.
   */
  constructor(box, pack, runs, onMove) {
    this.pack = pack;
    this.rows = pack.rows;
    this.runs = runs;
    this.onMove = onMove;
    /** The rows that differ. */
    this.changes = [...this.rows.keys()].filter((at) => this.rows[at].op !== "equal");
    this.wanted = wantedRows(this.rows);
    fill(box, this.#stretch(0, this.rows.length, false));
  }

  /** @param {number} at */
  goTo(at) {
    [...this.#folds].find(({ from, to }) => from <= at && at < to)?.open(at);
    const pair = this.#drawn.get(at);
    pair?.focus({ preventScroll: true });
    pair?.scrollIntoView({ block: "start" });
    // In one column, the new side's edit can lie a screen below the old side's.
    pair?.querySelector("del, ins")?.scrollIntoView({ block: "nearest" });
    this.#moveTo(at);
  }

  /** @param {1 | -1} direction */
  goToChange(direction) {
    const { changes, current } = this;
    const at = direction > 0 ? changes.find((at) => at > current) : changes.findLast((at) => at < current);
    if (at !== undefined) this.goTo(at);
  }

  /** @param {number} at */
  #moveTo(at) {
    this.current = at;
    this.onMove();
  }

  /**
   * Elements for some rows, and folds for those that are left out.
   * @param {number} from @param {number} to @param {boolean} unfolded
   */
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

  /** @param {number} at */
  #pair(at) {
    const row = this.rows[at];
    const withLane = this.pack.with_lanes && (row.op !== "equal" || row.lane !== this.rows[at - 1]?.lane);
    const pair = drawPair(row, withLane, at === this.pack.first, this.runs);
    pair.addEventListener("focusin", () => this.#moveTo(at));
    this.#drawn.set(at, pair);
    return pair;
  }

  /** @param {number} from @param {number} to @returns {HTMLElement} */
  #fold(from, to) {
    const allEqual = this.rows.slice(from, to).every((row) => row.op === "equal");
    const open = (at = from) => {
      this.#folds.delete(fold);
      element.replaceWith(...(at > from ? [this.#fold(from, at)] : []), ...this.#stretch(at, to, allEqual));
      this.#drawn.get(at)?.focus({ preventScroll: true });
    };
    const label = `Show ${(to - from).toLocaleString("en")} ${allEqual ? "equal" : "more"} steps`;
    const element = button("fold", () => open(), label);
    const fold = { from, to, open };
    this.#folds.add(fold);
    return element;
  }
}

/**
 * A flag for each change, its neighbours, and the steps that it lies under.
 * @param {import("./rows.js").DiffRow[]} rows
 */
function wantedRows(rows) {
  const changed = (/** @type {number} */ at) => at in rows && rows[at].op !== "equal";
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
