// Attaches a panel to each of our nodes: the diagram editor, the results viewer or a report.
/** @import { HostNode } from "./types.ts" */

import { app, loadStyle, onWorkflowLoaded, setHidden, widgetOf } from "./host/comfy.mjs";
import { updateHiddenWidgets } from "./host/hidden_widgets.mjs";
import { attachHistoryKey } from "./host/history_key.mjs";
import { Panel } from "./host/panel.mjs";
import { trackRuns } from "./host/runs.mjs";

const EXTRA_HEIGHT_PX = 120; // For a new node with a large panel.

// Each kind of panel has a minimum height and an initial node width, in pixels.
const DIAGRAM = { height: 400, width: 560, load: () => import("./diagram_editor/editor.mjs") };
const RESULTS = { height: 300, width: 600, load: () => import("./results/viewer.mjs") };
const REPORT = { height: 66, width: 0, load: () => import("./results/report.mjs") };
const SURVEY = { height: 200, width: 520, load: () => import("./results/survey.mjs") };

/** @type {Record<string, typeof REPORT | typeof DIAGRAM | typeof RESULTS | typeof SURVEY>} */
const PANELS = {
  CausalGraph: DIAGRAM,
  CausalPlan: DIAGRAM,
  CausalEdit: RESULTS,
  CausalSurvey: SURVEY,
  BackdoorSet: REPORT,
  DDPMInvertNoise: REPORT,
  BDCLSEditSampler: REPORT,
  CounterfactualBound: REPORT,
  SoundnessMetrics: REPORT,
  CausalBaselineEditor: REPORT,
  CausalCheckAndRetry: REPORT,
  CausalFitPhoto: REPORT,
  CausalReadPicture: REPORT,
  CausalEncodePlan: REPORT,
  CausalHandOutEdits: REPORT,
  CausalCheckEdits: RESULTS,
  CausalCompositeEdit: REPORT,
  CausalSavePhoto: REPORT,
};
/** Text widgets whose height is limited, to leave the rest of the node to the report.
 * @type {Record<string, number>} */
const MAX_WIDGET_HEIGHTS_PX = { facts: 90, change: 66, scene: 90 };

app.registerExtension({
  name: "CausalEdit.panels",
  setup() {
    loadStyle("panels.css");
    trackRuns((kind) => Object.hasOwn(PANELS, kind));
  },
  /** @param {HostNode} node */
  nodeCreated(node) {
    const kind = PANELS[node.comfyClass ?? ""];
    if (!kind) return;
    for (const { name, options } of node.widgets ?? []) {
      if (Object.hasOwn(MAX_WIDGET_HEIGHTS_PX, name))
        options.getMaxHeight = () => MAX_WIDGET_HEIGHTS_PX[name];
    }
    const corrections = widgetOf(node, "corrections");
    if (corrections) setHidden(corrections, true);
    if (kind === DIAGRAM || kind === RESULTS) {
      updateHiddenWidgets(node);
      onWorkflowLoaded(node, () => updateHiddenWidgets(node));
    }
    if (kind === RESULTS) attachHistoryKey(node);
    new Panel(node, kind.height).startWhenAdded(async () => (await kind.load()).start);
    if (kind.width) node.setSize([kind.width, node.computeSize()[1] + EXTRA_HEIGHT_PX]);
  },
});
