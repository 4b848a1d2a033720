// Logged values, drawn so that the text within them reads as text.
import { el } from "./dom.js";

const MARKS = /(\[masked\]|\[cut: [\d,]+ more \w+\])/;
const LONGEST_INLINE = 60;
const LONGEST_GIST = 500;
/** A path within a text. The group is its last two parts. */
const LONG_PATH = /(?<![^\s"'=(])(?:~|\.{1,2}|[A-Za-z]:)?(?:[/\\][^\s/\\"']+)+?((?:[/\\][^\s/\\"']+){2})(?![^\s"'])/g;
const LONGEST_PATH = 40;

/** @param {any} value */
const isNested = (value) => value !== null && typeof value === "object" && Object.keys(value).length > 0;
/** @param {any} value */
const isTurn = (value) => typeof value?.role === "string" && isNested(value);

/** @param {string} text */
export function marked(text) {
  return text.split(MARKS).map((part, at) => (at % 2 ? el("span.mark", part) : part));
}

/**
 * @param {any} value
 * @returns {HTMLElement}
 */
export function drawValue(value) {
  if (typeof value === "string" && value)
    return el(value.includes("\n") ? "div.text.lines" : "div.text", marked(value));
  if (!isNested(value)) return el("div.literal", JSON.stringify(value));
  if (isTurn(value)) return drawTurn(value);
  if (!Array.isArray(value)) return el("dl.members", Object.entries(value).map(drawMember));
  if (value.some(isTurn)) return el("div.turns", value.map(drawValue));
  return el(
    "ul.items",
    value.map((item) => el("li", drawValue(item))),
  );
}

/** @param {[string, unknown]} member */
function drawMember([key, value]) {
  const isLong =
    isNested(value) || (typeof value === "string" && (value.length > LONGEST_INLINE || value.includes("\n")));
  return el(isLong ? "div.long" : "div", el("dt", key), el("dd", drawValue(value)));
}

/** @param {Record<string, any>} turn */
function drawTurn({ role, content, parts, ...rest }) {
  const said = partsOf({ content, parts }).map(drawValue);
  return el("div.turn", el("div.role", role), said, isNested(rest) && drawValue(rest));
}

/** What a chat message says. Model APIs wrap each piece of plain text in an object. @param {Record<string, any>} turn */
function partsOf({ content, parts }) {
  const unwrapped = (/** @type {any} */ part) =>
    (part?.type === "text" && Object.keys(part).length === 2 && (part.text ?? part.content)) || part;
  return [content ?? [], parts ?? []].flat().map(unwrapped);
}

/** A value in brief. Of a conversation, only the last message is news, and of a path its end. @param {unknown} value */
export function gist(value) {
  const last = Array.isArray(value) ? value.at(-1) : value;
  const start = flatText(isTurn(last) ? partsOf(last) : value).slice(0, LONGEST_GIST);
  return start.replace(LONG_PATH, (path, end) => (path.length > LONGEST_PATH ? `…${end}` : path));
}

/**
 * The keys and values within a value, on one line.
 * @param {unknown} value
 * @returns {string}
 */
export function flatText(value) {
  if (value === null || typeof value !== "object") return String(value);
  if (Array.isArray(value)) return value.map(flatText).join(", ");
  return Object.entries(value)
    .map(([key, member]) => `${key}: ${flatText(member)}`)
    .join(", ");
}
