// Makes one variation again. The request goes into the node's `again` box, so it is saved too.
/** @import { HostNode, Run } from "../types.ts" */
import { app, asOneStep, nodeAt, setValue, widgetOf } from "../host/comfy.mjs";

/** A seed that the host has moved on since would make every variation anew. @param {Run} run */
function putSeedsBack(run) {
  for (const [path, { inputs }] of Object.entries(run.prompt)) {
    const node = nodeAt(path);
    const control = node && widgetOf(node, "control_after_generate");
    if (!node || !control || control.value === "fixed") continue;
    setValue(control, "fixed");
    const name = "seed" in inputs ? "seed" : "value";
    if (typeof inputs[name] === "number") setValue(widgetOf(node, name), inputs[name]);
  }
}

/** What has been asked for so far. @param {HostNode} node */
export const requestsOf = (node) => String(widgetOf(node, "again")?.value).trim();

/** @param {HostNode} node @param {Run | undefined} run @param {string} requests Such as "3 stronger". */
export function runWith(node, run, requests) {
  asOneStep(() => {
    if (run) putSeedsBack(run);
    setValue(widgetOf(node, "again"), requests);
  });
  return app.queuePrompt(0, 1);
}
