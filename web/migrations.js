// Opens a workflow from before an input existed as it was meant, not with today's default.
/** @import { Host } from "./types.ts" */
import { app } from "./host/comfy.mjs";

/** For each node, how many values it stored before its next input, and what those meant by it.
 * @type {Record<string, [number, string | number]>} */
const ADDED_INPUTS = {
  CausalDemoLoader: [7, "digits"], // world
  DDPMInvertNoise: [7, 0], // unguided
  CausalBaselineEditor: [9, 0], // unguided
  BDCLSEditSampler: [4, "off"], // depth
};

app.registerExtension({
  name: "CausalEdit.migrations",
  beforeConfigureGraph(/** @type {Host} */ workflow) {
    for (const { nodes } of [workflow, ...(workflow.definitions?.subgraphs ?? [])]) {
      for (const { type, widgets_values: values } of nodes ?? []) {
        if (!Object.hasOwn(ADDED_INPUTS, type)) continue;
        const [count, meant] = ADDED_INPUTS[type];
        if (values?.length === count) values.push(meant);
      }
    }
  },
});
