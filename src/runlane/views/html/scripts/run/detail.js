// @ts-nocheck
// The pane that shows the chosen step in full.
import { button, byId, el, fill, pairs } from "../common/dom.js";
import { badge } from "../common/marks.js";
import { drawValue } from "../common/values.js";

const MOST_CRUMBS = 6;
const UNFINISHED = { running: " so far", interrupted: " until last seen" };

export function showDetails(run) {
  const pane = byId("detail");
  run.addEventListener("select", async () => {
    const step = run.selected;
    await run.load(step);
    if (step !== run.selected) return;
    const { facts, content } = run.details(step);
    fill(
      pane,
      crumbs(run, step),
      el(
        "div.detail-head",
        el("h2", run.word("name", step)),
        run.word("kind", step) !== "session" && badge(run.word("status", step)),
      ),
      el("dl.facts", pairs(factsOf(run, step, facts))),
      Object.entries(content).map(([title, value]) => section(title, value)),
      !run.data.content && el("p.muted", "This page was made without prompts, arguments, outputs and errors."),
    );
    pane.dataset.role = run.word("role", step);
    pane.scrollTop = 0;
  });
}

function crumbs(run, step) {
  const path = run.ancestors(step);
  const links = path.slice(-MOST_CRUMBS).map((up) => button("link", () => run.select(up), run.word("name", up)));
  return path.length > 0 && el("div.crumbs", path.length > MOST_CRUMBS && el("span", "…"), links);
}

function factsOf(run, step, facts) {
  const word = (column) => run.word(column, step);
  const unlessName = (column) => word(column) !== word("name") && word(column);
  const aside = (text) => el("span.muted", ` · ${text}`);
  return [
    ["Lane", run.laneName(step)],
    ["Kind", unlessName("kind")],
    ["Model", unlessName("model")],
    ["Started", facts.Started],
    [
      "Took",
      word("took") && [
        word("took"),
        UNFINISHED[word("status")],
        word("own") && aside(`${word("own")} outside its children`),
      ],
    ],
    ["Cost", word("cost")],
    ["Cost in all", word("total")],
    ["Tokens", facts.Tokens],
    ["Source", run.place(step) && el("code", run.place(step))],
    ["Id", facts.Id && el("code", facts.Id)],
  ];
}

function section(title, value) {
  return el(title === "Error" ? "div.part.fault" : "div.part", el("h3", title), el("div.value", drawValue(value)));
}
