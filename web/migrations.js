// Migrates workflows that were saved before an input existed, so that they behave as they did.
/** @import { Host } from "./types.ts" */
import { app } from "./host/comfy.mjs";

/** By node type: how many widget values the old version stored, and the value to append.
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
        const [count, value] = ADDED_INPUTS[type];
        if (values?.length === count) values.push(value);
      }
    }
  },
});
