// Which runs the address asks for, and in what order.
import { termsOf } from "../common/terms.js";
import { MEASURES } from "./packs.js";

/** @typedef {import("./packs.js").ListedRun} ListedRun */

/** @type {WeakMap<ListedRun, string>} */
const texts = new WeakMap();
const byTitle = new Intl.Collator("en", { numeric: true }).compare;

/** @param {URLSearchParams} address @param {string} key */
export function listed(address, key) {
  return address.get(key)?.split(",") ?? [];
}

/**
 * Whether the list itself shows all of some words for a run.
 * @param {string} words
 */
export function holdsWords(words) {
  const terms = termsOf(words);
  return (/** @type {ListedRun} */ run) => terms.every((term) => textOf(run).includes(term));
}

/**
 * `sort=NAME` puts the newest, worst or largest first, and titles from A. `reverse=1` turns that round.
 * @param {ListedRun[]} runs Newest first. @param {URLSearchParams} address @param {string[]} verdicts
 */
export function inOrder(runs, address, verdicts) {
  const name = sortOf(address);
  const measure = MEASURES.find(([key]) => key === name)?.[0];
  const value = (/** @type {ListedRun} */ run) => (measure ? run.figures[measure][0] : run.start);
  /** @type {(one: ListedRun, other: ListedRun) => number} */
  let compare = (one, other) => (value(other) ?? 0) - (value(one) ?? 0);
  if (name === "title") compare = (one, other) => byTitle(one.title, other.title);
  if (name === "verdict") compare = (one, other) => verdicts.indexOf(one.verdict) - verdicts.indexOf(other.verdict);
  const direction = address.has("reverse") ? -1 : 1;
  // An unknown figure is neither large nor small, so it comes last either way.
  const unknown = (/** @type {ListedRun} */ run) => Number((measure || name === "start") && value(run) === null);
  return runs.toSorted((one, other) => unknown(one) - unknown(other) || direction * compare(one, other));
}

/** @param {URLSearchParams} address */
export function sortOf(address) {
  const name = address.get("sort") ?? "";
  return ["title", "verdict", ...MEASURES.map(([key]) => key)].includes(name) ? name : "start";
}

/** @param {ListedRun} run */
function textOf(run) {
  let text = texts.get(run);
  if (text === undefined) {
    text = [run.title, run.verdict, run.when, run.cause, run.id, ...run.tags, ...run.files].join("\n").toLowerCase();
    texts.set(run, text);
  }
  return text;
}
