// Where a time lies on the timeline's axis, on which idle stretches are folded.
import { ticks } from "../common/axis.js";
import { firstWhere } from "./bars.js";

/**
 * @typedef {object} Idle
 * @property {[number, number, string][]} stretches Each one's start, end, and length in words.
 * @property {number} folded_ms How much of the axis each takes.
 * @property {string} label
 */

/** @typedef {{ start: number, end: number, from: number, to: number, label: string }} Fold Its times, and its spots. */

/** A spot is a place on the axis. Outside the folds, it advances by one for each millisecond. */
export class Scale {
  /** @param {Idle} idle @param {boolean} isFolded */
  constructor({ stretches, folded_ms }, isFolded) {
    let saved = 0;
    /** @type {Fold[]} */
    this.folds = (isFolded ? stretches : []).map(([start, end, label]) => {
      const from = start - saved;
      saved += end - start - folded_ms;
      return { start, end, from, to: from + folded_ms, label };
    });
  }

  /** @param {number} time */
  spot(time) {
    const fold = this.folds[firstWhere(this.folds, (each) => each.start > time) - 1];
    return fold ? across(time, fold.start, fold.end, fold.from, fold.to) : time;
  }

  /** @param {number} spot */
  time(spot) {
    const fold = this.folds[firstWhere(this.folds, (each) => each.from > spot) - 1];
    return fold ? across(spot, fold.from, fold.to, fold.start, fold.end) : spot;
  }

  /** @param {number} from @param {number} to */
  foldsBetween(from, to) {
    const first = firstWhere(this.folds, (each) => each.to > from);
    return this.folds.slice(
      first,
      firstWhere(this.folds, (each) => each.from > to, first),
    );
  }

  /**
   * A spot and a label for round times between two spots, about `gap` or more apart. None lies within a fold.
   * @param {number} from @param {number} to @param {number} gap
   */
  ticks(from, to, gap) {
    const edges = [from, ...this.foldsBetween(from, to).flatMap((fold) => [fold.from, fold.to]), to];
    /** @type {[number, string][]} */
    const found = [];
    for (let at = 0; at < edges.length; at += 2) {
      const [start, end] = [this.time(edges[at]), this.time(edges[at + 1])];
      const round = ticks(start, end, gap);
      // A short stretch between two folds may hold no time that is so round.
      const resumed = at > 0 && !round.length ? ticks(start, end, Math.max((end - start) / 3, gap / 100)) : [];
      for (const [time, label] of [...resumed.slice(0, 1), ...round]) {
        const spot = this.spot(time);
        if (!found.length || spot - found[found.length - 1][0] >= 0.8 * gap) found.push([spot, label]);
      }
    }
    return found;
  }
}

/**
 * A value within or after one range, in terms of another.
 * @param {number} value @param {number} low @param {number} high @param {number} otherLow @param {number} otherHigh
 */
function across(value, low, high, otherLow, otherHigh) {
  return value >= high ? otherHigh + value - high : otherLow + ((value - low) * (otherHigh - otherLow)) / (high - low);
}
