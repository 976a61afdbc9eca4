// Controls that the panels share. Preact renders strings as text nodes, so user text is never HTML.
/** @import { Panel } from "./host/panel.mjs" */
import { h } from "./vendor/preact.mjs";

/** Renders a button, with any `more` attributes.
 * @param {string} text @param {() => unknown} onClick @param {object} [more] */
export const button = (text, onClick, more = {}) =>
  h("button", { type: "button", onClick, ...more }, text);

/** Returns the attributes that give a control a tooltip and an accessible name.
 * @param {string} name */
export const accessibleName = (name) => ({ title: name, "aria-label": name });

/** Renders the button that switches a panel between its node and the full window.
 * @param {Panel} panel @param {() => void} draw */
export function fullWindowButton(panel, draw) {
  const toggle = () => {
    panel.fillsWindow = !panel.fillsWindow;
    draw();
  };
  return button(panel.fillsWindow ? "Close" : "Enlarge", toggle, {
    title: panel.fillsWindow ? "Back to the workflow (Esc)" : "Fill the window",
  });
}

/** Returns a function to poll. It calls `then` if any watched value has changed since the last
 * poll. With `isDone`, it only records the values.
 * @param {() => unknown[]} watched @param {() => void} then */
export function changeWatcher(watched, then) {
  /** @type {unknown[] | undefined} */
  let last;
  return (isDone = false) => {
    const now = watched();
    if (last && now.every((each, at) => each === last?.[at])) return;
    last = now;
    if (!isDone) then();
  };
}
