// The demo loader shows only the facts of the world that is chosen.
import { app } from "../../scripts/app.js";

const WIDGET_GAP = 4; // Older editors leave room for a hidden widget, and add this to its height.

app.registerExtension({
  name: "CausalEdit.worlds",
  nodeCreated(node) {
    if (node.comfyClass !== "CausalDemoLoader") return;
    const { factors } = node.constructor.nodeData.input.optional.world[1];
    const menu = node.widgets.find((widget) => widget.name === "world");
    const showChosen = () => {
      for (const [world, names] of Object.entries(factors)) {
        for (const widget of node.widgets.filter(({ name }) => names.includes(name))) {
          widget.hidden = widget.options.hidden = world !== menu.value;
          widget.computeSize = widget.hidden ? () => [0, -WIDGET_GAP] : undefined;
        }
      }
      node.setDirtyCanvas(true);
    };
    const onConfigure = node.onConfigure;
    node.onConfigure = function () {
      onConfigure?.apply(this, arguments);
      showChosen();
    };
    menu.callback = showChosen;
    showChosen();
  },
});
