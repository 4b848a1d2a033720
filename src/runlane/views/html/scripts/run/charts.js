// Spend over time, and time and cost by tool, model and lane. Sizes arrive as fractions of the largest.
import { ticks } from "../common/axis.js";
import { byId, el, shape, withAttributes } from "../common/dom.js";
import { redraw } from "./redraw.js";

/** @typedef {{ series: { role: string, label: string, points: [number, number][] }[], amounts?: [number, string][] }} Spend */
/** @typedef {Record<"name" | "calls" | "errors" | "time" | "cost", string> & { denied: string | null }} Cells */
/** @typedef {Cells & { time_share?: number, cost_share?: number }} Line */
/** @typedef {{ title: string, subject: string, role: string, rows: Line[], total: Line, note: string | null }} Table */
/** @typedef {{ spend: Spend, tables: Table[] }} Charts */

/** @param {Charts} charts @param {number} spanMs */
export function showCharts(charts, spanMs) {
  redraw(byId("charts"), [charts, spanMs], () => {
    const [first, ...others] = charts.tables.map(breakdown);
    return [spendChart(charts.spend, spanMs || 1), first, others.length > 0 && el("div.stack", others)];
  });
}

/** @param {Spend} spend @param {number} spanMs */
function spendChart({ series, amounts = [] }, spanMs) {
  const heading = el("h2", "Spend over time");
  if (!series.length)
    return el("section.panel.chart.wide", heading, el("p.muted", "No step has both a time and a cost."));
  /** @type {[number, string][]} */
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
  /** @param {"left" | "bottom"} side @param {[number, string][]} marks */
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

/** @param {Table} table */
function breakdown({ title, subject, role, rows, total, note }) {
  const head = el(
    "tr",
    el("th", subject),
    el("th.number", "Calls"),
    el("th.number", "Errors"),
    el("th.measure", "Own time"),
    el("th.measure.money", "Cost"),
  );
  /** @param {Line} row */
  const line = (row) =>
    el(
      "tr",
      withAttributes(el("th", row.name), { scope: "row" }),
      el("td.number", row.calls),
      el("td.number", row.errors),
      el("td", meter(role, row.time, row.time_share)),
      el("td", meter(role, row.cost, row.cost_share), row.denied && el("div.meter.muted", row.denied)),
    );
  return el(
    "section.panel.chart",
    el("h2", title),
    el("table", el("thead", head), el("tbody", rows.map(line)), el("tfoot", line(total))),
    note && el("p.muted", note),
  );
}

/** @param {string} role @param {string} text */
function meter(role, text, share = 0) {
  const bar = el(`div.meter.role-${role}`, text);
  bar.style.setProperty("--share", `${100 * share}%`);
  return bar;
}
