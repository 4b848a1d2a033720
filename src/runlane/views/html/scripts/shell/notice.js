// What is shown in place of a view that cannot be opened.
import { byId, fill } from "../common/dom.js";
import { hasList } from "./address.js";
import { link, mount, setTitle } from "./frame.js";
import { isServed, Missing } from "./source.js";

/** @param {HTMLElement} element @param {unknown} error @param {string[]} runs The ids that the address names. */
export function showNotice(element, error, runs) {
  const [title, reason] = error instanceof Missing ? notFound(runs) : ["This could not be opened", wordsOf(error)];
  element.className = "view";
  mount(element, "notice");
  setTitle(title);
  fill(byId("title"), title);
  fill(byId("reason"), reason);
  fill(byId("way-out"), link("link", {}, hasList ? "Show all runs" : "Show what this page holds"));
}

/** @param {string[]} runs */
function notFound(runs) {
  const where = isServed ? "the logs that are served. A log may have been moved or deleted" : "this page";
  if (runs.length > 1) return ["No such comparison", `The runs ${runs.join(" and ")} are not both in ${where}.`];
  return ["No such run", `The address names the run ${runs[0]}, which is not in ${where}.`];
}

/** @param {unknown} error */
function wordsOf(error) {
  return error instanceof Error ? error.message : String(error);
}
