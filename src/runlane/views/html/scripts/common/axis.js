// Round times for the timeline's axis.

/** @type {[string, number][]} */
const UNITS = [
  ["d", 864e5],
  ["h", 36e5],
  ["m", 6e4],
];
const CLOCK_STEPS = [15e3, 3e4, 6e4, 12e4, 3e5, 6e5, 18e5, 36e5, 72e5, 216e5, 432e5];

/**
 * [time, label] for each tick between two times, at least `gap` apart. All are milliseconds into the run.
 * @param {number} from @param {number} to @param {number} gap
 */
export function ticks(from, to, gap) {
  const step = roundStep(gap);
  /** @type {[number, string][]} */
  const found = [];
  for (let number = Math.max(0, Math.ceil(from / step)); number * step <= to; number++) {
    found.push([number * step, tickLabel(number * step, step, to)]);
  }
  return found;
}

/** @param {number} gap */
function roundStep(gap) {
  const clockStep = gap > 1e4 && CLOCK_STEPS.find((step) => step >= gap);
  const unit = gap > 1e4 ? 864e5 : 1;
  const power = unit * 10 ** Math.floor(Math.log10(gap / unit));
  return clockStep || Math.max(gap > 1e4 ? unit : 0, ([1, 2, 5].find((times) => times * power >= gap) ?? 10) * power);
}

/** @param {number} time @param {number} step @param {number} last */
function tickLabel(time, step, last) {
  const fixed = (/** @type {number} */ size) => Math.max(0, Math.ceil(Math.log10(size / step) - 1e-9));
  if (!time) return "0";
  if (last < 1000) return `${time.toFixed(fixed(1))} ms`;
  const parts = [];
  for (const [unit, size] of UNITS) {
    if (time >= size) parts.push(`${Math.floor(time / size)}${unit}`);
    time %= size;
  }
  if (time) parts.push(`${(time / 1000).toFixed(fixed(1000))}${parts.length ? "s" : " s"}`);
  return parts.join(" ");
}
