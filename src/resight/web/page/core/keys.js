// Single-key shortcuts. A button declares its keys, and a key press clicks the nearest button that has it.

import { button, make } from "./dom.js";

const KEY_SIGNS = { ArrowLeft: "←", ArrowRight: "→" };

export function withKeys(element, keys) {
  element.dataset.keys = keys.join(" ").toLowerCase();
  element.ariaKeyShortcuts = keys[0];
  return element;
}

export const keySign = (key) => make("kbd", { ariaHidden: "true" }, KEY_SIGNS[key] ?? key);

// An action is {label, keys, run}, and optionally a `sign` for a card's small button and a `style`.
export const actionButton = ({ label, keys, run, style }) =>
  withKeys(button([label, keySign(keys[0])], run, style), keys);

export function keyHelp(lines) {
  const rows = Object.entries(lines).map(([keys, effect]) =>
    make("li", {}, keys.split(" ").map(keySign), effect),
  );
  return make("ul.keys.quiet", { ariaLabel: "Keys" }, rows);
}

document.addEventListener("keydown", (event) => {
  const typing = event.target.matches("input:not([type=checkbox]), textarea, select");
  if (typing || event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
  const selector = `[data-keys~="${CSS.escape(event.key.toLowerCase())}"]`;
  const dialog = [...document.querySelectorAll("dialog[open]")].at(-1);
  const target = dialog
    ? dialog.querySelector(selector)
    : (event.target.closest(".card")?.querySelector(selector) ??
      document.querySelector(`${selector}:not(.card *, dialog *)`));
  if (!target) return;
  event.preventDefault();
  // A key that is held down would decide about results that the user has not seen yet.
  if (!event.repeat) target.click();
});
