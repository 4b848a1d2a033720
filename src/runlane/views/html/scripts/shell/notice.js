// What is shown in place of a view that cannot be opened.
import { byId, fill } from "../common/dom.js";
import { hasList } from "./address.js";
import { link, mount, setTitle } from "./frame.js";
import { isServed, Missing, wordsOf } from "./source.js";

/** @param {HTMLElement} element @param {unknown} error @param {URLSearchParams} address */
export function showNotice(element, error, address) {
  const [title, reason] = error instanceof Missing ? notFound(address) : ["This could not be opened", wordsOf(error)];
  element.className = "view";
  mount(element, "notice");
  setTitle(title);
  fill(byId("title"), title);
  fill(byId("reason"), reason);
  fill(byId("way-out"), link("link", {}, hasList ? "Show all runs" : "Show what this page holds"));
}

/** @param {URLSearchParams} address */
function notFound(address) {
  const where = isServed ? "the logs that are served. A log may have been moved or deleted" : "this page";
  const [compare, run, step] = ["compare", "run", "step"].map((key) => address.get(key));
  if (compare !== null)
    return ["No such comparison", `The address names "${compare}", and two such runs are not in ${where}.`];
  if (run !== null) return ["No such run", `The address names the run "${run}", which is not in ${where}.`];
  if (isServed) return ["No such step", `The address names the step "${step}", but not its run.`];
  return ["No such step", `The address names the step "${step}", which is not in this page.`];
}
