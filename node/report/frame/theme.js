// Light and dark. The stylesheet has every colour; charts and canvases ask for them here.
import { byId, el } from "./elements.js";

const listeners = [];
const resolved = new Map();
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const root = document.documentElement;
const isDark = () => (root.dataset.theme ? root.dataset.theme === "dark" : prefersDark.matches);

function changed() {
  resolved.clear();
  for (const listener of listeners) listener();
}

prefersDark.addEventListener("change", changed);
byId("theme").addEventListener("click", () => {
  root.dataset.theme = isDark() ? "light" : "dark";
  changed();
});

export const onTheme = (listener) => listeners.push(listener);

/** A colour that may name the stylesheet's variables, as `rgb(…)` in the present theme. */
export function resolveColour(colour) {
  if (!resolved.has(colour)) {
    const probe = document.body.appendChild(el("span", { style: { color: colour } }));
    resolved.set(colour, getComputedStyle(probe).color);
    probe.remove();
  }
  return resolved.get(colour);
}

const MIDDLE = 0.6;

/** An element's place on the colour scale of "reported" or "verified", with ink that can be read on it. */
export function heatStyle(fraction, kind) {
  const [end, distance] = fraction < MIDDLE ? ["low", 1 - fraction / MIDDLE] : ["high", (fraction - MIDDLE) / (1 - MIDDLE)];
  return {
    background: `color-mix(in oklab, var(--${kind}-${end}) ${(100 * Math.min(1, distance)).toFixed(1)}%, var(--${kind}-middle))`,
    color: fraction > 0.72 ? "var(--card)" : "var(--ink)",
  };
}
