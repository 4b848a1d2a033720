// Puts a run's page together, and keeps it in step with the address and with the logs.
import { byId, fill } from "../common/dom.js";
import { address, amend, go, onAmend } from "../shell/address.js";
import { mount } from "../shell/frame.js";
import { load } from "../shell/source.js";
import { onThemeChange } from "../shell/theme.js";
import { showCharts } from "./charts.js";
import { keepTicking } from "./clock.js";
import { Filters, NO_FILTERS } from "./filters.js";
import { Findings } from "./findings.js";
import { listenToKeys } from "./keys.js";
import { addressOf, stepAt } from "./links.js";
import { showMasthead } from "./masthead.js";
import { movesBetween } from "./moves.js";
import { Outline } from "./outline.js";
import { Pane } from "./pane.js";
import { listenToPointer } from "./pointer.js";
import { RunState } from "./state.js";
import { Tabs } from "./tabs.js";
import { Timeline } from "./timeline.js";
import { Tree } from "./tree.js";

/**
 * @param {HTMLElement} element @param {URLSearchParams} first
 * @returns {Promise<import("../shell/router.js").View>}
 */
export async function openRun(element, first) {
  const run = await outlineOf(first.get("run") ?? "");
  mount(element, "run");
  const view = new RunView(element, run);
  await view.show(first);
  return view;
}

/** @param {string} id */
async function outlineOf(id) {
  return new Outline(id, await load(`run/${id}`));
}

class RunView {
  #state;
  #tabs;
  #filters;
  #tree;
  #pane;
  #closing = new AbortController();
  /** Whether a step was just clicked, and so is on screen before the router tells of it. */
  #wasClicked = false;

  /** @param {HTMLElement} element @param {Outline} run */
  constructor(element, run) {
    const { signal } = this.#closing;
    const state = new RunState(run, signal);
    const goTo = (/** @type {number} */ step) => this.#goTo(step);
    this.#state = state;
    this.#showFigures();
    new Findings(state, (step) => {
      goTo(step);
      byId("tree").focus({ preventScroll: true });
    });
    this.#tabs = new Tabs(state);
    this.#filters = new Filters(state);
    const timeline = new Timeline(state);
    this.#tree = new Tree(state);
    this.#pane = new Pane(state, goTo);
    state.onSelect.add((way) => this.#selected(way));
    onAmend(() => this.#followChat(), signal);
    onThemeChange(() => timeline.recolour(), signal);
    listenToPointer(timeline, state);
    listenToKeys(state, this.#tree, timeline);
    keepTicking(element, state);
  }

  /** @param {URLSearchParams} now */
  async show(now) {
    const isOnScreen = this.#wasClicked && now.has("step") && stepAt(this.#state.run, now) === this.#state.selected;
    this.#wasClicked = false;
    await this.#tabs.show(now);
    // Beside the conversation, which has a search of its own, the lanes show every step.
    await this.#filters.show(this.#tabs.isChat ? new URLSearchParams() : now);
    if (isOnScreen) return;
    const state = this.#state;
    if (!now.has("step")) return state.select(this.#tabs.isChat ? -1 : this.#firstToShow(), "page");
    const step = stepAt(state.run, now);
    if (step >= 0 && !state.shows(step)) {
      amend(NO_FILTERS);
      await this.#filters.show(address());
    }
    state.select(step, "address");
  }

  async refresh() {
    const state = this.#state;
    if ((await load(`run/${state.run.id}/version`)) === state.run.data.version) return;
    const run = await outlineOf(state.run.id);
    const moved = movesBetween(state.run, run);
    // What is on screen is loaded first, and then all changes in one go.
    const onScreen = [state.selected, ...this.#tree.inView].map(moved).filter((step) => step >= 0);
    await Promise.all(onScreen.map((step) => run.details.chunk(step).catch(() => {})));
    while (!(await this.#filters.prepare(run)));
    const wasChosen = state.selected >= 0;
    state.renew(run, this.#filters.filterOf(run), moved);
    this.#showFigures();
    if (address().has("step") && wasChosen) amend(addressOf(run, state.selected));
    else if (address().has("step") && stepAt(run, address()) >= 0) state.select(stepAt(run, address()), "address");
    await this.#tabs.refresh();
  }

  close() {
    this.#closing.abort();
    this.#tabs.close();
  }

  #showFigures() {
    const { run } = this.#state;
    showMasthead(run);
    showCharts(run.data.charts, run.data.span_ms);
  }

  #firstToShow() {
    const { run, filter } = this.#state;
    if (filter) return filter.matches[0] ?? -1;
    const cause = run.data.cause?.step;
    return cause !== undefined && run.isWhole(cause) ? cause : run.steps.line.findIndex((_, step) => run.isWhole(step));
  }

  /** Follow a link within the page. @param {number} step */
  #goTo(step) {
    const state = this.#state;
    const changes = { ...(state.shows(step) ? {} : NO_FILTERS), ...this.#tabs.toSteps() };
    // The router answers only after any refresh, and that of a large run takes seconds.
    if (Object.keys(changes).length) go({ ...addressOf(state.run, step), message: null, ...changes });
    else state.select(step, "link");
  }

  /** @param {import("./state.js").Way} way */
  #selected(way) {
    const { run, selected } = this.#state;
    const isMissing = way === "address" && selected < 0;
    const wanted = `${address().get("step")}${address().has("n") ? ` (number ${address().get("n")} there)` : ""}`;
    const why = run.data.selection ? "The selection may have left it out." : "The link may be to another run.";
    fill(byId("missing-step"), isMissing && `The address names the step ${wanted}, which is not in this page. ${why}`);
    if (way === "pointer" || way === "link") {
      go({ ...addressOf(run, selected), message: null });
      this.#wasClicked = true;
    } else if (way === "key" || way === "jump") {
      amend({ ...addressOf(run, selected), message: null });
      this.#tabs.follow(address());
    }
    if (selected >= 0 && !this.#tabs.isChat && ["pointer", "link", "address"].includes(way)) this.#pane.bringIntoView();
  }

  /** The reader may have picked a message. */
  #followChat() {
    const step = this.#tabs.isChat && address().has("step") ? stepAt(this.#state.run, address()) : -1;
    if (step >= 0 && step !== this.#state.selected) this.#state.select(step, "page");
  }
}
