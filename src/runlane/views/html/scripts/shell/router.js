// Opens the view that the address names, and keeps it up to date.
import { el, withAttributes } from "../common/dom.js";
import { openDiff } from "../diff/view.js";
import { openSideBySide } from "../list/side-by-side.js";
import { openList } from "../list/view.js";
import { openRun } from "../run/view.js";
import { address, followAddress, hasList } from "./address.js";
import { showNotice } from "./notice.js";
import { isServed, Missing } from "./source.js";
import { addRunOfStep } from "./step-links.js";

/**
 * @typedef {object} View
 * @property {(address: URLSearchParams) => unknown} show Follow a change of the address.
 * @property {() => unknown} refresh Load the packs again, and move nothing that is being read.
 * @property {() => void} close
 *
 * @typedef {(element: HTMLElement, address: URLSearchParams) => Promise<View>} Opener
 */

/** @type {{ key: string, runs: string[], element: HTMLElement, view?: View } | undefined} */
let open;
/** Views find their elements by id, so one is not closed while it still loads. */
let turn = Promise.resolve();

export function startRouter() {
  followAddress(() => inTurn(route));
  inTurn(route);
}

/**
 * Bring the open view up to date, if it shows any of the runs that changed. With no ids, any may have.
 * @param {string[]} [changed]
 */
export function refreshView(changed) {
  return inTurn(async () => {
    if (changed && open?.runs.length && !open.runs.some((id) => changed.includes(id))) return;
    await (open?.view ? open.view.refresh() : route());
  });
}

/** @param {() => Promise<void>} work */
function inTurn(work) {
  const done = turn.then(work);
  turn = done.catch(reportError);
  return done;
}

async function route() {
  await addRunOfStep();
  const asked = address();
  const runs = asked.get("compare")?.split(",") ?? asked.getAll("run");
  // An offline page lacks the views that it has no data for.
  const opener = openerOf(asked) ?? openNothing;
  const key = `${opener.name} ${runs}`;
  if (open?.key === key && open.view) return void (await open.view.show(asked));
  open?.view?.close();
  open?.element.remove();
  open = {
    key,
    runs,
    element: el("div.view", withAttributes(el("p.loading", "Reading the logs…"), { role: "status" })),
  };
  document.body.append(open.element);
  scrollTo(0, 0);
  try {
    open.view = await opener(open.element, asked);
  } catch (error) {
    showNotice(open.element, error, asked);
  }
}

/** @param {URLSearchParams} address @returns {Opener | undefined} */
function openerOf(address) {
  if (address.has("compare")) return hasList && !isServed ? openSideBySide : openDiff;
  if (address.has("run")) return openRun;
  return address.has("step") ? openNothing : openList;
}

/** @type {Opener} */
function openNothing() {
  return Promise.reject(new Missing());
}
