// ComfyUI's `app` and `api`, with helpers for its widgets, undo history, previews and routes.
/** @import { Host, HostNode, Widget } from "../types.ts" */
// @ts-expect-error The host serves this file.
import { api as hostApi } from "../../../scripts/api.js";
// @ts-expect-error The host serves this file.
import { app as hostApp } from "../../../scripts/app.js";

/** ComfyUI's application object.
 * @type {Host} */
export const app = hostApp;
/** ComfyUI's client for its server.
 * @type {Host} */
export const api = hostApi;

/** The id of the setting that names the planner's server. */
export const PLANNER_ADDRESS = "CausalEdit.Planner.Address";

const PREVIEW_WIDGET = "$$canvas-image-preview";
const WIDGET_GAP_PX = 4; // Older frontends add this to a widget's height, even if it is hidden.

/** Returns the open tab's workflow, which stays the same object through undo. */
export const activeWorkflow = () => app.extensionManager.workflow.activeWorkflow;

/** Returns a node's widget with this name, if it has one.
 * @param {HostNode} node @param {string} name */
export const widgetOf = (node, name) => node.widgets?.find((widget) => widget.name === name);

/** Returns whether a wire is connected to the input with this name.
 * @param {HostNode} node @param {string} name */
export const isWired = (node, name) =>
  node.inputs.some((input) => input.name === name && input.link != null);

/** Sets a widget's value and runs its callback, as an edit by hand would.
 * @param {Widget | undefined} widget @param {unknown} value */
export function setValue(widget, value) {
  if (!widget || widget.value === value) return;
  widget.value = value;
  widget.callback?.(value);
  app.canvas.setDirty(true);
}

/** Hides or shows a widget, on both the classic canvas and Nodes 2.0.
 * @param {Widget} widget @param {boolean} hidden */
export function setHidden(widget, hidden) {
  widget.hidden = widget.options.hidden = hidden;
  widget.computeSize = hidden ? () => [0, -WIDGET_GAP_PX] : undefined;
}

/** Redraws a node's widgets. Nodes 2.0 reads `hidden` again only when their list changes.
 * @param {HostNode} node */
export function redrawWidgets(node) {
  const last = node.widgets?.pop();
  if (last) node.widgets?.push(last);
  node.setDirtyCanvas(true);
}

/** Ends the current undo step, if anything has changed. */
export function endUndoStep() {
  const tracker = activeWorkflow()?.changeTracker;
  (tracker?.captureCanvasState ?? tracker?.checkState)?.call(tracker);
}

/** Runs `change` as one undo step, separate from any earlier changes.
 * @param {() => void} change */
export function asUndoStep(change) {
  endUndoStep();
  change();
  endUndoStep();
}

/** Calls `then` each time the node is restored from a saved workflow.
 * @param {HostNode} node @param {() => void} then */
export function onWorkflowLoaded(node, then) {
  const onConfigure = node.onConfigure;
  node.onConfigure = (...saved) => {
    onConfigure?.apply(node, saved);
    then();
  };
}

/** Finds a node by its execution path: its id or, within a subgraph, ids such as "12:3".
 * @param {string} path @returns {HostNode | undefined} */
export function nodeAt(path) {
  const top = /** @type {Host} */ ({ subgraph: app.rootGraph ?? app.graph });
  return path.split(":").reduce((outer, id) => outer?.subgraph?.getNodeById(id), top);
}

/** Returns whether this node is the one at the path. Ids are compared, as undo rebuilds every node.
 * @param {HostNode} node @param {string} path */
export function isNodeAt(node, path) {
  const found = nodeAt(path);
  return found?.id === node.id && found.graph?.id === node.graph?.id;
}

/** Removes a node's last live preview, which ComfyUI would leave in front of its figure.
 * @param {string} path */
export function removePreview(path) {
  app.extensionManager._p?._s.get("nodeOutput")?.revokePreviewsByExecutionId(path);
}

/** Removes the classic canvas's own copy of a live preview, which may finish loading later.
 * @param {Host} node */
export function removeCanvasPreview(node) {
  if (!node.imgs?.[0]?.src.startsWith("blob:")) return;
  node.imgs = node.images = undefined; // So the node loads its own figure anew, if it has one.
  const at = node.widgets.findIndex((/** @type {Widget} */ { name }) => name === PREVIEW_WIDGET);
  if (at >= 0) node.widgets.splice(at, 1)[0].onRemove?.();
  node.setDirtyCanvas(true, true);
}

/** Shows an error toast, and returns a function that dismisses it.
 * @param {string} summary @param {string} detail */
export function showError(summary, detail) {
  const { toast } = app.extensionManager;
  if (toast.dismiss) {
    const id = toast.error(summary, { description: detail });
    return () => toast.dismiss(id);
  }
  const message = { severity: "error", summary, detail };
  toast.add(message);
  return () => toast.remove(message);
}

/** The error for a request that did not reach the server. */
export const NO_ANSWER = "ComfyUI did not answer. Is it still running?";

/** Calls a server route, and returns its JSON or, for a file, a Blob. With `sent`, it is a POST.
 * Throws the server's error message, or NO_ANSWER.
 * @param {string} route @param {object} [sent] @returns {Promise<Host>} */
export async function fetchRoute(route, sent) {
  const json = { headers: { "Content-Type": "application/json" }, body: JSON.stringify(sent) };
  const post = { method: "POST", ...(sent instanceof FormData ? { body: sent } : json) };
  const answer = await api
    .fetchApi(route, sent && post)
    .then((/** @type {Response} */ response) =>
      response.ok && !response.headers.get("Content-Type")?.includes("json")
        ? response.blob()
        : response.json(),
    )
    .catch(() => ({ error: NO_ANSWER }));
  if (answer instanceof Blob && !answer.size) throw new Error(NO_ANSWER);
  if (answer.error) throw new Error(answer.error);
  return answer;
}

/** Selects a file in a combo widget, first adding it to the list if need be.
 * @param {Widget | undefined} menu @param {string} name */
export function chooseFile(menu, name) {
  if (menu?.options.values.includes?.(name) === false) menu.options.values.push(name);
  setValue(menu, name);
}

/** Adds a stylesheet to the page.
 * @param {string} file Its path under web/. */
export function loadStyle(file) {
  const href = new URL(`../${file}`, import.meta.url).href;
  document.head.append(Object.assign(document.createElement("link"), { rel: "stylesheet", href }));
}
