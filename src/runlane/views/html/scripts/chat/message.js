// Draws a message, for the conversation and for the detail pane.
import { el, withAttributes } from "../common/dom.js";
import { badge } from "../common/marks.js";
import { drawValue, marked } from "../common/values.js";
import { drawCall, drawResult, drawWarning } from "./call.js";
import { clipped, fold } from "./folds.js";
import { textWithTools } from "./markdown.js";

/**
 * @typedef {object} Message
 * @property {string} speaker
 * @property {string} [text]
 * @property {import("./markdown.js").MarkdownNode[]} [tree] The text, parsed, if it has any Markdown.
 * @property {string} [thinking]
 * @property {string[]} [attachments]
 * @property {import("./call.js").Call[]} [calls]
 * @property {import("./call.js").Result[]} [results] Those that answer no call above.
 * @property {number} [number] Its place among the model calls.
 * @property {string[]} [notes]
 * @property {{ share?: number, label?: string, growth?: string }} [context]
 * @property {string} [place]
 * @property {string} [status] Any but ok.
 * @property {string} [error]
 * @property {import("./call.js").Warning[]} [warnings]
 *
 * @typedef {object} Exchange One model call.
 * @property {string} [gist] The reply on one line.
 * @property {string} [earlier] How many messages of its request are not in `given`.
 * @property {Message[]} [given]
 * @property {Message} [reply]
 * @property {{ title: string, value: any }} [tools]
 * @property {[any]} [settings]
 *
 * @typedef {import("./call.js").Links} Links
 */

/** How many lines show at first. The words of any other speaker are folded away. @type {Record<string, number>} */
const OPEN_LINES = { user: 16, assistant: 60 };
const KNOWN_SPEAKERS = ["user", "assistant", "compaction", "history"];
const LONGEST_PREVIEW = 200;

/** What each part was drawn from, so that a message that grows keeps the parts that it had. */
const sources = /** @type {WeakMap<Element, string>} */ (new WeakMap());

/**
 * @param {Message} message @param {Links} [links]
 * @param {HTMLElement} [drawn] What an earlier form of the message was drawn as, to be brought up to date.
 */
export function drawMessage(message, links, drawn) {
  const { speaker, text, tree, thinking, attachments, error, status } = message;
  const look = KNOWN_SPEAKERS.includes(speaker) ? speaker : "other";
  const element = drawn ?? el(`article.chat-message.from-${look}`);
  const old = [...element.children];
  /** @param {unknown} source @param {() => HTMLElement} draw */
  const part = (source, draw) => {
    const spelled = JSON.stringify(source);
    const at = old.findIndex((each) => sources.get(each) === spelled);
    const made = at < 0 ? draw() : old.splice(at, 1)[0];
    sources.set(made, spelled);
    return made;
  };
  const parts = [
    part([speaker, message.number, message.notes, message.context, status], () => drawHead(message, links)),
    thinking && part({ thinking }, () => drawThinking(thinking)),
    text && part({ text }, () => drawWords(speaker, text, tree)),
    attachments && part({ attachments }, () => el("p.chat-attachments", attachments.map(drawAttachment))),
    ...(message.calls ?? []).map((call) => part(call, () => drawCall(call, links))),
    ...(message.results ?? []).map((result) => part(result, () => drawResult(result, true))),
    error && part({ error }, () => el(`pre.chat-error.is-${status}`, marked(error))),
    ...(message.warnings ?? []).map((warning) => part(warning, () => drawWarning(warning))),
  ].filter((each) => each instanceof Element);
  parts.forEach((each, at) => {
    const there = element.children[at];
    if (there && old.includes(there) && !each.parentNode) succeed(there, each);
    else if (there !== each) element.insertBefore(each, there ?? null);
  });
  for (const each of old) each.remove();
  return element;
}

/** @param {Exchange} exchange */
export function drawExchange({ earlier, given, reply, tools, settings }) {
  return el(
    "div.chat-exchange",
    earlier && el("p.muted", `It was also given ${earlier}.`),
    given?.map((message) => drawMessage(message)),
    reply && drawMessage(reply),
    tools && fold("chat-aside", tools.title, el("div.value", drawValue(tools.value))),
    settings && fold("chat-aside", "Other arguments", el("div.value", drawValue(settings[0])), true),
  );
}

/**
 * Put a part in the place of its earlier form, as when a call gets its result, with the same fold and focus.
 * @param {Element} old @param {Element} made
 */
function succeed(old, made) {
  const hadFocus = old.contains(document.activeElement);
  made.querySelector("details")?.toggleAttribute("open", Boolean(old.querySelector("details")?.open));
  old.replaceWith(made);
  if (hadFocus)
    /** @type {HTMLElement | null} */ (made.querySelector("summary, button"))?.focus({ preventScroll: true });
}

/** @param {Message} message @param {Links} [links] */
function drawHead({ speaker, number, notes, context, status, place }, links) {
  return el(
    "div.chat-head",
    el("span.chat-speaker", speaker, number && el("span.muted", ` #${number}`)),
    status && badge(status),
    el(
      "span.chat-notes",
      notes?.map((note) => el("span", note)),
    ),
    context && drawContext(context),
    place && links?.toStep(place),
  );
}

/** @param {NonNullable<Message["context"]>} context */
function drawContext({ share, label, growth }) {
  const filled = el("span");
  filled.style.width = `${100 * (share ?? 0)}%`;
  const drawn = el(
    "span.chat-context",
    "context",
    label && [el("span.chat-meter", filled), label],
    growth && ` (${growth})`,
  );
  return withAttributes(drawn, {
    title: "The share of the model's window, and the tokens gained since the call before",
  });
}

/** @param {string} thinking */
function drawThinking(thinking) {
  return fold("chat-aside", [el("b", "Thinking"), preview(thinking)], el("div.chat-text.muted", marked(thinking)));
}

/** @param {string} label */
function drawAttachment(label) {
  return el("span.chat-attachment", label);
}

/** @param {string} speaker @param {string} text @param {Message["tree"]} tree */
function drawWords(speaker, text, tree) {
  const [body, tools] = textWithTools(text, tree, "div.chat-text");
  if (Object.hasOwn(OPEN_LINES, speaker))
    return el("div.chat-words", tools, clipped(body, text.split("\n"), OPEN_LINES[speaker]));
  return fold("chat-aside", preview(text), el("div.chat-words", tools, body));
}

/** @param {string} text */
function preview(text) {
  return el("span.preview", text.slice(0, LONGEST_PREVIEW));
}
