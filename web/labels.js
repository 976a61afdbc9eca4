// Adds a label to our nodes' multiline widgets. ComfyUI names them only while they are empty.
/** @import { Host } from "./types.ts" */
import { app } from "./host/comfy.mjs";

const POLL_INTERVAL_MS = 500;
const LABELLED_NODES = ["BackdoorSet", "CausalFactor", "CausalGraph", "CausalPlan"];

/** Returns a widget's textarea. Nodes 2.0 renders its own in place of the widget's element.
 * @param {Host} node @param {Host} widget */
function textareaOf(node, widget) {
  const drawn = `.lg-node[data-node-id="${CSS.escape(String(node.id))}"]`;
  return document.querySelector(`${drawn} textarea[aria-label="${widget.name}"]`) ?? widget.element;
}

function addLabels() {
  for (const node of app.canvas.graph?.nodes ?? []) {
    if (!LABELLED_NODES.includes(node.type)) continue;
    for (const widget of node.widgets) {
      const box = widget.type === "customtext" && !widget.hidden && textareaOf(node, widget);
      const holder = box?.parentElement;
      if (!holder || holder.dataset.causalLabel || holder.querySelector("label")) continue;
      box.dataset.causalLabel = holder.dataset.causalLabel = widget.name;
    }
  }
}

app.registerExtension({
  name: "CausalEdit.labels",
  setup: () => setInterval(addLabels, POLL_INTERVAL_MS),
});
