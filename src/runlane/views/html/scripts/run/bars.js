// @ts-nocheck
// Where the timeline's bars lie, indexed so that a frame costs as much as its pixels, however many steps there are.

export const TRACK = 23;
export const LANE_GAP = 6;

/** The first index from `low` on at which `test` holds, given that it holds at all later ones. */
export function firstWhere(items, test, low = 0) {
  let high = items.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (test(items[middle])) high = middle;
    else low = middle + 1;
  }
  return low;
}

export class Bars {
  /** Top to bottom. Each has lists of bars in time order: `lit`, `dimmed` by a filter, `troubled` and `critical`. */
  tracks = [];
  lanes = [];
  height = 0;
  #byStep = [];

  constructor(run) {
    const { steps, matches, onlyLane } = run;
    const firstTracks = run.data.lanes.map((lane, number) =>
      onlyLane < 0 || onlyLane === number ? this.#addLane(lane) : -1,
    );
    for (let step = 0; step < run.count; step++) {
      const first = firstTracks[steps.lane[step]];
      if (steps.start[step] === null || first < 0) continue;
      const track = this.tracks[first + steps.track[step]];
      const bar = { step, start: steps.start[step], end: steps.end[step], track };
      this.#byStep[step] = bar;
      if (matches && !matches[step]) track.dimmed.push(bar);
      else track[run.word("status", step) === "ok" ? "lit" : "troubled"].push(bar);
    }
    for (const [step, start, end] of run.data.critical) this.#byStep[step]?.track.critical.push({ start, end });
    for (const track of this.tracks) {
      for (const bars of [track.lit, track.dimmed, track.troubled, track.critical])
        bars.sort((a, b) => a.start - b.start || a.end - b.end);
    }
  }

  #addLane(lane) {
    const first = this.tracks.length;
    if (!lane.tracks) return first;
    for (let row = 0; row < lane.tracks; row++) {
      this.tracks.push({ top: this.height + LANE_GAP + row * TRACK, lit: [], dimmed: [], troubled: [], critical: [] });
    }
    const height = lane.tracks * TRACK + 2 * LANE_GAP;
    this.lanes.push({ name: lane.name, top: this.height, height });
    this.height += height;
    return first;
  }

  of(step) {
    return this.#byStep[step];
  }

  /** The bar at a time and a height, or the nearest within `slack` milliseconds. A speck beats a bar, being harder to hit. */
  at(time, y, slack) {
    const track = this.tracks[firstWhere(this.tracks, (each) => each.top + TRACK > y)];
    if (!track || track.top > y) return null;
    const distance = (bar) => Math.max(0, bar.start - time, time - bar.end);
    const near = [track.troubled, track.lit, track.dimmed].flatMap((bars) => {
      const next = firstWhere(bars, (bar) => bar.start > time);
      return bars.slice(Math.max(0, next - 2), next + 1);
    });
    const cost = (bar) => distance(bar) + Math.min(slack, bar.end - bar.start);
    return near.filter((bar) => distance(bar) <= slack).sort((a, b) => cost(a) - cost(b))[0] ?? null;
  }
}
