// What the reader has chosen in a run. The parts of the page listen to it, and know nothing of each other.

/** @typedef {import("./outline.js").Outline} Outline */

/**
 * @typedef {object} Filter
 * @property {number[]} matches In the tree's order.
 * @property {Uint8Array} kept For each step: MATCH, ANCESTOR of one, or 0.
 * @property {string[]} terms The words that were searched for.
 */
export const ANCESTOR = 1;
export const MATCH = 2;

/**
 * How a step came to be chosen.
 * - pointer: a click or tap on its row or bar
 * - key: a move to a neighbour
 * - jump: the next match or failure
 * - link: a finding, a breadcrumb or another link within the page
 * - address: Back, or the address that the page was opened with
 * - page: the page's own choice, with which the address has nothing to do
 * @typedef {"pointer" | "key" | "jump" | "link" | "address" | "page"} Way
 */

/** @typedef {(step: number) => number} Moved Gives a step's number in the newer outline, or -1. */

/** @template T */
class Listeners {
  /** @type {((value: T) => void)[]} */
  #all = [];

  /** @param {(value: T) => void} listener */
  add(listener) {
    this.#all.push(listener);
  }

  /** @param {T} value */
  tell(value) {
    for (const listener of this.#all) listener(value);
  }
}

export class RunState {
  /** -1 while no step is chosen. */
  selected = -1;
  /** @type {Filter | null} */
  filter = null;
  /** @type {Listeners<Way>} */
  onSelect = new Listeners();
  /** @type {Listeners<void>} */
  onFilter = new Listeners();
  /** @type {Listeners<Moved>} A newer outline has taken the place of `run`. */
  onRenew = new Listeners();

  /** @param {Outline} run @param {AbortSignal} closing Work that ends after this must leave the next view alone. */
  constructor(run, closing) {
    this.run = run;
    this.closing = closing;
  }

  /** Whether a step has a row and a bar. @param {number} step */
  shows(step) {
    return !this.filter || this.filter.kept[step] > 0;
  }

  /** Whether a step is shown for its own sake. @param {number} step */
  matches(step) {
    return this.filter ? this.filter.kept[step] === MATCH : !this.run.outside.has(step);
  }

  /** @param {number} step @param {Way} way */
  select(step, way) {
    this.selected = step;
    this.onSelect.tell(way);
  }

  /**
   * Select the nearest match in a direction that passes `test`, going round at the ends.
   * @param {1 | -1} direction @param {(step: number) => boolean} [test]
   */
  selectNext(direction, test = () => true) {
    const { count } = this.run;
    const from = this.selected < 0 && direction < 0 ? 0 : this.selected;
    for (let distance = 1; distance <= count; distance++) {
      const step = (from + direction * distance + 2 * count) % count;
      if (this.matches(step) && test(step)) return this.select(step, "jump");
    }
  }

  /** @param {Filter | null} filter */
  narrow(filter) {
    this.filter = filter;
    this.onFilter.tell();
  }

  /** @param {Outline} run @param {Filter | null} filter @param {Moved} moved */
  renew(run, filter, moved) {
    const line = this.selected < 0 ? [] : [...this.run.ancestors(this.selected), this.selected];
    this.selected = moved(line.findLast((step) => moved(step) >= 0) ?? -1);
    this.run = run;
    this.filter = filter;
    this.onRenew.tell(moved);
  }
}
