// Keeps a planner's answer, which arrives during a run, in the widgets of its Causal Plan.
/** @import { Run } from "../types.ts" */
import { savedNodeAt } from "./changes.mjs";
import { asUndoStep, isWired, nodeAt, setValue, widgetOf } from "./comfy.mjs";

/** Writes the texts into the node, unless the artist has changed it since the run was queued. They
 * also go into the run's own record, so that its results do not look out of date.
 * @param {Run} run @param {string} path @param {Record<string, string>} texts By widget. */
export function keepPlanned(run, path, texts) {
  const [node, ran] = [nodeAt(path), run.prompt[path]?.inputs];
  if (!node || !ran || node.comfyClass !== run.prompt[path].class_type) return;
  const isTyped = (/** @type {string} */ name) => !isWired(node, name);
  const names = Object.keys(texts).filter(isTyped);
  const isAsRun = (/** @type {string} */ name) => widgetOf(node, name)?.value === (ran[name] ?? "");
  if (![...names, "say"].filter(isTyped).every(isAsRun)) return;
  const saved = savedNodeAt(run.workflow, path).saved?.widgets_values ?? [];
  asUndoStep(() => {
    for (const name of names) {
      setValue(widgetOf(node, name), texts[name]);
      ran[name] = texts[name];
      saved[node.widgets?.findIndex((widget) => widget.name === name) ?? -1] = texts[name];
    }
  });
}
