// Two runs of an offline report, figure by figure. Aligning their steps takes the logs, which the page does not have.
import { byId, el, fill, withAttributes } from "../common/dom.js";
import { badge } from "../common/marks.js";
import { marked } from "../common/values.js";
import { link, mount, setTitle, showNotes } from "../shell/frame.js";
import { load, Missing } from "../shell/source.js";
import { listed } from "./choice.js";
import { MEASURES } from "./packs.js";

/**
 * @typedef {import("./packs.js").ListedRun} ListedRun
 * @typedef {{ title: string, note: string | null, rows: { name: string, calls: string, time: string, cost: string }[] }} Breakdown
 */

/** @type {import("../shell/router.js").Opener} */
export async function openSideBySide(element, address) {
  /** @type {import("./packs.js").RunsPack} */
  const pack = await load("runs");
  const ids = listed(address, "compare");
  const runs = ids.flatMap((id) => pack.runs.filter((run) => run.id === id));
  if (runs.length !== 2 || ids.length !== 2) throw new Missing(String(ids));
  /** @type {Breakdown[][]} */
  const tables = await Promise.all(ids.map(async (id) => (await load(`run/${id}`)).charts.tables));

  mount(element, "sides");
  setTitle("Two runs");
  fill(byId("selection"), pack.selection);
  const heads = runs.map((run) => el("th", link("link", { run: run.id }, marked(run.title))));
  const titles = [...new Set(tables.flat().map(({ title }) => title))];
  fill(
    byId("sides"),
    el("thead", el("tr", el("th", "Run"), heads)),
    el("tbody", wholeRows(runs)),
    titles.map((title) =>
      breakdownRows(
        title,
        tables.map((own) => own.find((table) => table.title === title)),
      ),
    ),
  );
  showNotes(pack.notes);
  return { show() {}, refresh() {}, close() {} };
}

/** @param {ListedRun[]} runs */
function wholeRows(runs) {
  /** @param {string} label @param {(run: ListedRun) => string} text */
  const told = (label, text) => runs.some(text) && row(label, runs.map(text));
  return [
    row(
      "Started",
      runs.map((run) => run.when),
      false,
    ),
    row(
      "Verdict",
      runs.map((run) => run.verdict),
      undefined,
      badge,
    ),
    told("Cause", (run) => run.cause),
    told("Warnings", (run) => run.warnings),
    MEASURES.map(([name, label]) => {
      const [one, other] = runs.map((run) => run.figures[name]);
      // Two figures can differ by less than their rounding.
      return row(label, [one[1], other[1]], one[0] !== other[0] || one[1] !== other[1]);
    }),
    told("Tags", (run) => run.tags.join("\n")),
    row(
      "Files",
      runs.map((run) => run.files.join("\n")),
      false,
    ),
  ];
}

/** @param {string} title @param {(Breakdown | undefined)[]} tables */
function breakdownRows(title, tables) {
  const names = new Set(tables.flatMap((table) => table?.rows.map(({ name }) => name) ?? []));
  // A run that names no tool has no such table, and its calls would seem to be missing.
  if (tables.includes(undefined)) names.delete("(none)");
  const rows = [...names].map((name) => {
    const texts = tables.map((table) => {
      const found = table?.rows.find((each) => each.name === name);
      if (!found) return table?.note ? "not among its largest" : "";
      const calls = `${found.calls} ${found.calls === "1" ? "call" : "calls"}`;
      return [calls, found.time, found.cost].filter((text) => text !== "–").join(" · ");
    });
    return row(name, texts);
  });
  return el("tbody", el("tr", withAttributes(el("th.sides-title", title), { colspan: 3, scope: "rowgroup" })), rows);
}

/**
 * @param {string} label @param {string[]} texts @param {boolean} differs Whether to mark the row.
 * @param {(text: string) => import("../common/dom.js").Child} draw
 */
function row(label, texts, differs = texts[0] !== texts[1], draw = marked) {
  const head = withAttributes(el("th", label, differs && el("span.differs", " ≠")), { scope: "row" });
  return el(
    differs ? "tr.unequal" : "tr",
    head,
    texts.map((text) => el("td", text ? draw(text) : "–")),
  );
}
