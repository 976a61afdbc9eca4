// Follows a node's input wires back to their origins, through reroutes and bypassed nodes.
/** @import { HostNode } from "../types.ts" */

// LiteGraph's node modes.
const MUTED = 2;
export const BYPASSED = 4;
/** The names under which our nodes take the photograph. */
export const PHOTO_INPUTS = ["photo", "source", "pictures"];

/** Returns the node that feeds an input, or null if that is unwired or muted.
 * @param {HostNode} node @param {number} slot @returns {HostNode | null} */
function origin(node, slot) {
  // The host's own getInputNode fails on a subgraph's node.
  const link = node.graph?.links.get(node.inputs[slot]?.link);
  const found = link && node.graph.getNodeById(link.origin_id);
  if (!found || found.mode === MUTED) return null;
  return found.type === "Reroute" || found.mode === BYPASSED ? (origins(found)[0] ?? null) : found;
}

/** Returns the nodes that feed any of a node's inputs.
 * @param {HostNode} node @returns {HostNode[]} */
export const origins = (node) => node.inputs.flatMap((_, slot) => origin(node, slot) ?? []);

/** Returns the node that feeds the first input with one of these names.
 * @param {HostNode} node @param {string[]} names The input has one of them. */
export const inputOrigin = (node, names) =>
  origin(
    node,
    node.inputs.findIndex(({ name }) => names.includes(name)),
  );
