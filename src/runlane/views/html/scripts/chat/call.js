// A tool call with its result, and the edits that it asked for.
import { el, withAttributes } from "../common/dom.js";
import { badge, sign } from "../common/marks.js";
import { drawValue, marked } from "../common/values.js";
import { clipped, fold } from "./folds.js";
import { copyButton, textWithTools } from "./markdown.js";

/**
 * @typedef {{ text: string, tree?: import("./markdown.js").MarkdownNode[], name?: string, is_error?: true }} Result
 * @typedef {{ kind: string, reason: string }} Warning
 * @typedef {{ key: string, thread: string, notes: string[] }} Heading
 *
 * @typedef {object} Edit
 * @property {string} path
 * @property {string} verb
 * @property {number} added
 * @property {number} removed
 * @property {string[][]} lines A sign and a text, or a sign and the text before, in and after what changed.
 *
 * @typedef {object} Call
 * @property {string} [name]
 * @property {string} [gist]
 * @property {[any]} [arguments] Those that `edits` do not show.
 * @property {Edit[]} [edits]
 * @property {string[][]} [tasks] The status and text of each entry of a to-do list.
 * @property {true} [is_malformed]
 * @property {true} [is_outline] A selection left it out, and it only leads to a subagent.
 * @property {Result} [result]
 * @property {string} [status] Any but ok.
 * @property {string} [took]
 * @property {string} [place]
 * @property {Warning[]} [warnings]
 * @property {Heading[]} [subagents]
 *
 * @typedef {object} Links The ways out of a message, which only the conversation has.
 * @property {(place: string) => HTMLElement} toStep
 * @property {(heading: Heading) => HTMLElement} toThread
 */

const RESULT_LINES = 3;
const PROSE_LINES = 8;
const EDIT_LINES = 24;
/** @type {Record<string, string>} */
const LINE_TAGS = { "+": "ins", "-": "del", " ": "div", "@": "div.chat-gap" };

/** @param {Call} call @param {Links} [links] */
export function drawCall(call, links) {
  const status = call.status ?? (call.result?.is_error ? "error" : null);
  const line = [
    el("span.chat-call-name", call.name),
    el(call.gist?.includes(" ") ? "span.chat-gist" : "span.chat-gist.is-path", el("bdi", marked(call.gist ?? ""))),
    call.is_malformed && el("span.tag", "not JSON"),
    status && badge(status),
    call.took && el("span.figure", call.took),
  ];
  const given = el(
    "div.chat-arguments",
    call.arguments ? drawValue(call.arguments[0]) : !call.edits && !call.is_outline && el("p.muted", "No arguments."),
    call.place && links?.toStep(call.place),
  );
  const lacks = call.is_outline ? "Not selected." : !status && "No result was logged.";
  const drawn = el(
    status ? `div.chat-call.has-trouble.is-${status}` : "div.chat-call",
    fold("chat-call-head", line, given, !links && !call.edits),
    call.edits?.map((edit) => drawEdit(edit, call.edits?.length !== 1)),
    call.tasks && el("ul.chat-tasks", call.tasks.map(drawTask)),
    call.subagents?.map((heading) => links?.toThread(heading)),
    call.result ? drawResult(call.result, false) : links && lacks && el("p.chat-result.muted", lacks),
    call.warnings?.map(drawWarning),
  );
  return call.place ? withAttributes(drawn, { "data-place": call.place }) : drawn;
}

/** @param {Result} result @param {boolean} isAlone Whether no call above says what it answers. */
export function drawResult(result, isAlone) {
  const { text, tree } = result;
  const [body, tools] = textWithTools(text, tree, "pre");
  const lines = tree || result.is_error ? PROSE_LINES : RESULT_LINES;
  const drawn = el(
    "div.chat-result",
    text ? [tools, clipped(body, text.split("\n"), lines)] : el("span.muted", "(empty)"),
  );
  if (!isAlone) return drawn;
  const head = el("div.chat-result-head", `Result of ${result.name ?? "a tool"}`, result.is_error && badge("error"));
  return el(result.is_error ? "div.chat-call.has-trouble.is-error" : "div.chat-call", head, drawn);
}

/** @param {Warning} warning */
export function drawWarning({ kind, reason }) {
  return el(`p.chat-warning.is-${kind}`, sign(kind), el("b", kind.replace("_", " ")), el("span", reason));
}

/** @param {string[]} task */
function drawTask([status, text]) {
  const mark = el("span", status === "completed" ? "✓" : status === "in_progress" ? "▸" : "○");
  return el("li", withAttributes(mark, { role: "img", "aria-label": status, title: status }), el("span", marked(text)));
}

/** @param {Edit} edit @param {boolean} isNamed */
function drawEdit(edit, isNamed) {
  const lines = edit.lines.map(([mark, before, changed, after]) =>
    el(LINE_TAGS[mark], marked(before), changed && el("mark", marked(changed)), marked(after ?? "")),
  );
  const texts = edit.lines.map(([, ...parts]) => parts.join(""));
  const asText = edit.lines.map(([mark], at) => (edit.verb === "write" ? "" : mark.replace("@", "@@ ")) + texts[at]);
  return el(
    "div.chat-edit",
    el(
      "div.chat-edit-head",
      el("span", edit.verb, isNamed && [" ", el("code", edit.path)]),
      edit.added > 0 && el("span.chat-added", `+${edit.added}`),
      edit.removed > 0 && el("span.chat-removed", `−${edit.removed}`),
      lines.length > 0 && copyButton(edit.verb === "write" ? "file" : "diff", asText.join("\n")),
    ),
    clipped(el("div.chat-diff", lines), texts, EDIT_LINES),
  );
}
