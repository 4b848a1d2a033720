// The address names a step as FILE:LINE, or a session by its name. Where several share that, `n` tells them apart.

/** @typedef {import("./outline.js").Outline} Outline */

/** -1 if the run has no such step. @param {Outline} run @param {URLSearchParams} address */
export function stepAt(run, address) {
  return stepsCalled(run, address.get("step") ?? "")[Number(address.get("n") ?? 1) - 1] ?? -1;
}

/** @param {Outline} run @param {number} step */
export function addressOf(run, step) {
  if (step < 0) return { step: null, n: null };
  const name = run.place(step) || run.word("name", step);
  const number = stepsCalled(run, name).indexOf(step) + 1;
  return { step: name, n: number > 1 ? number : null };
}

/** @param {Outline} run @param {string} name */
function stepsCalled(run, name) {
  const nodes = run.atLine(0).filter((step) => !name || run.word("name", step) === name);
  const line = Number(name.match(/:(\d+)$/)?.[1]);
  if (nodes.length || !line) return nodes;
  const steps = run.atLine(line);
  const exact = steps.filter((step) => run.place(step) === name);
  if (exact.length) return exact;
  // Files are named from the folder that they share, and that moves up as a live run gains more of them.
  const deeper = steps.filter((step) => run.place(step).endsWith(`/${name}`));
  return new Set(deeper.map((step) => run.place(step))).size === 1 ? deeper : [];
}
