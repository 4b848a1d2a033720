// The keyboard.
import { byId, isShortcut } from "../common/dom.js";

/**
 * @param {import("./state.js").RunState} state @param {import("./tree.js").Tree} tree
 * @param {import("./timeline.js").Timeline} timeline
 */
export function listenToKeys(state, tree, timeline) {
  /** @typedef {Record<string, ((event: KeyboardEvent) => unknown) | undefined>} Keys By their names in lower case. */
  /** @type {Keys} */
  const ofTimeline = {
    w: () => timeline.zoom(1.5),
    s: () => timeline.zoom(1 / 1.5),
    a: () => timeline.pan(-0.15),
    d: () => timeline.pan(0.15),
    f: () => timeline.zoomToSelected(),
    0: () => timeline.showAll(),
    "?": () => byId("keys").togglePopover(),
  };
  /** @type {Keys} The conversation has its own use for these. */
  const ofSteps = {
    j: () => tree.move(1),
    k: () => tree.move(-1),
    e: (event) => state.selectNext(event.shiftKey ? -1 : 1, (step) => state.run.word("status", step) !== "ok"),
    "/": () => byId("search").focus(),
  };
  /** @type {Keys} Where there is text to read, these scroll it. */
  const ofTree = {
    arrowdown: () => tree.move(1),
    arrowup: () => tree.move(-1),
    arrowleft: () => tree.fold(),
    arrowright: () => tree.unfold(),
    pagedown: () => tree.movePages(1),
    pageup: () => tree.movePages(-1),
    home: () => tree.move(-Infinity),
    end: () => tree.move(Infinity),
  };
  /** @param {KeyboardEvent} event */
  const press = (event) => {
    if (!isShortcut(event) || byId("steps").hidden) return;
    const isIn = (/** @type {string} */ id) => event.target instanceof Node && byId(id).contains(event.target);
    const [key, inSteps] = [event.key.toLowerCase(), !byId("detail").hidden];
    const act =
      ofTimeline[key] ?? ((inSteps && ofSteps[key]) || ((inSteps ? !isIn("detail") : isIn("tree")) && ofTree[key]));
    if (!act) return;
    event.preventDefault();
    event.stopImmediatePropagation(); // the conversation listens too
    act(event);
  };
  addEventListener("keydown", press, { signal: state.closing });
}
