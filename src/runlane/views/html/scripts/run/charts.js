// @ts-nocheck
// Spend over time, and time and cost by tool, model and lane. Sizes arrive as fractions of the largest.
import { ticks } from "../common/axis.js";
import { byId, el, fill, shape, withAttributes } from "../common/dom.js";

export function showCharts({ spend, tables }, spanMs) {
  const [first, ...others] = tables.map(breakdown);
  fill(byId("charts"), spendChart(spend, spanMs || 1), first, others.length > 0 && el("div.stack", others));
}

function spendChart({ series, amounts }, spanMs) {
  const heading = el("h2", "Spend over time");
  if (!series.length)
    return el("section.panel.chart.wide", heading, el("p.muted", "No step has both a time and a cost."));
  const times = ticks(0, spanMs, spanMs / 5).map(([time, text]) => [time / spanMs, text]);
  const description = series.map(({ label }) => label).join("; ");
  const plot = shape(
    "svg",
    { viewBox: "0 0 1 1", preserveAspectRatio: "none", role: "img", "aria-label": `Spend over time: ${description}` },
    amounts.map(([share]) => shape("path", { class: "rule", d: `M0 ${1 - share}H1` })),
    series.map(({ role, points }) => {
      const line = `M0 1${points.map(([x, y]) => `H${x}V${1 - y}`).join("")}H1`;
      return shape(
        "g",
        { class: `role-${role}` },
        shape("path", { class: "area", d: `${line}V1Z` }),
        shape("path", { class: "curve", d: line }),
      );
    }),
  );
  const scale = (side, marks) =>
    marks.map(([share, text]) => {
      const mark = el(`span.from-${side}`, text);
      mark.style[side] = `${100 * share}%`;
      return mark;
    });
  const legend = el(
    "ul.legend",
    series.map(({ role, label }) => el("li", el(`span.dot.role-${role}`), label)),
  );
  return el(
    "section.panel.chart.wide",
    el("div.chart-head", heading, legend),
    el("div.plot", plot, scale("bottom", amounts), scale("left", times)),
  );
}

function breakdown({ title, subject, role, rows, note }) {
  const head = el(
    "tr",
    el("th", subject),
    el("th.number", "Calls"),
    el("th.number", "Errors"),
    el("th.measure", "Own time"),
    el("th.measure", "Cost"),
  );
  const body = rows.map((row) =>
    el(
      "tr",
      withAttributes(el("th", row.name), { scope: "row", title: row.name }),
      el("td.number", row.calls),
      el("td.number", row.errors),
      measure(role, row.time, row.time_share),
      measure(role, row.cost, row.cost_share),
    ),
  );
  return el(
    "section.panel.chart",
    el("h2", title),
    el("table", el("thead", head), el("tbody", body)),
    note && el("p.muted", note),
  );
}

function measure(role, text, share) {
  const bar = el(`div.meter.role-${role}`, text);
  bar.style.setProperty("--share", `${100 * share}%`);
  return el("td", bar);
}
