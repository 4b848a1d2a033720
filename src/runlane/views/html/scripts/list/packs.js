// The packs of the list: their types, and the figures that each run has.

/**
 * @typedef {"wall_ms" | "calls" | "tokens" | "cost_usd"} Measure
 * @typedef {[value: number | null, text: string, gap: string | null]} Figure
 *
 * @typedef {object} ListedRun
 * @property {string} id
 * @property {string} title
 * @property {string} verdict
 * @property {number | null} start
 * @property {string} when
 * @property {string} cause
 * @property {string} warnings
 * @property {string[]} tags
 * @property {string[]} files
 * @property {Record<Measure, Figure>} figures
 *
 * @typedef {object} RunsPack
 * @property {string} title
 * @property {[string, string | null][]} headline
 * @property {string[]} verdicts Those that some run has, the worst first.
 * @property {ListedRun[]} runs Newest first.
 * @property {string[]} notes
 * @property {string} [selection]
 *
 * @typedef {{ id: string, step: string | null, n?: number, text: string, count?: number }} Hit
 *
 * @typedef {{ from: number, at: number, to: number, was: number, now: number }} Rise
 * @typedef {{ metric: string, title: string, top: string, heights: (number | null)[], texts: string[], rises: Rise[] }} Chart
 * @typedef {{ first: string, since: string, runs: string, rises: [string, string][], why: string[] }} Regression
 * @typedef {{ name: string, runs: string[], starts: string[], charts: Chart[], regressions: Regression[] }} Group
 * @typedef {{ signature: string, example: string, runs: string[], when: string, is_new: boolean }} FailureGroup
 *
 * @typedef {object} TrendsPack
 * @property {string} outcome
 * @property {string} tone
 * @property {string} scope
 * @property {string} by
 * @property {string[]} choices
 * @property {Group[]} groups
 * @property {FailureGroup[]} failures
 * @property {string[]} notes
 */

/** @type {[Measure, string][]} */
export const MEASURES = [
  ["wall_ms", "Length"],
  ["calls", "Calls"],
  ["tokens", "Tokens"],
  ["cost_usd", "USD"],
];
