// A run's steps as they stood when it was loaded. A step is a number: its place in the tree's order.
import { Details } from "./details.js";

/** @typedef {"name" | "kind" | "model" | "role" | "status" | "took" | "own" | "cost" | "total" | "file"} WordColumn */

/**
 * A value for each step. Times are milliseconds into the run. A session, or a parent that is in no log, has line 0.
 * @typedef {Record<WordColumn | "parent" | "line" | "lane" | "track", number[]>
 *   & Record<"start" | "end", (number | null)[]>} Columns
 */

/**
 * The pack `run/ID`.
 * @typedef {object} RunPack
 * @property {string} [version] Only the server gives it.
 * @property {string} title
 * @property {string} verdict
 * @property {boolean} content
 * @property {boolean} has_chat
 * @property {[string, string | null][]} headline
 * @property {string | null} selection
 * @property {string[]} notes
 * @property {number} start_ms Since the epoch.
 * @property {number} span_ms
 * @property {import("./scale.js").Idle} idle
 * @property {Columns} steps
 * @property {string[]} words
 * @property {string[]} lanes
 * @property {string[]} statuses
 * @property {number[]} outside The ancestors that the page's selection leaves out.
 * @property {number[]} open The steps that were running.
 * @property {number} steps_per_chunk
 * @property {import("./charts.js").Charts} charts
 * @property {import("./findings.js").Finding | null} cause
 * @property {import("./findings.js").Finding[]} findings
 * @property {number} finding_count
 * @property {string | null} more_findings
 * @property {import("./findings.js").Doubt[]} doubts
 * @property {string | null} more_doubts
 * @property {[number, number, number][]} critical Each stretch of the path: its step, start and end.
 * @property {string} critical_label
 */

export class Outline {
  /** @param {string} id @param {RunPack} data */
  constructor(id, data) {
    this.id = id;
    this.data = data;
    this.steps = data.steps;
    this.count = data.steps.parent.length;
    this.outside = new Set(data.outside);
    this.open = new Set(data.open);
    this.details = new Details(this);

    const { parent, lane } = this.steps;
    /** @type {Set<number>} The steps at which the tree enters a lane: roots, and a parent's first child in another. */
    this.openers = new Set();
    const entered = new Set();
    this.depth = new Int32Array(this.count);
    /** The step after each step's last descendant. */
    this.after = new Int32Array(this.count);
    for (let step = 0; step < this.count; step++) {
      this.after[step] = step + 1;
      if (parent[step] >= 0) this.depth[step] = this.depth[parent[step]] + 1;
      if (parent[step] >= 0 && lane[parent[step]] === lane[step]) continue;
      const way = `${parent[step]} ${lane[step]}`;
      if (parent[step] < 0 || !entered.has(way)) this.openers.add(step);
      entered.add(way);
    }
    for (let step = this.count - 1; step >= 0; step--) {
      if (parent[step] >= 0) this.after[parent[step]] = Math.max(this.after[parent[step]], this.after[step]);
    }
  }

  /** @param {WordColumn} column @param {number} step */
  word(column, step) {
    return this.data.words[this.steps[column][step]];
  }

  /** @param {number} step */
  laneName(step) {
    return this.data.lanes[this.steps.lane[step]];
  }

  /** Whether a step is a row of a log that the page holds in full. @param {number} step */
  isWhole(step) {
    return this.steps.line[step] > 0 && !this.outside.has(step);
  }

  /** @param {number} step */
  hasChildren(step) {
    return this.after[step] > step + 1;
  }

  /** FILE:LINE, or "" for a step that is no row. @param {number} step */
  place(step) {
    return this.steps.line[step] ? `${this.word("file", step)}:${this.steps.line[step]}` : "";
  }

  /** The steps at a line of any file. @param {number} line */
  atLine(line) {
    const found = [];
    for (let at = this.steps.line.indexOf(line); at >= 0; at = this.steps.line.indexOf(line, at + 1)) found.push(at);
    return found;
  }

  /** From the root down. @param {number} step */
  ancestors(step) {
    const found = [];
    for (let up = this.steps.parent[step]; up >= 0; up = this.steps.parent[up]) found.push(up);
    return found.reverse();
  }

  /** @param {number} step */
  findingsAt(step) {
    return this.data.findings.filter((finding) => finding.step === step);
  }
}
