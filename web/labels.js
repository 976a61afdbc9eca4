// Names the stock text boxes of our nodes, which the host does only while they are empty.
/** @import { Host } from "./types.ts" */
import { app } from "./host/comfy.mjs";

const LOOK_EVERY_MS = 500;
const WITH_BOXES = ["BackdoorSet", "CausalFactor", "CausalGraph", "CausalPlan"];

/** Nodes 2.0 draws a box of its own in place of the widget's. @param {Host} node @param {Host} widget */
function boxOf(node, widget) {
  const drawn = `.lg-node[data-node-id="${CSS.escape(String(node.id))}"]`;
  return document.querySelector(`${drawn} textarea[aria-label="${widget.name}"]`) ?? widget.element;
}

function label() {
  for (const node of app.canvas.graph?.nodes ?? []) {
    if (!WITH_BOXES.includes(node.type)) continue;
    for (const widget of node.widgets) {
      const box = widget.type === "customtext" && !widget.hidden && boxOf(node, widget);
      const holder = box?.parentElement;
      if (!holder || holder.dataset.causalLabel || holder.querySelector("label")) continue;
      box.dataset.causalLabel = holder.dataset.causalLabel = widget.name;
    }
  }
}

app.registerExtension({
  name: "CausalEdit.labels",
  setup: () => setInterval(label, LOOK_EVERY_MS),
});
