// Logged values, drawn so that the text within them reads as text.
import { el } from "./dom.js";

const MARKS = /(\[masked\]|\[cut: [\d,]+ more \w+\])/;
const LONGEST_INLINE = 60;

const isNested = (value) => value !== null && typeof value === "object" && Object.keys(value).length > 0;
const isTurn = (value) => typeof value?.role === "string" && isNested(value);

export function marked(text) {
  return text.split(MARKS).map((part, at) => (at % 2 ? el("span.mark", part) : part));
}

export function drawValue(value) {
  if (typeof value === "string" && value) return el("div.text", marked(value));
  if (!isNested(value)) return el("div.literal", JSON.stringify(value));
  if (isTurn(value)) return drawTurn(value);
  if (!Array.isArray(value)) return el("dl.members", Object.entries(value).map(drawMember));
  if (value.some(isTurn)) return el("div.turns", value.map(drawValue));
  return el(
    "ul.items",
    value.map((item) => el("li", drawValue(item))),
  );
}

function drawMember([key, value]) {
  const isLong =
    isNested(value) || (typeof value === "string" && (value.length > LONGEST_INLINE || value.includes("\n")));
  return el(isLong ? "div.long" : "div", el("dt", key), el("dd", drawValue(value)));
}

function drawTurn({ role, content, ...rest }) {
  return el("div.turn", el("div.role", role), content != null && drawValue(content), isNested(rest) && drawValue(rest));
}

/** The keys and values within a value, on one line. */
export function flatText(value) {
  if (value === null || typeof value !== "object") return String(value);
  if (Array.isArray(value)) return value.map(flatText).join(", ");
  return Object.entries(value)
    .map(([key, member]) => `${key}: ${flatText(member)}`)
    .join(", ");
}
