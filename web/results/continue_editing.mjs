// "Go on from here": makes a take the next edit's photograph, and gives the plan its facts.
/** @import { Host, HostNode } from "../types.ts" */
/** @import { Takes } from "./takes.mjs" */
import { Binding, PLAN_NODE_TYPES } from "../diagram_editor/binding.mjs";
import { fetchView } from "../diagram_editor/session.mjs";
import { inputOrigin, PHOTO_INPUTS } from "../diagram_editor/wires.mjs";
import { asUndoStep, chooseFile, setValue, widgetOf } from "../host/comfy.mjs";
import { queueGesture } from "../host/gesture_queue.mjs";

const LOADER_WIDTH_PX = 270;
const LOADER_HEIGHT_PX = 320;
const LOADER_GAP_PX = 60;

/** Returns the node that makes a node's plan.
 * @param {HostNode | null} node @returns {HostNode | null} */
export const plannerOf = (node) =>
  node && (PLAN_NODE_TYPES.includes(node.type) ? node : plannerOf(inputOrigin(node, ["plan"])));

/** Returns the file chosen on the node that supplies this one's photograph.
 * @param {HostNode} node @returns {string | undefined} */
export function loadedFile(node) {
  const loader = inputOrigin(node, PHOTO_INPUTS);
  return loader ? widgetOf(loader, "image")?.value : undefined;
}

/** Returns the Load Image that supplies the node's photograph. If there is none, it adds one, and
 * rewires to it each of our nodes that took that photograph.
 * @param {HostNode} node @returns {HostNode} */
function loaderOf(node) {
  const old = inputOrigin(node, PHOTO_INPUTS);
  if (old?.type === "LoadImage") return old;
  /** @type {Host} */
  const loader = /** @type {Host} */ (window).LiteGraph.createNode("LoadImage", "Your photograph");
  const nodes = /** @type {HostNode[]} */ ([...node.graph.nodes]);
  const consumers = nodes.filter(
    (each) =>
      each === node ||
      (old && /^(Causal|Backdoor)/.test(each.type) && inputOrigin(each, PHOTO_INPUTS) === old),
  );
  const [left, top] = (old ?? node).pos;
  const above = nodes.filter(
    ({ pos, size }) => pos[0] < left + LOADER_WIDTH_PX && pos[0] + size[0] > left,
  );
  loader.pos = [
    left,
    Math.max(top, ...above.map(({ pos, size }) => pos[1] + size[1])) + LOADER_GAP_PX,
  ];
  node.graph.add(loader);
  loader.setSize([LOADER_WIDTH_PX, LOADER_HEIGHT_PX]);
  for (const consumer of consumers) {
    const slot = consumer.inputs.findIndex(({ name }) => PHOTO_INPUTS.includes(name));
    loader.connect(0, consumer, slot);
  }
  return loader;
}

/** Makes the current take the photograph, as one undo step. Resolves to the notice to show.
 * @param {HostNode} node @param {Takes} takes */
export function continueFromTake(node, takes) {
  const [{ run, take }, planner] = [takes, plannerOf(node)];
  const binding = planner && Binding.allOf(planner)[0];
  return queueGesture(binding?.name ?? "", async () => {
    const file = run && take && (await takes.change("go_on", { run: run.id, number: take.number }));
    if (!file) return {};
    const gesture = { kind: "go_on", facts: take.facts };
    const answer = binding && (await fetchView(binding.read(), gesture));
    if (!node.graph)
      throw new Error("The workflow changed meanwhile. Press Go on from here again.");
    const { facts, change, say, own } = answer?.document ?? {};
    const mark = binding?.mark;
    let wasPainted = false;
    asUndoStep(() => {
      const menu = widgetOf(loaderOf(node), "image");
      wasPainted = /clipspace/.test(menu?.value) && Boolean(inputOrigin(node, ["keep_mask"]));
      chooseFile(menu, file.name);
      if (binding) {
        const [earlier, next] = [mark, file.mark].map(
          (each) => new Binding(binding.graphNode, binding.planNode, each),
        );
        if (mark) earlier.moveBoxesToCorrections();
        for (const box of /** @type {const} */ (["box", "places"])) setValue(next.widget(box), "");
        next.write({ facts, change, say, own });
      }
    });
    const mask = wasPainted ? " Your mask stayed on the earlier one: paint it again." : "";
    const notice = `This take is now the photograph. Say what to change next, and run.${mask}`;
    return { notice, noticeOf: file.name };
  });
}
