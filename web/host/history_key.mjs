// The key of a node's history. It is saved with the workflow, and a copy of the node gets its own.
/** @import { Host, HostNode } from "../types.ts" */
import { widgetOf } from "./comfy.mjs";

const PROPERTY = "causal_history";

/** Returns the key under which the server stores this node's results.
 * @param {HostNode} node */
export const historyKey = (node) => `${node.properties[PROPERTY]}/${node.id}`;

/** Gives a node a history key, and sends that to the server as its `history` input.
 * @param {HostNode} node */
export function attachHistoryKey(node) {
  const onAdded = node.onAdded;
  node.onAdded = (graph) => {
    onAdded?.call(node, graph);
    node.properties[PROPERTY] ??= graph.id;
  };
  Object.assign(widgetOf(node, "history") ?? {}, { serializeValue: () => historyKey(node) });
}

/** Gives a template's nodes new history keys, so that each use of it starts with no takes.
 * @param {Host[]} nodes */
export function startNewHistories(nodes) {
  const name = crypto.getRandomValues(new Uint32Array(3)).join("-");
  for (const { properties } of nodes) {
    if (properties && PROPERTY in properties) properties[PROPERTY] = name;
  }
}
