// Builds elements from the tree that Python parsed Markdown to. Only the tags named here can come of it.
import { button, el, fill, withAttributes } from "../common/dom.js";
import { marked } from "../common/values.js";

/** @typedef {string | [string, string | number | null, ...MarkdownNode[]]} MarkdownNode A text, or tag and detail. */

const PLAIN_TAGS = new Set("p ul li blockquote hr em strong s code thead tbody tr".split(" "));
const WEB = /^(https?:\/\/|mailto:)/i;
const SAYS_COPIED_MS = 1500;

/**
 * A text's element, and the buttons that copy it and show it as it was written.
 * @param {string} text @param {MarkdownNode[] | undefined} tree @param {string} plain The element for a text with no tree.
 */
export function textWithTools(text, tree, plain) {
  const body = el("div");
  /** @param {boolean} isRaw */
  const show = (isRaw) => {
    fill(
      body,
      tree && !isRaw ? el("div.chat-text.md", tree.map(drawMarkdown)) : el(tree ? "pre" : plain, marked(text)),
    );
    raw.ariaPressed = String(isRaw);
  };
  const raw = button("chat-action", () => show(raw.ariaPressed !== "true"), "Raw");
  show(false);
  return [body, el("div.chat-tools", tree && raw, copyButton("text", text))];
}

/**
 * @param {MarkdownNode} node
 * @returns {import("../common/dom.js").Child}
 */
function drawMarkdown(node) {
  if (typeof node === "string") return marked(node);
  const [tag, logged, ...nodes] = node;
  const detail = String(logged ?? "");
  const children = nodes.map(drawMarkdown);
  if (PLAIN_TAGS.has(tag)) return el(tag, children);
  // A message's headings are no part of the page's own outline.
  if (/^h[1-6]$/.test(tag)) return el(`p.md-heading.md-${tag}`, children);
  if (tag === "a" && WEB.test(detail))
    return withAttributes(el("a", children), { href: detail, title: detail, target: "_blank", rel: "noreferrer" });
  if (tag === "ol") return withAttributes(el("ol", children), { start: detail || 1 });
  if (tag === "th" || tag === "td") return withAttributes(el(tag, children), { "data-align": detail });
  if (tag === "table") return withAttributes(el("div.md-table", el("table", children)), { tabindex: 0 });
  if (tag === "image") return el("span.chat-attachment", "image: ", children, ` (${detail})`);
  if (tag === "pre")
    return el("div.md-code", el("div.chat-tools", detail, copyButton("code", nodes.join(""))), el("pre", children));
  return withAttributes(el("span.md-path", children), { title: detail });
}

/** @param {string} what @param {string} text */
export function copyButton(what, text) {
  const copy = button("chat-action", () => {
    copy.textContent = copied(text) ? "Copied" : "Not copied";
    setTimeout(() => copy.replaceChildren("Copy"), SAYS_COPIED_MS);
  });
  copy.append("Copy");
  return withAttributes(copy, { title: `Copy the ${what}`, "aria-live": "polite" });
}

/**
 * A notebook's frame may not use `navigator.clipboard`, while the copy command works anywhere.
 * @param {string} text
 */
function copied(text) {
  /** @param {ClipboardEvent} event */
  const give = (event) => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", give);
  const isDone = document.execCommand("copy");
  document.removeEventListener("copy", give);
  return isDone;
}
