// Adjusts ComfyUI's standard widgets on our nodes: visibility, size, labels and the seed control.
/** @import { Host, HostNode } from "./types.ts" */
import { app, onWorkflowLoaded, redrawWidgets, setHidden, widgetOf } from "./host/comfy.mjs";

const MIN_NODE_WIDTH_PX = 320;
const MIN_TEXTAREA_HEIGHT_PX = 66;

/** Calls `then` now, after a workflow loads, and whenever the widget changes.
 * @param {HostNode} node @param {string} name @param {(value: string) => void} then */
function watchWidget(node, name, then) {
  const widget = widgetOf(node, name);
  if (!widget) return;
  const callback = widget.callback;
  widget.callback = (value) => {
    callback?.call(widget, value);
    then(value);
  };
  onWorkflowLoaded(node, () => then(widget.value));
  then(widget.value);
}

/** Hides the widgets that belong to the demo's other worlds.
 * @param {HostNode} node */
function showOnlyTheChosenWorld(node) {
  const { factors } = /** @type {Host} */ (node.constructor).nodeData.input.optional.world[1];
  watchWidget(node, "world", (chosen) => {
    for (const [world, names] of Object.entries(factors)) {
      for (const widget of node.widgets?.filter(({ name }) => names.includes(name)) ?? []) {
        setHidden(widget, world !== chosen);
      }
    }
    redrawWidgets(node);
  });
}

/** Appends the factor's name to the node's title, unless the artist has typed a title.
 * @param {HostNode} node */
function titleByName(node) {
  const usual = node.title;
  watchWidget(node, "name", (name) => {
    if (node.title.split(": ")[0] === usual) node.title = name ? `${usual}: ${name}` : usual;
  });
}

/** Sets the seed control to "fixed". A new seed on each run would defeat the cache.
 * @param {HostNode} node */
function fixSeed(node) {
  const control = widgetOf(node, "control_after_generate");
  if (control) control.value = "fixed";
}

/** Enlarges a new node, since ComfyUI's default size shows less than one line of each text.
 * @param {HostNode} node */
function setMinimumSize(node) {
  const boxes = node.widgets?.filter((each) => each.type === "customtext" && !each.hidden) ?? [];
  for (const { options } of boxes) options.getMinHeight = () => MIN_TEXTAREA_HEIGHT_PX;
  const [width, height] = node.computeSize();
  node.setSize([Math.max(node.size[0], width, MIN_NODE_WIDTH_PX), Math.max(node.size[1], height)]);
}

/** Labels the `reach` widget "depth". Older frontends ignore an input's display name.
 * @param {HostNode} node */
function labelDepth(node) {
  Object.assign(widgetOf(node, "reach") ?? {}, { label: "depth" });
}

/** @type {Record<string, (node: HostNode) => void>} */
const SETUP_BY_NODE = {
  CausalDemoLoader: showOnlyTheChosenWorld,
  CausalFactor: titleByName,
  CausalEdit: labelDepth,
};

app.registerExtension({
  name: "CausalEdit.widgets",
  /** @param {HostNode} node */
  nodeCreated(node) {
    if (/** @type {Host} */ (node.constructor).nodeData?.category !== "causal edit") return;
    fixSeed(node);
    setMinimumSize(node);
    SETUP_BY_NODE[node.comfyClass ?? ""]?.(node);
  },
});
