// Draws each node's report on the node. Nothing is parsed as HTML, so users' text stays text.
import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";

const REPORT = "causal_report";
const TAGS = { heading: "h4", paragraph: "p", warning: "p", code: "pre" };
// The least height of the report on each node that has one.
const HEIGHTS = {
  CausalGraph: 56,
  BackdoorSet: 200,
  DDPMInvertNoise: 80,
  BDCLSEditSampler: 80,
  CounterfactualBound: 170,
  SoundnessMetrics: 300,
  CausalBaselineEditor: 80,
  CausalCheckAndRetry: 150,
  CausalFitPhoto: 80,
  CausalReadPicture: 130,
  CausalPlan: 200,
  CausalEncodePlan: 40,
  CausalHandOutEdits: 40,
  CausalCheckEdits: 260,
};
// Text boxes that leave their share of a node's height to the longer ones and to the report.
const SHORT_BOXES = { table: 80, facts: 80, change: 56, scene: 80, pattern: 70 };

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children); // Strings become text nodes.
  return made;
}

function drawBlock(block) {
  const row = (tag, cells) => element("tr", ...cells.map((cell) => element(tag, cell)));
  const drawn =
    block.kind === "table"
      ? element("table", row("th", block.header), ...block.rows.map((cells) => row("td", cells)))
      : element(TAGS[block.kind], block.text);
  drawn.className = `causal-${block.kind}`;
  return drawn;
}

function show(node, blocks) {
  if (blocks) node?.causalReport?.replaceChildren(...blocks.map(drawBlock));
}

app.registerExtension({
  name: "CausalEdit.report",
  setup() {
    const style = element("link");
    style.rel = "stylesheet";
    style.href = new URL("report.css", import.meta.url);
    document.head.append(style);
    api.addEventListener(REPORT, ({ detail }) =>
      show(app.graph.getNodeById(detail.node), detail[REPORT]),
    );
  },
  nodeCreated(node) {
    const height = HEIGHTS[node.comfyClass];
    if (!height) return;
    node.causalReport = element("div");
    node.causalReport.className = "causal-report";
    for (const widget of node.widgets ?? []) {
      if (widget.name in SHORT_BOXES) widget.options.getMaxHeight = () => SHORT_BOXES[widget.name];
    }
    const options = { serialize: false, getMinHeight: () => height };
    if (node.comfyClass === "CausalGraph") options.getMaxHeight = () => 150; // The text matters more.
    node.addDOMWidget("report", REPORT, node.causalReport, options).serialize = false;
    const onExecuted = node.onExecuted;
    node.onExecuted = function (output) {
      onExecuted?.apply(this, arguments);
      show(this, output?.[REPORT]);
      // Older editors would keep the last live preview in front of the node's figure.
      if (output?.images && app.nodePreviewImages) delete app.nodePreviewImages[this.id];
    };
  },
});
