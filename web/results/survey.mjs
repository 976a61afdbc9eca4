// The Survey node's panel: its report, and a button that stores its table in the graph node.
/** @import { Panel } from "../host/panel.mjs" */

import { button, changeWatcher } from "../controls.mjs";
import { Binding } from "../diagram_editor/binding.mjs";
import { BYPASSED, origins } from "../diagram_editor/wires.mjs";
import { asUndoStep } from "../host/comfy.mjs";
import { lastOutput } from "../host/runs.mjs";
import { h, render } from "../vendor/preact.mjs";
import { drawReport } from "./report.mjs";

/** Starts the survey's report in a panel, and returns the function that refreshes it.
 * @param {Panel} panel */
export function start({ node, root }) {
  const graphNode = () => origins(node).find(({ type }) => type === "CausalGraph");

  function keepButton() {
    const [{ outcome, stale }, before] = [lastOutput(node), graphNode()];
    if (!outcome?.table || stale || !before) return null;
    const keep = () =>
      asUndoStep(() => {
        new Binding(before).useTable(outcome.table ?? "");
        node.mode = BYPASSED;
      });
    const title = "Put the table into Causal Graph, where it is saved, and bypass this node";
    return h("p", { class: "causal-keep" }, button("Keep these chances", keep, { title }));
  }

  const empty = h("p", { class: "causal-report causal-muted" }, "Run to see the chances.");
  return changeWatcher(
    () => [...Object.values(lastOutput(node)), graphNode()],
    () => render([drawReport(node, { isOpen: true }) ?? empty, keepButton()], root),
  );
}
