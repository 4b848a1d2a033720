// One row of the tree.
import { el, withAttributes } from "../common/dom.js";
import { sign } from "../common/marks.js";
import { gist } from "../common/values.js";
import { openSince, tookOf } from "./clock.js";
import { isWarning } from "./findings.js";
import { redraw } from "./redraw.js";

const DEEPEST_INDENT = 14;

/**
 * Bring a row's element up to date. What has not changed is left alone, so that a click on it is not lost.
 * @param {HTMLElement} row @param {import("./state.js").RunState} state @param {number} step @param {boolean} isFolded
 */
export function drawRow(row, state, step, isFolded) {
  const { run } = state;
  const [name, status, role] = [run.word("name", step), run.word("status", step), run.word("role", step)];
  const details = run.details.peek(step);
  const lane = run.data.lanes.length > 1 && run.openers.has(step) && run.laneName(step);
  const warnings = run.findingsAt(step).flatMap((finding) => (isWarning(finding) ? finding.kind : []));
  const preview = run.outside.has(step) ? "not in this selection" : details && previewOf(details, role);
  const [context, cost] = [details?.facts.Context, run.word("total", step) || run.word("cost", step)];
  const took = openSince(run, step) ?? run.word("took", step);
  redraw(row, [name, status, role, lane, warnings, preview, context, cost, took], () => [
    el("span.twisty"),
    status === "ok" ? el(`span.dot.role-${role}`) : sign(status),
    el("span.name", name),
    lane && withAttributes(el("span.tag", el("bdi", lane)), { title: lane }),
    status !== "ok" && el("span.status", status),
    warnings.map((kind) => el(`span.warned.is-${kind}`, kind)),
    el("span.preview", preview),
    context && withAttributes(el("span.figure.context-size", context), { title: "The size of the context" }),
    el("span.figure.cost", cost),
    el("span.figure.took", tookOf(run, step)),
  ]);
  row.className = `row is-${status}${state.matches(step) ? "" : " context"}`;
  withAttributes(row, { id: `step-${step}`, role: "treeitem", "aria-level": run.depth[step] + 1, "data-step": step });
  row.ariaSelected = String(step === state.selected);
  row.ariaExpanded = run.hasChildren(step) ? String(!isFolded) : null;
  row.style.setProperty("--depth", String(Math.min(run.depth[step], DEEPEST_INDENT)));
}

/** @type {WeakMap<object, string>} A step's content can be long, and its row is drawn at every scroll. */
const previews = new WeakMap();

/** @param {import("./details.js").StepDetails} details @param {string} role */
function previewOf({ facts, content }, role) {
  const said = facts.Said ?? (role === "model" ? content.Output : null);
  const told = content.Error ?? content.Text ?? said ?? content.Arguments ?? content.Fields ?? content.Output ?? "";
  const preview = previews.get(content) ?? gist(told);
  previews.set(content, preview);
  return preview;
}
