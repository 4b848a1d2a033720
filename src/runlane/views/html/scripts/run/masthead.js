// The top and the foot of the page: the verdict, the figures, the legend and the notes.
import { byId, el, pairs } from "../common/dom.js";
import { badge } from "../common/marks.js";
import { setTitle, showNotes } from "../shell/frame.js";
import { redraw } from "./redraw.js";

const ROLES = { model: "model call", tool: "tool call", other: "other" };

/** @param {import("./outline.js").Outline} run */
export function showMasthead({ data }) {
  const { title, verdict, headline, selection, notes } = data;
  setTitle(title);
  redraw(byId("title"), title, () => title);
  byId("title").title = title;
  redraw(byId("verdict"), verdict, () => badge(verdict));
  redraw(byId("headline"), headline, () => pairs(headline));
  redraw(byId("selection"), selection, () => selection && [el("strong", "A selection: "), selection]);
  showNotes(notes);

  const isDrawn = (/** @type {number} */ role) =>
    role >= 0 && data.steps.role.some((each, step) => each === role && data.steps.start[step] !== null);
  const roles = Object.entries(ROLES).filter(([role]) => isDrawn(data.words.indexOf(role)));
  const critical = data.critical.length > 0 && data.critical_label;
  redraw(byId("legend"), [roles, critical], () => [
    roles.map(([role, label]) => el("li", el(`span.dot.role-${role}`), label)),
    critical && el("li", el("span.critical-key"), critical),
  ]);
}
