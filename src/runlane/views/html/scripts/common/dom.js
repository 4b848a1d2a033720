// Building elements. Strings only ever become text nodes, so logged text cannot turn into markup.

/** @typedef {Node | string | false | 0 | null | undefined | Child[]} Child */

/**
 * The element with an id that the markup gives. `type` is its class, where more than HTMLElement is needed.
 * @template {HTMLElement} [T=HTMLElement]
 * @param {string} id @param {new () => T} [type]
 * @returns {T}
 */
export function byId(id, type) {
  const element = document.getElementById(id);
  if (!(element instanceof (type ?? HTMLElement))) throw new Error(`the page has no #${id}`);
  return /** @type {T} */ (element);
}

/**
 * el("span.tag.wide", "text", child). Children that are null, false or empty are left out.
 * @param {string} spec @param {...Child} children
 */
export function el(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  return fill(element, children);
}

/**
 * An element of a drawing.
 * @param {string} tag @param {Record<string, string | number>} attributes @param {...Child} children
 */
export function shape(tag, attributes, ...children) {
  return fill(withAttributes(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes), children);
}

/**
 * @template {Element} T
 * @param {T} element @param {...Child} children
 */
export function fill(element, ...children) {
  /** @param {Child} child */
  const add = (child) => {
    if (Array.isArray(child)) child.forEach(add);
    else if (child) element.append(child);
  };
  element.replaceChildren();
  add(children);
  return element;
}

/**
 * @template {Element} T
 * @param {T} element @param {Record<string, string | number | boolean>} attributes
 */
export function withAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  return element;
}

/** @param {string} classes @param {(event: MouseEvent) => unknown} onClick @param {...Child} children */
export function button(classes, onClick, ...children) {
  const element = withAttributes(el(`button.${classes}`, children), { type: "button" });
  element.addEventListener("click", onClick);
  return element;
}

/**
 * The children of a `dl`. Names with no value are left out.
 * @param {[string, Child][]} entries
 */
export function pairs(entries) {
  return entries.filter(([, value]) => value).map(([name, value]) => el("div", el("dt", name), el("dd", value)));
}

/**
 * A function that has `draw` run before the next frame, once however often it is called.
 * @param {() => void} draw
 */
export function oncePerFrame(draw) {
  let waiting = false;
  return () => {
    if (waiting) return;
    waiting = true;
    requestAnimationFrame(() => {
      waiting = false;
      draw();
    });
  };
}

/**
 * Whether a key press is meant for the page, and not for the browser or a form field.
 * @param {KeyboardEvent} event
 */
export function isShortcut(event) {
  const inField = event.target instanceof Element && event.target.matches("input, select");
  return !(event.ctrlKey || event.metaKey || event.altKey || inField);
}
