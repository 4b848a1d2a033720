// One aligned step: the old run's side, and the new run's.
import { el, withAttributes } from "../common/dom.js";
import { badge } from "../common/marks.js";
import { drawValue } from "../common/values.js";
import { link } from "../shell/frame.js";
import { drawWords } from "./words.js";

/**
 * @typedef {"old" | "new"} Which
 * @typedef {{ status?: string, figures?: string, place?: string }} Side
 * @typedef {{ name: string, words?: import("./words.js").Words, old?: any, new?: any }} Field
 *
 * @typedef {object} DiffRow
 * @property {"equal" | "added" | "removed" | "changed" | "moved"} op
 * @property {number} depth
 * @property {string} lane
 * @property {string} name
 * @property {Side | null} old
 * @property {Side | null} new
 * @property {string[]} [notes]
 * @property {Field[]} [fields]
 * @property {any} [facts] All of a step that only one run has.
 * @property {string} [preview]
 *
 * @typedef {Record<Which, string> | null} RunIds The runs that can be opened from here, if any.
 */

const OP_SIGNS = { equal: "", added: "+", removed: "−", changed: "~", moved: "↕" };
const DEEPEST_INDENT = 10;
/** @type {Which[]} */
export const SIDES = ["old", "new"];

/** @param {DiffRow} row @param {boolean} withLane @param {boolean} isFirst @param {RunIds} runs */
export function drawPair(row, withLane, isFirst, runs) {
  const fields = (row.fields ?? []).map(drawField);
  const sides = SIDES.map((which) => {
    const side = row[which];
    if (!side) return el("div.side.absent");
    const own = fields.map((field) => field[which]);
    const body = [
      own.length > 0 && el("dl.members", own),
      row.facts && Object.keys(row.facts).length > 0 && drawValue(row.facts),
      row.op !== "equal" && side.place && drawPlace(side.place, runs?.[which]),
    ];
    return el(`div.side.${which}`, drawHead(row, side, which, withLane), body.some(Boolean) && el("div.body", body));
  });
  const pair = el(`div.pair.op-${row.op}`, isFirst && el("div.divergence", "First divergence"), sides);
  pair.style.setProperty("--depth", String(Math.min(row.depth, DEEPEST_INDENT)));
  return withAttributes(pair, { tabindex: -1 });
}

/** @param {DiffRow} row @param {Side} side @param {Which} which @param {boolean} withLane */
function drawHead(row, side, which, withLane) {
  const isLast = which === "new" || !row.new;
  return el(
    "div.step",
    el("span.op", OP_SIGNS[row.op]),
    row.op !== "equal" && el("span.which", which),
    el("span.name", row.name),
    withLane && el("span.tag", row.lane),
    side.status && side.status !== "ok" && badge(side.status),
    isLast && row.op !== "equal" && el("span.what", [row.op, ...(row.notes ?? [])].join(", ")),
    withAttributes(el("span.preview", row.preview), { title: row.preview ?? "" }),
    el("span.figure", side.figures),
  );
}

/** @param {string} place @param {string | undefined} run */
function drawPlace(place, run) {
  return el("code.muted", run ? link("place", { run, step: place }, place) : place);
}

/** @param {Field} field */
function drawField(field) {
  const words = field.words && drawWords(field.words);
  const isTold = words || "old" in field || "new" in field;
  /** @param {Which} which */
  const side = (which) => {
    const value = words?.[which] ?? (which in field && el(`div.only-${which}`, drawValue(field[which])));
    return el("div", el("dt", field.name), el("dd", value || el("span.muted", isTold ? "(none)" : "differs")));
  };
  return { old: side("old"), new: side("new") };
}
