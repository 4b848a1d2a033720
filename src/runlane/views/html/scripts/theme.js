// Light or dark: the system's choice, until the reader makes another.
import { byId } from "./dom.js";

export function watchTheme(onChange) {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const root = document.documentElement;
  const use = (dark) => {
    root.dataset.theme = dark ? "dark" : "light";
    onChange?.();
  };
  system.addEventListener("change", () => use(system.matches));
  byId("theme").addEventListener("click", () => use(root.dataset.theme !== "dark"));
  use(system.matches);
}
