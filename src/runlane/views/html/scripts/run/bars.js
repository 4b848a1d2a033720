// Where the timeline's bars lie, indexed so that a frame costs as much as its pixels, however many steps there are.

export const TRACK = 23;
export const LANE_GAP = 6;

/** @typedef {{ start: number, end: number }} Stretch Between two spots of the axis. */
/** @typedef {Stretch & { step: number, track: Track }} Bar */
/**
 * A row of a lane. Its lists are in time order. `dimmed` are shown only as the ancestors of others.
 * @typedef {{ top: number, lit: Bar[], dimmed: Bar[], troubled: Bar[], critical: Stretch[] }} Track
 */
/** @typedef {{ name: string, top: number, height: number }} Lane */

/**
 * The first index from `low` on at which `test` holds, given that it holds at all later ones.
 * @template T
 * @param {T[]} items @param {(item: T) => boolean} test
 */
export function firstWhere(items, test, low = 0) {
  let high = items.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (test(items[middle])) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** The bars of the steps that the tree shows. */
export class Bars {
  /** @type {Track[]} Top to bottom. */
  tracks = [];
  /** @type {Lane[]} */
  lanes = [];
  height = 0;
  /** @type {(Bar | undefined)[]} */
  #byStep;

  /** @param {import("./state.js").RunState} state @param {import("./scale.js").Scale} scale */
  constructor(state, scale) {
    const { steps, count, data } = state.run;
    const ok = data.words.indexOf("ok");
    /** @type {Track[][]} With a hole for each track that has no bar. */
    const byLane = data.lanes.map(() => []);
    this.#byStep = new Array(count);
    for (let step = 0; step < count; step++) {
      const [start, end] = [steps.start[step], steps.end[step]];
      if (start === null || end === null || !state.shows(step)) continue;
      const tracks = byLane[steps.lane[step]];
      tracks[steps.track[step]] ??= { top: 0, lit: [], dimmed: [], troubled: [], critical: [] };
      const bar = { step, start: scale.spot(start), end: scale.spot(end), track: tracks[steps.track[step]] };
      this.#byStep[step] = bar;
      if (!state.matches(step)) bar.track.dimmed.push(bar);
      else (steps.status[step] === ok ? bar.track.lit : bar.track.troubled).push(bar);
    }
    for (const [step, start, end] of data.critical) {
      this.of(step)?.track.critical.push({ start: scale.spot(start), end: scale.spot(end) });
    }
    for (const [lane, tracks] of byLane.entries()) this.#addLane(data.lanes[lane], tracks.filter(Boolean));
  }

  /** @param {string} name @param {Track[]} tracks */
  #addLane(name, tracks) {
    if (!tracks.length) return;
    for (const [row, track] of tracks.entries()) {
      track.top = this.height + LANE_GAP + row * TRACK;
      for (const bars of [track.lit, track.dimmed, track.troubled, track.critical])
        bars.sort((a, b) => a.start - b.start || a.end - b.end);
      this.tracks.push(track);
    }
    const height = tracks.length * TRACK + 2 * LANE_GAP;
    this.lanes.push({ name, top: this.height, height });
    this.height += height;
  }

  /** @param {number} step */
  of(step) {
    return this.#byStep[step];
  }

  /**
   * The bar at a spot and a height, or the nearest within `slack`. A speck beats a bar, being harder to hit.
   * @param {number} spot @param {number} y @param {number} slack
   * @returns {Bar | undefined}
   */
  at(spot, y, slack) {
    const track = this.tracks[firstWhere(this.tracks, (each) => each.top + TRACK > y)];
    if (!track || track.top > y) return undefined;
    const distance = (/** @type {Bar} */ bar) => Math.max(0, bar.start - spot, spot - bar.end);
    const near = [track.troubled, track.lit, track.dimmed].flatMap((bars) => {
      const next = firstWhere(bars, (bar) => bar.start > spot);
      return bars.slice(Math.max(0, next - 2), next + 1);
    });
    const cost = (/** @type {Bar} */ bar) => distance(bar) + Math.min(slack, bar.end - bar.start);
    return near.filter((bar) => distance(bar) <= slack).sort((a, b) => cost(a) - cost(b))[0];
  }
}
