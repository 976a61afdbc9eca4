// Finds the paid nodes of an editor, which are the host's API nodes.
/** @import { Host, HostNode } from "../types.ts" */
import { inputOrigin, origins } from "../diagram_editor/wires.mjs";

/** @param {HostNode} node @returns {boolean} */
const isPaid = (node) =>
  Boolean(
    /** @type {Host} */ (node.constructor).nodeData?.api_node || node.subgraph?.nodes.some(isPaid),
  );

/** Returns the paid nodes between a Check Edits and its Hand Out Edits.
 * @param {HostNode} node */
export function paidNodes(node) {
  const isHandOut = (/** @type {HostNode} */ { type }) => type === "CausalHandOutEdits";
  const behind = (/** @type {HostNode[]} */ nodes) => {
    const found = new Set(nodes);
    for (const each of found) if (!isHandOut(each)) for (const o of origins(each)) found.add(o);
    return [...found];
  };
  const editor = node.graph ? behind([inputOrigin(node, ["edited"]) ?? []].flat()) : [];
  return editor.filter((each) => isPaid(each) && behind([each]).some(isHandOut));
}
