// What every view has around it: the way back to the list, the page's own buttons, and the window's title.
import { byId, el, withAttributes } from "../common/dom.js";
import { hasList, hrefOf, leaveFor } from "./address.js";
import { themeButton } from "./theme.js";

/**
 * Fill a view's element with markup/NAME.html. The slots "home" and "tools" get the page's own parts.
 * @param {HTMLElement} element @param {string} name
 */
export function mount(element, name) {
  element.classList.add(`${name}-view`);
  element.replaceChildren(byId(`${name}-markup`, HTMLTemplateElement).content.cloneNode(true));
  const back = hasList && name !== "list" ? link("brand", {}, "‹ All runs") : el("span.brand", "runlane");
  element.querySelector('slot[name="home"]')?.replaceWith(back);
  element.querySelector('slot[name="tools"]')?.replaceWith(themeButton());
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
