// Building elements. Strings only ever become text nodes, so logged text cannot turn into markup.

export const byId = (id) => document.getElementById(id);

/** el("span.tag.wide", "text", child). Children that are null, false or empty are left out. */
export function el(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (child) element.append(child);
  }
  return element;
}

export function withAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

export function button(classes, onClick, ...children) {
  const element = withAttributes(el(`button.${classes}`, children), { type: "button" });
  element.addEventListener("click", onClick);
  return element;
}

export function pairs(entries) {
  return entries.filter(([, value]) => value).map(([name, value]) => el("div", el("dt", name), el("dd", value)));
}

/** A function that has `draw` run before the next frame, once however often it is called. */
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

/** Whether a key press is meant for the page, and not for the browser or a form field. */
export function isShortcut(event) {
  return !(event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select"));
}
