// The sign of each status, so that colour is never all that tells them apart.
import { el, withAttributes } from "./dom.js";

/** @type {Record<string, string>} */
export const SIGNS = {
  ok: "✓",
  error: "✕",
  failed: "✕",
  denied: "⊘",
  interrupted: "↯",
  cancelled: "–",
  running: "▸",
  unknown: "?",
  recovered: "↻",
  handled: "✓",
  loop: "∞",
  cut: "!",
  bad_call: "!",
  suspect_result: "!",
  cache_miss: "!",
  context: "!",
};

/** @param {string} status */
export function sign(status) {
  return withAttributes(el(`span.sign.is-${status}`, SIGNS[status]), { "aria-hidden": "true" });
}

/** @param {string} status */
export function badge(status) {
  return el(`span.badge.is-${status}`, sign(status), status);
}
