// Two runs compared step by step. The address names the change that is being read, as `change=N`.
import { button, byId, el, fill, isShortcut } from "../common/dom.js";
import { sign } from "../common/marks.js";
import { amend, go, hasList } from "../shell/address.js";
import { link, mount, setTitle, showNotes } from "../shell/frame.js";
import { load } from "../shell/source.js";
import { DiffLines } from "./lines.js";
import { SIDES } from "./rows.js";

/**
 * @typedef {object} DiffPack
 * @property {string} old
 * @property {string} new
 * @property {boolean} same
 * @property {boolean} can_tell
 * @property {string | null} selection
 * @property {string} headline
 * @property {number | null} first The row of the first divergence.
 * @property {string[][]} figures
 * @property {boolean} with_lanes
 * @property {import("./rows.js").DiffRow[]} rows
 * @property {string[]} notes
 */

/** @type {import("../shell/router.js").Opener} */
export async function openDiff(element, address) {
  const ids = (address.get("compare") ?? "").split(",");
  const name = `compare/${ids.join("/")}`;
  const runs = hasList ? { old: ids[0], new: ids[1] } : null;
  /** @type {DiffPack} */
  let pack = await load(name);
  /** @type {DiffLines} */
  let lines;

  function draw() {
    mount(element, "diff");
    showTop(pack, runs);
    lines = new DiffLines(byId("rows"), pack, runs, () => amend({ change: showPosition(lines) || null }));
    showPosition(lines);
    byId("jumps").hidden = !lines.changes.length;
    byId("first").addEventListener("click", () => go({ change: lines.changes.indexOf(pack.first ?? -1) + 1 }));
    byId("previous").addEventListener("click", () => lines.goToChange(-1));
    byId("next").addEventListener("click", () => lines.goToChange(1));
  }

  /** @param {URLSearchParams} address */
  function show(address) {
    const asked = address.get("change");
    const at = lines.changes[Number(asked) - 1];
    fill(byId("astray"), asked !== null && at === undefined && `There is no change ${asked} in this comparison.`);
    if (at !== undefined) return lines.goTo(at);
    lines.current = -1;
    showPosition(lines);
    scrollTo(0, 0);
  }

  // Rows cannot be aligned anew without moving them, so the reader says when.
  async function refresh() {
    if (byId("stale").firstChild || JSON.stringify(await load(name)) === JSON.stringify(pack)) return;
    const again = async () => {
      pack = await load(name);
      draw();
      amend({ change: null });
    };
    fill(byId("stale"), button("tool", again, "The runs have changed. Compare again"));
  }

  /** @param {KeyboardEvent} event */
  function onKey(event) {
    const key = isShortcut(event) && event.key.toLowerCase();
    if (key === "j" || key === "k") lines.goToChange(key === "j" ? 1 : -1);
  }

  draw();
  show(address);
  addEventListener("keydown", onKey);
  return { show, refresh, close: () => removeEventListener("keydown", onKey) };
}

/**
 * Says which change the reader is at, and gives its number, or 0 for none.
 * @param {DiffLines} lines
 */
function showPosition({ changes, current }) {
  const number = changes.indexOf(current) + 1;
  const all = changes.length.toLocaleString("en");
  const count = `${all} ${changes.length === 1 ? "change" : "changes"}`;
  fill(byId("position"), number ? `change ${number.toLocaleString("en")} of ${all}` : count);
  return number;
}

/** @param {DiffPack} pack @param {import("./rows.js").RunIds} runs */
function showTop(pack, runs) {
  setTitle(`${pack.old} → ${pack.new}`);
  fill(byId("title"), pack.old, el("span.muted", " → "), pack.new);
  fill(byId("verdict"), verdict(pack));
  fill(byId("selection"), pack.selection);
  fill(byId("headline"), pack.headline);
  fill(byId("figures"), pack.figures.map(figureCard));
  for (const which of SIDES) {
    const name = runs ? link("link", { run: runs[which] }, pack[which]) : pack[which];
    fill(byId(which), el("span.muted", `${which} `), name);
  }
  fill(byId("swap"), runs && link("link", { compare: `${runs.new},${runs.old}` }, "Swap old and new"));
  showNotes(pack.notes);
}

/** @param {DiffPack} pack */
function verdict({ same, can_tell, selection }) {
  if (!can_tell) return el("span.badge.is-unknown", sign("unknown"), "cannot tell");
  if (!same) return el("span.badge.is-denied", "≠ different");
  return el("span.badge.is-ok", sign("ok"), selection ? "same in the selection" : "same");
}

/** @param {string[]} figure */
function figureCard([label, before, after, change, steps]) {
  const values = el("strong", before === after ? after : [before, el("span.muted", " → "), after]);
  return el("div.panel", el("dt", label, el("span", change)), el("dd", values, el("div.preview", steps)));
}
