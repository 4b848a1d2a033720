// What got worse and since when, the charts of each group, and the failures that have something in common.
import { byId, el, fill, withAttributes } from "../common/dom.js";
import { sign } from "../common/marks.js";
import { marked } from "../common/values.js";
import { link } from "../shell/frame.js";
import { drawChart } from "./chart.js";

/** @param {import("./packs.js").TrendsPack} pack @param {string | null} by What the address groups by. */
export function showTrends(pack, by) {
  const { outcome, tone, scope, choices, groups, failures, notes } = pack;
  fill(byId("trend-outcome"), el(`span.badge.is-${tone}`, sign(tone), outcome), el("span.muted", scope));
  const select = byId("trend-by", HTMLSelectElement);
  if (String([...select.options].map(({ value }) => value)) !== String(choices)) {
    fill(
      select,
      choices.map((name) => new Option(name === "none" ? "nothing" : name, name)),
    );
  }
  select.value = pack.by;

  const box = byId("trend-panels");
  const focused = box.contains(document.activeElement) && document.activeElement?.getAttribute("href");
  const scrolled = scrollY;
  const worse = groups.filter((group) => group.regressions.length > 0);
  fill(
    box,
    worse.map((group) => drawGroup(group, by)),
    failures.length > 0 &&
      el("section.panel.trend", el("h2", "Failures"), el("ul.failure-groups", failures.map(drawFailure))),
    groups.slice(worse.length).map((group) => drawGroup(group, by)),
    notes.length > 0 &&
      el(
        "section.panel.trend",
        el("h2", "Not compared"),
        notes.map((note) => el("p.muted", note)),
      ),
  );
  [...box.querySelectorAll("a")].find((each) => each.getAttribute("href") === focused)?.focus({ preventScroll: true });
  scrollTo(0, scrolled);
}

/** @param {number} count */
export function countOfRuns(count) {
  return `${count.toLocaleString("en")} ${count === 1 ? "run" : "runs"}`;
}

/** @param {import("./packs.js").Group} group @param {string | null} by */
function drawGroup(group, by) {
  const runs = link("link", { group: group.name, by }, countOfRuns(group.runs.length));
  return el(
    "section.panel.trend",
    el("div.trend-head", el("h2", marked(group.name)), runs),
    group.regressions.map(drawRegression),
    el(
      "div.trend-charts",
      group.charts.map((chart) => drawChart(chart, group)),
    ),
  );
}

/** @param {import("./packs.js").Regression} regression */
function drawRegression({ first, since, runs, rises, why }) {
  return el(
    "div.regression",
    el("p", el("strong", `Worse since ${since}`), `, ${runs}. `, link("link", { run: first }, "Open the first")),
    el(
      "dl",
      rises.map(([metric, change]) => [el("dt", metric), el("dd", el("strong", change))]),
      why.length > 0 && [el("dt", "with it"), why.map((reason) => el("dd", marked(reason)))],
    ),
  );
}

/** @param {import("./packs.js").FailureGroup} group */
function drawFailure({ signature, example, runs, when, is_new }) {
  const line = link(
    "failure-group",
    { failure: signature },
    el("strong", countOfRuns(runs.length)),
    el("span", is_new && el("span.badge.is-denied", "new"), marked(signature)),
    el("span.muted", when),
  );
  return el("li", withAttributes(line, { title: `The latest: ${example}` }));
}
