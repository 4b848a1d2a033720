// @ts-nocheck
// One aligned step: the old run's side, and the new run's.
import { el, withAttributes } from "../common/dom.js";
import { badge } from "../common/marks.js";
import { drawValue, marked } from "../common/values.js";

const OP_SIGNS = { equal: "", added: "+", removed: "−", changed: "~", moved: "↕" };
const DEEPEST_INDENT = 10;

export function drawPair(row, withLane, isFirst) {
  const pair = el(`div.pair.op-${row.op}`, drawSide(row, "old", withLane), drawSide(row, "new", withLane));
  if (isFirst) pair.prepend(el("div.divergence", "First divergence"));
  pair.style.setProperty("--depth", Math.min(row.depth, DEEPEST_INDENT));
  return withAttributes(pair, { tabindex: -1 });
}

function drawSide(row, which, withLane) {
  const side = row[which];
  if (!side) return el("div.side.absent");
  const isLast = which === "new" || !row.new;
  const head = el(
    "div.step",
    el("span.op", OP_SIGNS[row.op]),
    el("span.name", row.name),
    withLane && el("span.tag", row.lane),
    side.status && side.status !== "ok" && badge(side.status),
    isLast && row.op !== "equal" && el("span.what", [row.op, ...row.notes].join(", ")),
    el("span.preview", row.preview),
    el("span.figure", side.figures),
  );
  const body = [
    row.fields?.length > 0 &&
      el(
        "dl.members",
        row.fields.map((field) => drawField(field, which)),
      ),
    row.facts && Object.keys(row.facts).length > 0 && drawValue(row.facts),
    row.op !== "equal" && side.place && el("code.muted", side.place),
  ];
  return el(`div.side.${which}`, head, body.some(Boolean) && el("div.body", body));
}

function drawField([name, words], which) {
  const [own, tag] = which === "old" ? ["removed", "del"] : ["added", "ins"];
  const parts = words
    .filter(([op]) => op === "equal" || op === own)
    .map(([op, text]) => el(op === own ? tag : "span", marked(text)));
  const told = parts.length ? el("div.text", parts) : el("span.muted", words.length ? "(none)" : "differs");
  return el("div", el("dt", name), el("dd", told));
}
