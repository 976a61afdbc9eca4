// "Share look": gives every picture of a plan the consequences and the grade of one take.
/** @import { HostNode, ViewerState } from "../types.ts" */
/** @import { Takes } from "./takes.mjs" */
import { button } from "../controls.mjs";
import { asUndoStep, setValue, widgetOf } from "../host/comfy.mjs";
import { plannerOf } from "./continue_editing.mjs";

const SHARED =
  "Press Run. Every picture of this change now gets this take's consequences and grade.";

/** Returns the widget that holds the look of a viewer's plan, if that has one.
 * @param {HostNode} node */
export function lookWidget(node) {
  const planner = plannerOf(node);
  return planner ? widgetOf(planner, "look") : undefined;
}

/** Renders the button, which stays pressed for as long as a look is shared.
 * @param {HostNode} node @param {Takes} takes @param {(updates: Partial<ViewerState>) => void} set */
export function drawLookButton(node, takes, set) {
  if (!lookWidget(node)) return null;
  const isShared = Boolean(lookWidget(node)?.value);
  const toggle = async () => {
    const look = isShared ? "" : (await takes.ask("look"))?.look;
    if (look === undefined) return;
    asUndoStep(() => setValue(lookWidget(node), look));
    set({ notice: look && SHARED });
  };
  return button("Share look", toggle, {
    "aria-pressed": isShared,
    title: isShared
      ? "Every picture shares one take's look. Press to end that."
      : "Give every photograph that you edit this take's consequences and grade",
  });
}
