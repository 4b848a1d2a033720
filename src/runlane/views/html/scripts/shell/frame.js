// What every view has around it: the way back to the list, the page's own buttons, and the window's title.
import { byId, el, fill, withAttributes } from "../common/dom.js";
import { hasList, hrefOf, leaveFor } from "./address.js";
import { saveButton } from "./save.js";
import { isServed } from "./source.js";
import { themeButton } from "./theme.js";

/** @type {import("./address.js").Changes} */
let listAddress = {};

/**
 * Have the way back lead to the list as the reader left it.
 * @param {URLSearchParams} address
 */
export function rememberList(address) {
  listAddress = Object.fromEntries(address);
}

/**
 * Fill a view's element with markup/NAME.html. The slots "home" and "tools" get the page's own parts.
 * @param {HTMLElement} element @param {string} name
 */
export function mount(element, name) {
  element.classList.add(`${name}-view`);
  element.replaceChildren(byId(`${name}-markup`, HTMLTemplateElement).content.cloneNode(true));
  const back = hasList && name !== "list" ? link("brand", listAddress, "‹ All runs") : el("span.brand", "runlane");
  const canSave = isServed && name !== "notice";
  element.querySelector('slot[name="home"]')?.replaceWith(back);
  element.querySelector('slot[name="tools"]')?.replaceWith(...(canSave ? saveButton() : []), themeButton());
}

/** @param {string[]} notes */
export function showNotes(notes) {
  fill(
    byId("notes"),
    notes.map((note) => el("p", note)),
  );
}

/** @param {string} title */
export function setTitle(title) {
  document.title = `${title} · runlane`;
}

/**
 * A link to another address. The browser can open it in a new tab, and it works in a notebook's frame too.
 * @param {string} classes @param {import("./address.js").Changes} keys
 * @param {...import("../common/dom.js").Child} children
 */
export function link(classes, keys, ...children) {
  const element = withAttributes(el(`a.${classes}`, children), { href: hrefOf(keys) });
  element.addEventListener("click", (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    leaveFor(keys);
  });
  return element;
}
