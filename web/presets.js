// Choosing a preset copies its text into the graph box. Only the box is ever read or shared.
import { app } from "../../scripts/app.js";

app.registerExtension({
  name: "CausalEdit.presets",
  nodeCreated(node) {
    if (node.comfyClass !== "CausalGraph") return;
    const { presets, default: unchosen } = node.constructor.nodeData.input.required.preset[1];
    const [menu, box] = ["preset", "text"].map((name) => node.widgets.find((w) => w.name === name));
    menu.callback = async (name) => {
      menu.value = unchosen;
      if (!Object.hasOwn(presets, name)) return;
      const typed = box.value.trim() && !Object.values(presets).includes(box.value);
      const question = { title: "Replace the graph?", message: "The preset replaces your text." };
      if (typed && !(await app.extensionManager.dialog.confirm(question))) return;
      box.value = presets[name];
      node.setDirtyCanvas(true);
    };
  },
});
