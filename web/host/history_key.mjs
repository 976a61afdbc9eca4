// Names a node's history. The name is saved with the workflow, and a copy of the node gets another.
/** @import { Host, HostNode } from "../types.ts" */
import { widgetOf } from "./comfy.mjs";

const PROPERTY = "causal_history";

/** @param {HostNode} node */
export const historyKey = (node) => `${node.properties[PROPERTY]}/${node.id}`;

/** @param {HostNode} node */
export function keepHistory(node) {
  const onAdded = node.onAdded;
  node.onAdded = (graph) => {
    onAdded?.call(node, graph);
    node.properties[PROPERTY] ??= graph.id;
  };
  Object.assign(widgetOf(node, "history") ?? {}, { serializeValue: () => historyKey(node) });
}

/** For a template, each use of which is a new piece of work. @param {Host[]} nodes */
export function startNewHistories(nodes) {
  const name = crypto.getRandomValues(new Uint32Array(3)).join("-");
  for (const { properties } of nodes) {
    if (properties && PROPERTY in properties) properties[PROPERTY] = name;
  }
}
