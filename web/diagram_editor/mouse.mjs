// The mouse on the diagram: drag a factor to draw an arrow, and the background to pan.
/** @import { Arrow } from "../types.ts" */
/** @import { Stage } from "./stage.mjs" */
import { inDiagram } from "./camera.mjs";

const LEAST_DRAG = 5;

/** @param {EventTarget | null} target @param {string} selector */
const within = (target, selector) =>
  /** @type {HTMLElement | null} */ (/** @type {Element | null} */ (target)?.closest(selector));

/** @param {MouseEvent} event */
const factorUnder = ({ clientX, clientY }) =>
  within(document.elementFromPoint(clientX, clientY), ".causal-factor")?.dataset.name ?? null;

/** @param {Stage} stage @param {PointerEvent} down */
function drag(stage, down) {
  const { session } = stage;
  const [from, camera, factor] = [
    stage.pointOf(down),
    stage.camera,
    down.button ? null : factorUnder(down),
  ];
  const handle = /** @type {Arrow | undefined} */ (
    within(down.target, "[data-draws]")?.dataset.draws
  );
  const arrow = handle ?? (down.shiftKey ? "<->" : "->");
  const over = new AbortController();
  let hasMoved = false;

  /** @param {PointerEvent} event */
  function move(event) {
    event.stopPropagation(); // With Shift held, early Nodes 2.0 would drag the node along.
    const at = stage.pointOf(event);
    const [dx, dy] = [at.x - from.x, at.y - from.y];
    hasMoved ||= Math.hypot(dx, dy) > LEAST_DRAG;
    if (!hasMoved) return;
    if (factor === null) session.set({ camera: { ...camera, x: camera.x + dx, y: camera.y + dy } });
    else session.set({ drawing: { factor, arrow, at: inDiagram(camera, at) } });
  }

  /** @param {PointerEvent} event */
  function drop(event) {
    over.abort();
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

  const options = { capture: true, signal: over.signal };
  addEventListener("pointermove", move, options);
  addEventListener("pointerup", drop, options);
  addEventListener("pointercancel", () => over.abort(), options);
}

/** @param {Stage} stage */
export const mouseHandlers = (stage) => ({
  /** @param {PointerEvent} event */
  onPointerDown(event) {
    if (event.button < 2 && !within(event.target, "input, button, .causal-link"))
      drag(stage, event);
  },
  /** @param {MouseEvent} event */
  onDblClick(event) {
    if (within(event.target, "input, button, .causal-link")) return;
    const factor = factorUnder(event);
    if (factor === null) stage.add(stage.pointOf(event));
    else stage.rename(factor);
  },
  /** With Shift held, a browser may take a drag for that of selected text. @param {Event} event */
  onDragStart: (event) => event.preventDefault(),
  /** @param {WheelEvent} event */
  onWheel(event) {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
    stage.zoom(Math.exp(-pixels / 500), stage.pointOf(event));
  },
});
