// @ts-nocheck
// The address names the chosen step as FILE:LINE, so that it can be passed on.
import { amend } from "../shell/address.js";

export function keepAddress(run) {
  run.addEventListener("select", () => amend(addressOf(run, run.selected)));
}

/** A line of another tool's log can hold several steps, and a session has no line. `n` tells those apart. */
function stepsAt(run, place) {
  const line = Number(place.split(":").at(-1));
  return [...run.steps.line.keys()].filter((step) => run.steps.line[step] === line && run.place(step) === place);
}

export function stepAt(run, address) {
  if (!address.has("step")) return -1;
  return stepsAt(run, address.get("step"))[(address.get("n") ?? 1) - 1] ?? -1;
}

function addressOf(run, step) {
  const number = stepsAt(run, run.place(step)).indexOf(step) + 1;
  return { step: run.place(step), n: number > 1 ? number : null };
}
