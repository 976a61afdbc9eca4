// The planner's server, in ComfyUI's settings. The server reads them in nodes/host/planner.py, so
// they are never part of a workflow.
import { app, PLANNER_ADDRESS } from "./host/comfy.mjs";

app.registerExtension({
  name: "CausalEdit.settings",
  settings: [
    {
      id: "CausalEdit.Planner.Model",
      category: ["Causal Edit", "Planner", "Model"],
      name: "The planner's model",
      tooltip: "Its name on that server. It must be able to see pictures.",
      type: "text",
      defaultValue: "",
    },
    {
      id: PLANNER_ADDRESS,
      category: ["Causal Edit", "Planner", "Address"],
      name: "The planner's address",
      tooltip:
        "An OpenAI-compatible server, such as http://localhost:11434/v1 for Ollama. Causal Plan " +
        "sends it your sentence and a small copy of your photograph. Empty sends nothing.",
      type: "text",
      defaultValue: "",
    },
  ],
});
