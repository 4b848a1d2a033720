// The address names the chosen step as FILE:LINE, so that it can be passed on.

export function keepAddress(run) {
  const follow = () => {
    const step = stepAt(run, new URLSearchParams(location.hash.slice(1)));
    if (step >= 0) run.select(step, true);
    return step >= 0;
  };
  addEventListener("hashchange", follow);
  // Browsers limit how often an address may change, and a notebook's frame has none.
  let waiting;
  run.addEventListener("select", () => {
    clearTimeout(waiting);
    if (location.protocol !== "about:")
      waiting = setTimeout(() => history.replaceState(null, "", addressOf(run, run.selected)), 100);
  });
  return follow();
}

/** A line of another tool's log can hold several steps, and a session has no line. `n` tells those apart. */
function stepsAt(run, place) {
  const line = Number(place.split(":").at(-1));
  return [...run.steps.line.keys()].filter((step) => run.steps.line[step] === line && run.place(step) === place);
}

function stepAt(run, address) {
  if (!address.has("step")) return -1;
  return stepsAt(run, address.get("step"))[(address.get("n") ?? 1) - 1] ?? -1;
}

function addressOf(run, step) {
  const number = stepsAt(run, run.place(step)).indexOf(step) + 1;
  const place = encodeURIComponent(run.place(step)).replaceAll("%3A", ":").replaceAll("%2F", "/");
  return `#step=${place}${number > 1 ? `&n=${number}` : ""}`;
}
