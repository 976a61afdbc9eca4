// Remakes one variation of a stored run, and restores a run's settings.
/** @import { HostNode, StoredRun, Take } from "../types.ts" */
/** @import { Takes } from "./takes.mjs" */
import { changesSince, describeChanges, savedNodeAt } from "../host/changes.mjs";
import { app, asUndoStep, isNodeAt, setValue, widgetOf } from "../host/comfy.mjs";
import { queueStoredRun } from "../host/runs.mjs";

const SAVERS = ["CausalSavePhoto", "SaveImage", "PreviewImage"];

/** Returns what has changed since the current take's run, apart from remakes in progress.
 * @param {HostNode} node @param {Takes} takes */
export function changesOf(node, { run, asked }) {
  if (!run || !isNodeAt(node, run.path)) return { values: [], rewired: run ? [node.title] : [] };
  const { values, rewired } = changesSince(run, run.path);
  return { values: values.filter(({ widget }) => !asked.size || widget.name !== "again"), rewired };
}

/** Returns a take's remake requests, including any in progress.
 * @param {Takes} takes @param {Take} take */
export const requestsOf = ({ asked }, { tag, requests }) => asked.get(tag) ?? requests;

/** Remakes the current take by queueing its run's stored prompt. If the workflow is unchanged, the
 * request also goes into the node's `again` widget, so that it is saved and the next Run keeps it.
 * @param {HostNode} node @param {Takes} takes
 * @param {string | null} request Null for none at all. */
export async function remake(node, takes, request) {
  const { run, take, asked } = takes;
  if (!run?.prompt[run.path] || !take) return;
  const isCurrent = !describeChanges(changesOf(node, takes));
  const own = request === null ? "" : joined([requestsOf(takes, take), request]);
  asked.set(take.tag, own);
  const again = joined(run.takes.map((each) => requestsOf(takes, each)));
  const before = String(widgetOf(node, "again")?.value);
  takes.failure = "";
  if (isCurrent) asUndoStep(() => setValue(widgetOf(node, "again"), again));

  const { prompt, workflow } = structuredClone(run);
  const history = `${takes.key}#${take.number}@${take.tag}`;
  Object.assign(prompt[run.path].inputs, { again, history });
  const { saved } = savedNodeAt(workflow, run.path);
  const at = saved?.type === node.type && node.widgets?.findIndex(({ name }) => name === "again");
  if (typeof at === "number") saved.widgets_values[at] = again;
  if (saved?.widgets_values_named) saved.widgets_values_named.again = again;
  const savers = Object.keys(prompt).filter((path) => {
    const { class_type: kind, inputs } = prompt[path];
    return SAVERS.includes(kind) && String(inputs.pictures ?? inputs.images) === `${run.path},0`;
  });
  const failure = await queueStoredRun({ prompt, workflow }, [run.path, ...savers]);
  if (failure) takes.failure = `${take.number} was not made again. ${failure}`;
  if (failure && isCurrent) takes.failedRemakes.push({ again, before, request });
  await takes.refresh();
  if (asked.get(take.tag) === own) asked.delete(take.tag);
}

/** Removes failed requests from the `again` widget. The viewer calls this, since the node may have
 * been rebuilt, or be in another tab, when a remake fails.
 * @param {HostNode} node @param {Takes} takes */
export function removeFailedRequests(node, takes) {
  const widget = widgetOf(node, "again");
  for (const { again, before, request } of takes.failedRemakes.splice(0)) {
    const parts = String(widget?.value).split(", ");
    const at = parts.lastIndexOf(request ?? "");
    const rest = joined(parts.filter((_, each) => each !== at));
    asUndoStep(() => setValue(widget, widget?.value === again ? before : rest));
  }
}

/** @param {string[]} requests */
const joined = (requests) => requests.filter(Boolean).join(", ");

/** Restores a run's widget values as one undo step. If the wires differ too, it opens the run's
 * workflow in a new tab.
 * @param {HostNode} node @param {StoredRun} run */
export function restoreSettings(node, run) {
  const changes = isNodeAt(node, run.path) ? changesSince(run, run.path) : null;
  if (!changes || changes.rewired.length) {
    const name = `Run of ${new Date(1000 * run.time).toLocaleString().replace(/[/:]/g, ".")}`;
    return app.loadGraphData(structuredClone(run.workflow), true, true, name);
  }
  asUndoStep(() => {
    for (const { widget, value, control } of changes.values) {
      setValue(control, "fixed");
      setValue(widget, value);
    }
  });
}
