// Finds a step again in a newer outline of its run. A step that was open has another place once it has ended.

/** @typedef {import("./outline.js").Outline} Outline */

/** Two spellings of one start may be rounded differently. */
const SLACK_MS = 1;

/**
 * @param {Outline} before @param {Outline} after
 * @returns {import("./state.js").Moved}
 */
export function movesBetween(before, after) {
  const known = new Map([[-1, -1]]);
  return (step) => {
    const found = known.get(step) ?? (before.steps.line[step] ? rowAfter : nodeAfter)(before, after, step);
    known.set(step, found);
    return found;
  };
}

/** @param {Outline} before @param {Outline} after @param {number} step */
function rowAfter(before, after, step) {
  const start = before.steps.start[step];
  const shift = before.data.start_ms - after.data.start_ms;
  /** @param {number} other */
  const gap = (other) => (start === null ? 0 : Math.abs(start + shift - (after.steps.start[other] ?? Infinity)));
  /** @param {Outline} run */
  const alike = (run) =>
    run
      .atLine(before.steps.line[step])
      .filter((other) => isNamesake(before, step, run, other) && run.place(other) === before.place(step));
  const inPlace = alike(after)[alike(before).indexOf(step)];
  if (inPlace !== undefined && gap(inPlace) === 0) return inPlace;
  if (start === null) return -1;

  const near = [];
  for (let other = 0; other < after.count; other++) {
    if (gap(other) <= SLACK_MS && after.steps.line[other] && after.laneName(other) === before.laneName(step))
      near.push(other);
  }
  const named = near.filter((other) => isNamesake(before, step, after, other));
  // A call can be renamed as it ends, for the model that answered it.
  const found = named.length || !before.open.has(step) ? named : near;
  found.sort((a, b) => gap(a) - gap(b) || Math.abs(a - step) - Math.abs(b - step));
  return found[0] ?? inPlace ?? -1;
}

/** A session, or the stand-in for a parent that may have arrived since. @param {Outline} before @param {Outline} after @param {number} step */
function nodeAfter(before, after, step) {
  const same = after.atLine(0).find((other) => isNamesake(before, step, after, other));
  if (same !== undefined || before.steps.parent[step] < 0) return same ?? -1;
  return after.steps.parent[rowAfter(before, after, step + 1)] ?? -1;
}

/** @param {Outline} before @param {number} step @param {Outline} run @param {number} other */
function isNamesake(before, step, run, other) {
  return run.word("name", other) === before.word("name", step) && run.laneName(other) === before.laneName(step);
}
