// Hides the standard widgets that a panel replaces. They still hold the values that are saved.
/** @import { HostNode } from "../types.ts" */
import { isWired, redrawWidgets, setHidden } from "./comfy.mjs";
import { paidNodes } from "./paid.mjs";

const TEXT_WIDGETS = [
  "graph",
  "text",
  "table",
  "facts",
  "change",
  "scene",
  "pattern",
  "say",
  "box",
  "places",
  "omit",
  "look",
  "corrections",
  "again",
  "history",
];
const SAMPLER_WIDGETS = ["guidance", "steps", "negative"];
/** Matches an `again` request with no result's tag. That applies to every run, so it
 * stays visible. */
const UNTAGGED = /(?<!@[0-9a-f]{8})(?:(?<=.)$|[,;\n]\s*\d)/;
// Node properties, which are saved in the workflow.
export const SHOW_TEXTS_PROPERTY = "causal_shows_boxes";
export const SHOW_SETTINGS_PROPERTY = "causal_shows_settings";

/** Hides the widgets that the panel replaces, except those that are wired or that the artist asked
 * to see. A sampler setting also stays visible if it is not automatic, and the limit on calls if
 * the editor is paid for.
 * @param {HostNode} node */
export function updateHiddenWidgets(node) {
  for (const widget of node.widgets ?? []) {
    const isSetting = SAMPLER_WIDGETS.includes(widget.name);
    const isLimit = widget.name === "max_calls";
    if (!isSetting && !isLimit && !TEXT_WIDGETS.includes(widget.name)) continue;
    const isWanted = isSetting
      ? node.properties?.[SHOW_SETTINGS_PROPERTY] || widget.value
      : node.properties?.[SHOW_TEXTS_PROPERTY] || (isLimit && paidNodes(node).length);
    const isTyped = widget.name === "again" && UNTAGGED.test(String(widget.value).trim());
    const hidden = !isWanted && !isTyped && !isWired(node, widget.name);
    if (hidden === Boolean(widget.hidden)) continue;
    setHidden(widget, hidden);
    redrawWidgets(node);
  }
}
