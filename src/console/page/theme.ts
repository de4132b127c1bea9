import type { Content } from "./dom.js";
import { select } from "./parts.js";

const KEY = "wilco-theme";
const THEMES: [string, string][] = [
  ["auto", "Auto"],
  ["day", "Day"],
  ["night", "Night"],
];
const dark = matchMedia("(prefers-color-scheme: dark)");
const chosen = (): string => localStorage.getItem(KEY) ?? "auto";

function apply(): void {
  document.documentElement.dataset.theme = chosen() === "auto" ? (dark.matches ? "night" : "day") : chosen();
}

export function followTheme(): void {
  dark.addEventListener("change", apply);
  apply();
}

export function themeSwitch(): Content {
  const choose = (theme: string): void => {
    localStorage.setItem(KEY, theme);
    apply();
  };
  return select(chosen(), THEMES, choose, { "aria-label": "Theme" });
}
