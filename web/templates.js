// Opens our templates at a readable zoom. Newer frontends would shrink them to fit the window.
/** @import { Host } from "./types.ts" */
import { app, nodeAt } from "./host/comfy.mjs";
import { startNewHistories } from "./host/history_key.mjs";

const DESIGN_WIDTH_PX = 1366; // The window for which the templates are arranged.
const DESIGN_HEIGHT_PX = 768;
const MAX_SCALE = 1.6;

/** @type {{scale: number, offset: number[], id: number, width: number} | undefined} */
let view;

app.registerExtension({
  name: "CausalEdit.templates",
  beforeConfigureGraph(/** @type {Host} */ { extra, nodes }) {
    view = undefined;
    if (!extra?.causal_template) return;
    view = { ...structuredClone(extra.ds), id: nodes[0].id, width: nodes[0].size[0] };
    startNewHistories(nodes);
    delete extra.causal_template; // From now on it is the artist's own workflow, and their view.
  },
  afterConfigureGraph() {
    if (!view) return;
    const { scale, offset, id, width } = view;
    const viewport = Math.min(innerWidth / DESIGN_WIDTH_PX, innerHeight / DESIGN_HEIGHT_PX);
    const enlarged = Math.max(1, Math.min(viewport, MAX_SCALE));
    requestAnimationFrame(() => {
      // Some versions of Nodes 2.0 spread a workflow out as they open it.
      const spread = (nodeAt(String(id))?.size[0] ?? width) / width;
      app.canvas.ds.scale = (scale * enlarged) / spread;
      app.canvas.ds.offset = offset.map((each) => (each * spread) / enlarged);
      app.canvas.setDirty(true, true);
    });
  },
  loadedGraphNode(/** @type {Host} */ node) {
    if (!node.properties?.causal_note) return;
    node.widgets?.[0]?.element?.style.setProperty("--comfy-textarea-font-size", "14px");
  },
});
