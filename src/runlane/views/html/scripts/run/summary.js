// @ts-nocheck
// The top and the foot of the page: the verdict, the figures, the findings, the legend and the notes.
import { button, byId, el, fill, pairs, withAttributes } from "../common/dom.js";
import { badge } from "../common/marks.js";
import { gist } from "../common/values.js";

const ROLES = { model: "model call", tool: "tool call", other: "other" };

export function showSummary(run, goTo) {
  const { title, verdict, headline, cause, doubts, more_doubts, findings, more_findings, notes, critical_label } =
    run.data;
  fill(byId("title"), title);
  fill(byId("verdict"), badge(verdict));
  fill(byId("headline"), pairs(headline));
  const others = findings.map((finding) => el("li", findingLine(run, finding, goTo)));
  fill(
    byId("findings"),
    cause && causeCard(run, cause, goTo),
    doubts.length > 0 && doubtsCard(doubts, more_doubts),
    others.length > 0 && el("ul.panel.others", others, more_findings && el("li.more", more_findings)),
  );
  const used = new Set(
    [...new Set(run.steps.role.filter((_, step) => run.steps.start[step] !== null))].map(
      (word) => run.data.words[word],
    ),
  );
  fill(
    byId("legend"),
    Object.entries(ROLES).map(([role, label]) => used.has(role) && el("li", el(`span.dot.role-${role}`), label)),
    run.data.critical.length > 0 && el("li", el("span.critical-key"), critical_label),
  );
  fill(
    byId("notes"),
    notes.map((note) => el("p", note)),
  );
}

function causeCard(run, cause, goTo) {
  return button(
    `cause.is-${cause.kind}`,
    () => cause.step >= 0 && goTo(cause.step),
    el("span.eyebrow", "Cause", el("code", cause.place)),
    el("strong", cause.path),
    cause.step >= 0 && errorLine(run, cause.step, "span.told"),
    cause.note && el("span.muted", cause.note),
  );
}

/** Why the outcome is not known, where, and what to do. */
function doubtsCard(doubts, more) {
  const items = doubts.map(({ reason, hint, place }) =>
    el(
      "li",
      el("span.eyebrow", "In doubt", el("code", place)),
      el("strong", reason),
      el("span.muted", `To do: ${hint}`),
    ),
  );
  return withAttributes(el("ul.doubts.is-unknown", items, more && el("li.muted", more)), { tabindex: "0" });
}

function findingLine(run, finding, goTo) {
  return button(
    "finding",
    () => goTo(finding.step),
    el("span.kind", badge(finding.kind)),
    el("span.name", finding.path),
    finding.detail ? el("span.preview", finding.detail) : errorLine(run, finding.step, "span.preview"),
    el("span.figure", finding.note),
  );
}

/** Filled in once it is in view, as each may have to unpack another part of a large run. */
function errorLine(run, step, spec) {
  const line = el(spec);
  new IntersectionObserver(async (changes) => {
    if (!changes.some((change) => change.isIntersecting)) return;
    await run.load(step);
    line.textContent = gist(run.details(step).content.Error ?? "");
  }).observe(line);
  return line;
}
