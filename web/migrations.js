// Opens a workflow from before an input existed as it was meant, not with today's default.
/** @import { Host } from "./types.ts" */
import { app } from "./host/comfy.mjs";

const WIDGETS_BEFORE_WORLD = 7;

app.registerExtension({
  name: "CausalEdit.migrations",
  beforeConfigureGraph(/** @type {Host} */ workflow) {
    for (const { nodes } of [workflow, ...(workflow.definitions?.subgraphs ?? [])]) {
      for (const { type, widgets_values: values } of nodes ?? []) {
        const hasNoWorld = type === "CausalDemoLoader" && values?.length === WIDGETS_BEFORE_WORLD;
        if (hasNoWorld) values.push("digits");
      }
    }
  },
});
