// @ts-nocheck
// Puts the report together.

import { byId } from "../common/dom.js";
import { mount, setTitle } from "../shell/frame.js";
import { load } from "../shell/source.js";
import { onThemeChange } from "../shell/theme.js";
import { showCharts } from "./charts.js";
import { showDetails } from "./detail.js";
import { Filters } from "./filters.js";
import { listenToKeys } from "./keys.js";
import { keepAddress, stepAt } from "./links.js";
import { Run } from "./run.js";
import { showSummary } from "./summary.js";
import { Timeline } from "./timeline.js";
import { Tree } from "./tree.js";

function showTab(name) {
  for (const each of ["steps", "charts"]) {
    byId(each).hidden = each !== name;
    byId(`show-${each}`).ariaPressed = each === name;
  }
  byId("filters").hidden = name !== "steps";
}

export async function openRun(element, address) {
  const id = address.get("run");
  const run = new Run(id, await load(`run/${id}`));
  const closing = new AbortController();
  mount(element, "run");
  setTitle(run.data.title);
  showSummary(run, (step) => {
    run.select(step, true);
    byId("tree").focus();
  });
  showCharts(run.data.charts, run.data.span_ms);
  for (const name of ["steps", "charts"]) byId(`show-${name}`).addEventListener("click", () => showTab(name));
  // These hear of a selection in this order: the steps must be in view, and unfiltered, before they are scrolled to.
  run.addEventListener("select", () => showTab("steps"));
  new Filters(run);
  const timeline = new Timeline(run);
  const tree = new Tree(run);
  showDetails(run);
  timeline.recolour();
  onThemeChange(() => timeline.recolour(), closing.signal);
  listenToKeys(run, tree, timeline, closing.signal);
  const show = (address) => {
    const step = stepAt(run, address);
    if (step >= 0) run.select(step, true);
    else run.select(run.data.cause?.step ?? run.steps.line.findIndex(Boolean));
  };
  show(address);
  keepAddress(run);
  return { show, refresh() {}, close: () => closing.abort() };
}
