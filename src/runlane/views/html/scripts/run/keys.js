// @ts-nocheck
// The keyboard.
import { byId, isShortcut } from "../common/dom.js";

export function listenToKeys(run, tree, timeline, signal) {
  const wentWrong = (step) => run.word("status", step) !== "ok" && (!run.matches || run.matches[step]);
  const anywhere = {
    j: () => tree.move(1),
    k: () => tree.move(-1),
    e: () => run.selectNext(wentWrong, 1),
    E: () => run.selectNext(wentWrong, -1),
    w: () => timeline.zoom(1.5),
    s: () => timeline.zoom(1 / 1.5),
    a: () => timeline.pan(-0.15),
    d: () => timeline.pan(0.15),
    f: () => timeline.zoomToSelected(),
    0: () => timeline.showAll(),
    "/": () => byId("search").focus(),
    "?": () => byId("keys").togglePopover(),
  };
  const outsideDetail = {
    ArrowDown: () => tree.move(1),
    ArrowUp: () => tree.move(-1),
    ArrowLeft: () => tree.fold(),
    ArrowRight: () => tree.unfold(),
    PageDown: () => tree.movePages(1),
    PageUp: () => tree.movePages(-1),
    Home: () => tree.move(-Infinity),
    End: () => tree.move(Infinity),
  };
  addEventListener(
    "keydown",
    (event) => {
      if (!isShortcut(event) || byId("steps").hidden) return;
      const act = anywhere[event.key] ?? (!byId("detail").contains(event.target) && outsideDetail[event.key]);
      if (!act) return;
      event.preventDefault();
      act();
    },
    { signal },
  );
}
