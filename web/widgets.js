// Small things that stock widgets do for our nodes.
/** @import { Host, HostNode } from "./types.ts" */
import { afterLoading, app, redrawWidgets, setHidden, widgetOf } from "./host/comfy.mjs";

const [LEAST_WIDTH, LEAST_BOX_HEIGHT] = [320, 66];

/** Calls `then` now, on loading, and whenever the widget changes.
 * @param {HostNode} node @param {string} name @param {(value: string) => void} then */
function follow(node, name, then) {
  const widget = widgetOf(node, name);
  if (!widget) return;
  const callback = widget.callback;
  widget.callback = (value) => {
    callback?.call(widget, value);
    then(value);
  };
  afterLoading(node, () => then(widget.value));
  then(widget.value);
}

/** @param {HostNode} node */
function showOnlyTheChosenWorld(node) {
  const { factors } = /** @type {Host} */ (node.constructor).nodeData.input.optional.world[1];
  follow(node, "world", (chosen) => {
    for (const [world, names] of Object.entries(factors)) {
      for (const widget of node.widgets?.filter(({ name }) => names.includes(name)) ?? []) {
        setHidden(widget, world !== chosen);
      }
    }
    redrawWidgets(node);
  });
}

/** A title that the artist typed is left alone. @param {HostNode} node */
function titleByName(node) {
  const usual = node.title;
  follow(node, "name", (name) => {
    if (node.title.split(": ")[0] === usual) node.title = name ? `${usual}: ${name}` : usual;
  });
}

/** A seed that changed with every run would repeat all the work for one changed dial.
 * @param {HostNode} node */
function fixSeed(node) {
  const control = widgetOf(node, "control_after_generate");
  if (control) control.value = "fixed";
}

/** The host makes a new node so low that its text boxes show under one line. @param {HostNode} node */
function makeRoom(node) {
  const boxes = node.widgets?.filter((each) => each.type === "customtext" && !each.hidden) ?? [];
  for (const { options } of boxes) options.getMinHeight = () => LEAST_BOX_HEIGHT;
  const [width, height] = node.computeSize();
  node.setSize([Math.max(node.size[0], width, LEAST_WIDTH), Math.max(node.size[1], height)]);
}

/** Older editors ignore an input's display name. @param {HostNode} node */
function labelDepth(node) {
  Object.assign(widgetOf(node, "reach") ?? {}, { label: "depth" });
}

/** @type {Record<string, (node: HostNode) => void>} */
const TOUCHES = {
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
    makeRoom(node);
    TOUCHES[node.comfyClass ?? ""]?.(node);
  },
});
