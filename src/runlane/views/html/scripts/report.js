// Puts the report together.
import { showCharts } from "./charts.js";
import { showDetails } from "./detail.js";
import { byId } from "./dom.js";
import { Filters } from "./filters.js";
import { listenToKeys } from "./keys.js";
import { keepAddress } from "./links.js";
import { unpack } from "./packs.js";
import { Run } from "./run.js";
import { showSummary } from "./summary.js";
import { watchTheme } from "./theme.js";
import { Timeline } from "./timeline.js";
import { Tree } from "./tree.js";

function showTab(name) {
  for (const each of ["steps", "charts"]) {
    byId(each).hidden = each !== name;
    byId(`show-${each}`).ariaPressed = each === name;
  }
  byId("filters").hidden = name !== "steps";
}

function startReport(run) {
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
  watchTheme(() => timeline.recolour());
  listenToKeys(run, tree, timeline);
  if (!keepAddress(run)) run.select(run.data.cause?.step ?? run.steps.line.findIndex(Boolean));
}

startReport(new Run(await unpack(0)));
