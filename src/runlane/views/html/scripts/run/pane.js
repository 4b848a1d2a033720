// The pane that shows the chosen step in full.
import { drawExchange } from "../chat/message.js";
import { button, byId, el, pairs, withAttributes } from "../common/dom.js";
import { badge } from "../common/marks.js";
import { drawValue } from "../common/values.js";
import { wordsOf } from "../shell/source.js";
import { openSince, tookOf } from "./clock.js";
import { MESSAGES } from "./details.js";
import { Hits } from "./hits.js";
import { redraw } from "./redraw.js";

/** @typedef {import("./outline.js").Outline} Outline */
/** @typedef {import("./details.js").StepDetails} StepDetails */
/** @typedef {import("../common/dom.js").Child} Child */

const MOST_CRUMBS = 6;
/** @type {Record<string, string>} */
const UNFINISHED = { running: " so far", interrupted: " until last seen" };
/** @type {import("./outline.js").WordColumn[]} */
const WORDS = ["name", "kind", "model", "status", "own", "cost", "total"];

export class Pane {
  #state;
  #goTo;
  #box = byId("detail");
  #about = byId("about-step");
  #content = byId("step-content");
  #hits = new Hits(this.#box);
  /** Counts the requests to draw, as only the latest may finish. */
  #turn = 0;
  /** Whether the step or the search has changed since the pane was drawn. */
  #isNew = true;

  /** @param {import("./state.js").RunState} state @param {(step: number) => void} goTo */
  constructor(state, goTo) {
    this.#state = state;
    this.#goTo = goTo;
    const drawAnew = () => {
      this.#isNew = true;
      this.#draw();
    };
    state.onSelect.add(drawAnew);
    state.onFilter.add(drawAnew);
    state.onRenew.add(() => this.#draw());
  }

  /** Where the pane lies under the tree, as on a phone, scroll the page to it. */
  bringIntoView() {
    if (this.#box.getBoundingClientRect().top > 0.6 * innerHeight) this.#box.scrollIntoView({ block: "end" });
  }

  async #draw() {
    const { run, selected: step, filter } = this.#state;
    const turn = ++this.#turn;
    /** @type {StepDetails | null} */
    let details = null;
    let trouble = step < 0 ? "No step is chosen." : "";
    try {
      if (step >= 0) details = await run.details.of(step);
    } catch (error) {
      trouble = `This step's details could not be loaded: ${wordsOf(error)}`;
    }
    if (turn !== this.#turn || this.#state.closing.aborted) return;
    if (!details && !this.#isNew && step >= 0) return;

    const hadFocus = this.#box.contains(document.activeElement);
    const terms = filter?.terms ?? [];
    const { facts = {}, content = {} } = details ?? {};
    redraw(this.#about, step >= 0 && [sourceOf(run, step), facts, terms], () => step >= 0 && this.#head(step, facts));
    const note = trouble || noteOn(run, step);
    redraw(this.#content, [content, note, terms], () => [
      "Error" in content && section("Error", content.Error),
      Object.entries(content).map(([title, value]) => title !== "Error" && section(title, value)),
      note && el("p.muted", note),
    ]);
    this.#box.dataset.role = run.word("role", step);
    if (this.#isNew) this.#box.scrollTop = 0;
    this.#hits.mark([this.#content, this.#about], terms, this.#isNew);
    if (hadFocus && !this.#box.contains(document.activeElement)) this.#box.focus({ preventScroll: true });
    this.#isNew = false;
  }

  /** @param {number} step @param {StepDetails["facts"]} facts */
  #head(step, facts) {
    const { run } = this.#state;
    const path = run.ancestors(step);
    const crumbs = path.slice(-MOST_CRUMBS).map((up) => this.#link(up, run.word("name", up)));
    return [
      path.length > 0 && el("div.crumbs", path.length > MOST_CRUMBS && el("span", "…"), crumbs),
      el(
        "div.detail-head",
        el("h2", run.word("name", step)),
        run.steps.line[step] > 0 && badge(run.word("status", step)),
      ),
      run.findingsAt(step).map((finding) => (finding.detail || finding.evidence) && this.#finding(finding)),
      el("dl.facts", pairs(factsOf(run, step, facts))),
    ];
  }

  /** @param {import("./findings.js").Finding} finding */
  #finding({ kind, detail, note, evidence = [], evidence_count = 0 }) {
    const { run } = this.#state;
    const links = evidence.map((step) =>
      el("li", this.#link(step, run.word("name", step), " ", el("code", run.place(step)))),
    );
    const more = evidence_count - evidence.length;
    return el(
      `div.verdict-note.is-${kind}`,
      el("p", badge(kind), " ", detail ?? "A later call made up for it.", detail && note && aside(note)),
      links.length > 0 && el("ul.evidence", links, more > 0 && el("li.muted", `and ${more.toLocaleString("en")} more`)),
    );
  }

  /** @param {number} step @param {...Child} children */
  #link(step, ...children) {
    const { run } = this.#state;
    const element = button("link", () => this.#goTo(step), children);
    return withAttributes(element, { "data-key": `${run.depth[step]} ${run.steps.start[step]}` });
  }
}

/** All that the head of the pane is drawn from. @param {Outline} run @param {number} step */
function sourceOf(run, step) {
  const took = openSince(run, step) ?? run.word("took", step);
  const words = WORDS.map((column) => run.word(column, step));
  return [step, run.ancestors(step).slice(-MOST_CRUMBS), run.place(step), words, took, run.findingsAt(step)];
}

/** @param {Outline} run @param {number} step */
function noteOn(run, step) {
  if (run.outside.has(step)) return "This step is outside the selection, so the page holds only its outline.";
  return !run.data.content && "This page was made without prompts, arguments, outputs and errors.";
}

/**
 * @param {Outline} run @param {number} step @param {StepDetails["facts"]} facts
 * @returns {[string, Child][]}
 */
function factsOf(run, step, facts) {
  const word = (/** @type {import("./outline.js").WordColumn} */ column) => run.word(column, step);
  const took = tookOf(run, step);
  const own = openSince(run, step) === null && word("own");
  return [
    ["Lane", run.laneName(step)],
    ["Kind", word("kind") !== word("name") && word("kind")],
    ["Model", word("model") !== word("name") && word("model")],
    ["Started", facts.Started],
    ["Took", took && [took, UNFINISHED[word("status")], own && aside(`${own} outside its children`)]],
    ["Cost", word("cost")],
    ["Cost in all", word("total")],
    ["Tokens", facts.Tokens],
    ["Source", run.place(step) && el("code", run.place(step))],
    ["Id", facts.Id && el("code", facts.Id)],
  ];
}

/** @param {string} text */
function aside(text) {
  return el("span.muted", ` · ${text}`);
}

/** @param {string} title @param {any} value */
function section(title, value) {
  if (title === MESSAGES) return el("div.part", drawExchange(value));
  return el(title === "Error" ? "div.part.fault" : "div.part", el("h3", title), el("div.value", drawValue(value)));
}
