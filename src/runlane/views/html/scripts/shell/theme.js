// Light or dark: the system's choice, until the reader makes another.
import { button, withAttributes } from "../common/dom.js";

const changes = new EventTarget();
const root = document.documentElement;

/** @param {boolean} dark */
function use(dark) {
  root.dataset.theme = dark ? "dark" : "light";
  changes.dispatchEvent(new Event("change"));
}

export function followSystemTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  system.addEventListener("change", () => use(system.matches));
  use(system.matches);
}

/** @param {() => void} listener @param {AbortSignal} signal */
export function onThemeChange(listener, signal) {
  changes.addEventListener("change", listener, { signal });
}

export function themeButton() {
  const toggle = button("tool", () => use(root.dataset.theme !== "dark"), "◐");
  return withAttributes(toggle, { id: "theme", "aria-label": "Switch between light and dark", title: "Light or dark" });
}
