// The stock text widgets behind a panel. They hold what is saved, out of sight.
/** @import { HostNode } from "../types.ts" */
import { isWired, redrawWidgets, setHidden } from "./comfy.mjs";

const BOXES = ["graph", "text", "table", "facts", "change", "scene", "pattern", "again"];
export const SHOWS_BOXES = "causal_shows_boxes";

/** A box stays on show if a wire ends at it, or if the artist wants to wire one.
 * @param {HostNode} node */
export function hideBoxes(node) {
  for (const widget of node.widgets?.filter(({ name }) => BOXES.includes(name)) ?? []) {
    const hidden = !node.properties?.[SHOWS_BOXES] && !isWired(node, widget.name);
    if (hidden === Boolean(widget.hidden)) continue;
    setHidden(widget, hidden);
    redrawWidgets(node);
  }
}
