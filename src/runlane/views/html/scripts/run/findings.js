// The cause, the doubts and the other findings, at the top of the page.
import { button, byId, el, fill, withAttributes } from "../common/dom.js";
import { badge } from "../common/marks.js";
import { gist } from "../common/values.js";
import { redraw } from "./redraw.js";

/**
 * @typedef {object} Finding
 * @property {string} kind
 * @property {string} path
 * @property {number} [step] Absent if the page's selection leaves it out.
 * @property {string} [place]
 * @property {string} [note]
 * @property {string} [detail] Only a warning has one.
 * @property {number[]} [evidence] The first of the other steps that show it.
 * @property {number} [evidence_count]
 */

/** @typedef {{ reason: string, hint: string, place: string }} Doubt */

/** @param {Finding} finding */
export function isWarning(finding) {
  return finding.detail !== undefined;
}

export class Findings {
  #state;
  #goTo;
  /** @type {Map<string, string>} Each error that has been loaded, by its place, so that a refresh does not blink. */
  #errors = new Map();

  /** @param {import("./state.js").RunState} state @param {(step: number) => void} goTo */
  constructor(state, goTo) {
    this.#state = state;
    this.#goTo = goTo;
    for (const id of ["doubts", "others"]) {
      const list = byId(id);
      list.addEventListener("scroll", () => this.#countHidden());
      new ResizeObserver(() => this.#countHidden()).observe(list);
      byId(`more-${id}`).addEventListener("click", () => (list.scrollTop += list.clientHeight - 8));
    }
    state.onRenew.add(() => this.#draw());
    this.#draw();
  }

  #draw() {
    const { cause, doubts, more_doubts, findings, more_findings } = this.#state.run.data;
    redraw(byId("cause"), cause, () => cause && this.#causeCard(cause));
    redraw(byId("doubts"), [doubts, more_doubts], () => [doubts.map(doubt), more_doubts && el("li.more", more_doubts)]);
    redraw(byId("others"), [findings, more_findings], () => [
      findings.map((finding) => el("li", this.#line(finding))),
      more_findings && el("li.more", more_findings),
    ]);
    byId("findings").hidden = !cause && !doubts.length && !findings.length;
    this.#countHidden();
  }

  #countHidden() {
    if (this.#state.closing.aborted) return;
    const { findings, finding_count } = this.#state.run.data;
    for (const [id, unlisted] of Object.entries({ doubts: 0, others: finding_count - findings.length })) {
      const { bottom } = byId(id).getBoundingClientRect();
      const items = [...byId(id).querySelectorAll("li:not(.more)")].map((item) => item.getBoundingClientRect());
      const hidden = items.filter((item) => item.top + Math.min(item.height, 40) * 0.75 > bottom).length;
      fill(byId(`more-${id}`), `${(hidden + unlisted).toLocaleString("en")} more ↓`).hidden = !hidden;
    }
  }

  /** @param {Finding} cause */
  #causeCard(cause) {
    return this.#button(
      `cause.is-${cause.kind}`,
      cause,
      el("span.eyebrow", "Cause", path("code", cause.place)),
      path("strong", cause.path),
      this.#error(cause, "span.told"),
      cause.note && el("span.muted", cause.note),
    );
  }

  /** @param {Finding} finding */
  #line(finding) {
    return this.#button(
      "finding",
      finding,
      el("span.kind", badge(finding.kind)),
      path("span.name", finding.path),
      finding.detail ? el("span.preview", finding.detail) : this.#error(finding, "span.preview"),
      el("span.figure", finding.note),
    );
  }

  /** @param {string} classes @param {Finding} finding @param {...import("../common/dom.js").Child} children */
  #button(classes, { step, kind, place }, ...children) {
    const element = button(classes, () => step !== undefined && this.#goTo(step), children);
    return withAttributes(element, { "data-key": `${kind} ${place}` });
  }

  /** Filled in once it is in view, as each may have to load another part of a large run.
   * @param {Finding} finding @param {string} spec
   */
  #error({ step, place, path }, spec) {
    if (step === undefined) return null;
    const line = el(spec, this.#errors.get(`${place} ${path}`));
    const watcher = new IntersectionObserver(async (changes) => {
      if (!changes.some((change) => change.isIntersecting)) return;
      const details = await this.#state.run.details.of(step).catch(() => null);
      if (!details) return;
      line.textContent = gist(details.content.Error ?? "");
      this.#errors.set(`${place} ${path}`, line.textContent);
      watcher.disconnect();
    });
    watcher.observe(line);
    return line;
  }
}

/** Why the outcome is not known, where, and what to do. @param {Doubt} doubt */
function doubt({ reason, hint, place }) {
  return el(
    "li",
    el("span.eyebrow", "In doubt", path("code", place)),
    el("strong", reason),
    el("span.muted", `To do: ${hint}`),
  );
}

/** A path tells most at its end, so it is cut at its start. @param {string} spec @param {string} [text] */
function path(spec, text) {
  return text && withAttributes(el(`${spec}.path`, el("bdi", text)), { title: text });
}
