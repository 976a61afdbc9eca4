// Small things that stock widgets do for our nodes.
/** @import { Host, HostNode } from "./types.ts" */
import { afterLoading, app, redrawWidgets, setHidden, widgetOf } from "./host/comfy.mjs";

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

/** Older editors ignore an input's display name. @param {HostNode} node */
function labelDepth(node) {
  Object.assign(widgetOf(node, "reach") ?? {}, { label: "depth" });
}

/** @type {Record<string, (node: HostNode) => void>} */
const TOUCHES = {
  CausalDemoLoader(node) {
    showOnlyTheChosenWorld(node);
    fixSeed(node);
  },
  CausalFactor: titleByName,
  BackdoorSet: fixSeed,
  DDPMInvertNoise: fixSeed,
  CausalBaselineEditor: fixSeed,
  CausalPlan: fixSeed,
  CausalEdit(node) {
    labelDepth(node);
    fixSeed(node);
  },
  CausalSurvey: fixSeed,
};

app.registerExtension({
  name: "CausalEdit.widgets",
  nodeCreated: (/** @type {HostNode} */ node) => TOUCHES[node.comfyClass ?? ""]?.(node),
});
