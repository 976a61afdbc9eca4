// The diagram's mouse controls. Dragging a factor draws an arrow, and dragging the background pans.
/** @import { Arrow } from "../types.ts" */
/** @import { Stage } from "./stage.mjs" */
import { stageToDiagram } from "./camera.mjs";

const MIN_DRAG_PX = 5;
const WHEEL_LINE_PX = 30;
const WHEEL_ZOOM_PX = 500; // Scrolling this far zooms by a factor of e.

/** @param {EventTarget | null} target @param {string} selector */
const closest = (target, selector) =>
  /** @type {HTMLElement | null} */ (/** @type {Element | null} */ (target)?.closest(selector));

/** @param {MouseEvent} event */
const factorUnder = ({ clientX, clientY }) =>
  closest(document.elementFromPoint(clientX, clientY), ".causal-factor")?.dataset.name ?? null;

/** Follows one press until it is released, as a click, a pan or a new arrow.
 * @param {Stage} stage @param {PointerEvent} down */
function drag(stage, down) {
  const { session } = stage;
  const [from, camera, factor] = [
    stage.pointOf(down),
    stage.camera,
    down.button ? null : factorUnder(down),
  ];
  const handle = /** @type {Arrow | undefined} */ (
    closest(down.target, "[data-draws]")?.dataset.draws
  );
  const arrow = handle ?? (down.shiftKey ? "<->" : "->");
  const listeners = new AbortController();
  let hasMoved = false;

  /** @param {PointerEvent} event */
  function move(event) {
    event.stopPropagation(); // With Shift held, early Nodes 2.0 would drag the node along.
    const at = stage.pointOf(event);
    const [dx, dy] = [at.x - from.x, at.y - from.y];
    hasMoved ||= Math.hypot(dx, dy) > MIN_DRAG_PX;
    if (!hasMoved) return;
    if (factor === null) session.set({ camera: { ...camera, x: camera.x + dx, y: camera.y + dy } });
    else session.set({ drawing: { factor, arrow, at: stageToDiagram(camera, at) } });
  }

  /** @param {PointerEvent} event */
  function drop(event) {
    listeners.abort();
    if (!hasMoved) {
      if (handle && factor !== null) stage.startArrow(factor, handle);
      else if (!down.button) stage.choose(factor);
    } else if (factor !== null && stage.state.drawing) {
      const isOnStage = stage.element?.contains(
        document.elementFromPoint(event.clientX, event.clientY),
      );
      if (!isOnStage) session.set({ drawing: null });
      else if (factorUnder(event) === null) stage.add(stage.pointOf(event));
      else stage.choose(factorUnder(event));
    }
  }

  const options = { capture: true, signal: listeners.signal };
  addEventListener("pointermove", move, options);
  addEventListener("pointerup", drop, options);
  addEventListener("pointercancel", () => listeners.abort(), options);
}

/** Returns the stage's pointer and wheel event handlers.
 * @param {Stage} stage */
export const mouseHandlers = (stage) => ({
  /** @param {PointerEvent} event */
  onPointerDown(event) {
    if (event.button < 2 && !closest(event.target, "input, button, .causal-link"))
      drag(stage, event);
  },
  /** @param {MouseEvent} event */
  onDblClick(event) {
    if (closest(event.target, "input, button, .causal-link")) return;
    const factor = factorUnder(event);
    if (factor === null) stage.add(stage.pointOf(event));
    else stage.rename(factor);
  },
  /** With Shift held, a browser may start dragging selected text instead. @param {Event} event */
  onDragStart: (event) => event.preventDefault(),
  /** @param {WheelEvent} event */
  onWheel(event) {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? WHEEL_LINE_PX : 1);
    stage.zoom(Math.exp(-pixels / WHEEL_ZOOM_PX), stage.pointOf(event));
  },
});
