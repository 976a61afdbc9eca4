// Compares the open workflow with the one that made a result, to tell whether it is out of date.
/** @import { Changes, Host, HostNode, Prompt, SubmittedPrompt } from "../types.ts" */
import { isWired, nodeAt, widgetOf } from "./comfy.mjs";

/** The seed controls with which ComfyUI changes a seed after each run. */
const ADVANCING_SEED_CONTROLS = ["increment", "decrement", "randomize"];

/** Returns a node's path, and the paths of all the nodes that feed it.
 * @param {Prompt} prompt @param {string} path */
function upstream(prompt, path) {
  const paths = new Set([path]);
  for (const each of paths) {
    for (const value of Object.values(prompt[each]?.inputs ?? {})) {
      if (Array.isArray(value) && value[0] in prompt) paths.add(String(value[0]));
    }
  }
  return paths;
}

/** Finds a node in a serialized workflow, and the graph or subgraph that holds it.
 * @param {Host} workflow @param {string} path @returns {{graph: Host, saved: Host}} */
export function savedNodeAt(workflow, path) {
  let found = { graph: workflow, saved: /** @type {Host} */ (undefined) };
  for (const [depth, id] of path.split(":").entries()) {
    const isInner = (/** @type {Host} */ each) => each.id === found.saved?.type;
    const graph = depth ? workflow?.definitions?.subgraphs.find(isInner) : workflow;
    found = { graph, saved: graph?.nodes.find((/** @type {Host} */ n) => String(n.id) === id) };
  }
  return found;
}

/** Lists each wired input as its name, origin node and origin slot.
 * @param {Host} node @param {(id: Host) => Host} linkOf */
const wiresOf = (node, linkOf) =>
  /** @type {Host[]} */ (node.inputs ?? [])
    .flatMap(({ name, link }) => {
      const wire = link == null ? undefined : linkOf(link);
      const start = Array.isArray(wire) ? wire.slice(1, 3) : [wire?.origin_id, wire?.origin_slot];
      return wire ? [[name, ...start.map(String)]] : [];
    })
    .sort();

/** Yields the widgets that differ from their saved values. A seed that ComfyUI advanced comes with
 * its `control`.
 * @param {HostNode} node @param {Host} saved @param {Prompt[string] | undefined} ran */
function* changedValues(node, saved, ran) {
  const [was, now] = [saved.widgets_values ?? [], node.serialize().widgets_values ?? []];
  for (const name of ["corrections", "omit", "look"]) {
    const widget = widgetOf(node, name); // An older run has no value for it.
    if (ran && widget?.value && !(name in ran.inputs)) yield { node, widget, value: "" };
  }
  for (const [key, value] of Object.entries(was)) {
    const at = Number(key);
    const widget = node.widgets?.[at] ?? node.widgets?.find(({ name }) => name === key);
    if (!widget || isWired(node, widget.name) || (ran && !(widget.name in ran.inputs))) continue;
    if (JSON.stringify(value) === JSON.stringify(now[key])) continue;
    const control = ADVANCING_SEED_CONTROLS.includes(now[at + 1])
      ? node.widgets?.[at + 1]
      : undefined;
    yield { node, widget, value, control };
  }
}

/** Returns the widgets and wires that have changed since a run, in a node and all that feeds it.
 * The node's own mode is ignored, since bypassing it does not make its last result wrong.
 * @param {SubmittedPrompt} run @param {string} path @returns {Changes} */
export function changesSince({ prompt, workflow }, path) {
  /** @type {Changes} */
  const changes = { values: [], rewired: [] };
  const outer = (/** @type {string} */ each) => each.split(":").slice(0, -1).join(":");
  const paths = upstream(prompt, path);
  for (const each of paths) {
    const [node, { graph, saved }] = [nodeAt(each), savedNodeAt(workflow, each)];
    if (!node || node.type !== saved?.type) {
      changes.rewired.push(saved?.title ?? saved?.type ?? "the workflow");
      continue;
    }
    const was = wiresOf(saved, (id) =>
      graph.links.find((/** @type {Host} */ link) => (link.id ?? link[0]) === id),
    );
    const now = wiresOf(node, (id) => node.graph.links.get(id));
    const isSwitched = each !== path && node.mode !== saved.mode;
    if (isSwitched || String(was) !== String(now)) changes.rewired.push(node.title);
    changes.values.push(...changedValues(node, saved, prompt[each]));
    // Reroutes, primitives, bypassed nodes and subgraphs are in no prompt.
    if (outer(each)) paths.add(outer(each));
    for (const [, origin] of was) {
      if (!origin.startsWith("-")) paths.add([outer(each), origin].filter(Boolean).join(":"));
    }
  }
  return changes;
}

/** Describes the changes in a few words, or returns "" if the result is up to date.
 * @param {Changes} changes */
export function describeChanges({ values, rewired }) {
  const edited = values.filter(({ control }) => !control);
  const labels = edited.map(
    ({ node, widget }) => `${widget.label ?? widget.name} on ${node.title}`,
  );
  const all = [...new Set([...labels, ...rewired.map((title) => `the wiring of ${title}`)])];
  return all.slice(0, 2).join(" and ") + (all.length > 2 ? `, and ${all.length - 2} more` : "");
}
