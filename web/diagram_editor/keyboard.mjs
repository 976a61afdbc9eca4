// The diagram's keyboard shortcuts.
/** @import { Point } from "../types.ts" */
/** @import { Stage } from "./stage.mjs" */

const PAN_STEP_PX = 60;
const ZOOM_STEP = 1.25; // A factor.
/** Each arrow key's unit vector. @type {Record<string, Point>} */
export const DIRECTIONS = {
  ArrowLeft: { x: -1, y: 0 },
  ArrowRight: { x: 1, y: 0 },
  ArrowUp: { x: 0, y: -1 },
  ArrowDown: { x: 0, y: 1 },
};

/** Returns the nearest factor in a direction, preferring those straight ahead.
 * @param {Stage} stage @param {string | null} name @param {Point} way */
function neighbour(stage, name, way) {
  const { boxes } = stage.layout;
  const from = name === null ? undefined : boxes.get(name);
  if (!from) return stage.state.factors[0]?.name ?? null;
  let [best, least] = [name, Infinity];
  for (const [other, box] of boxes) {
    const [dx, dy] = [box.x + box.width / 2 - from.x - from.width / 2, box.y - from.y];
    const [ahead, aside] = [dx * way.x + dy * way.y, Math.abs(dx * way.y + dy * way.x)];
    if (ahead > 1 && ahead + 3 * aside < least) [best, least] = [other, ahead + 3 * aside];
  }
  return best;
}

/** @param {Stage} stage @param {KeyboardEvent} event
 * @returns {(() => unknown) | false | undefined} */
function actionFor(stage, event) {
  const { session, state } = stage;
  const name = /** @type {HTMLElement} */ (event.target).dataset.name ?? state.selected;
  const way = DIRECTIONS[event.key];
  if (way && event.shiftKey) {
    const { x, y, scale } = stage.camera;
    return () =>
      session.set({ camera: { x: x - way.x * PAN_STEP_PX, y: y - way.y * PAN_STEP_PX, scale } });
  }
  if (way) {
    const next = neighbour(stage, name, way);
    return () => (state.drawing ? stage.focus(next) : stage.choose(next));
  }
  /** @type {Record<string, (() => unknown) | false>} */
  const actions = {
    n: () => stage.add(),
    c: name !== null && (() => stage.startArrow(name, "->")),
    g: name !== null && (() => stage.startArrow(name, "<->")),
    h: name !== null && (() => session.applyGesture({ kind: "hide", factor: name })),
    f2: name !== null && (() => stage.rename(name)),
    enter: () => stage.choose(name),
    delete: () => stage.remove(),
    backspace: () => stage.remove(),
    escape: Boolean(state.drawing) && (() => session.set({ drawing: null })),
    "+": () => stage.zoom(ZOOM_STEP),
    "=": () => stage.zoom(ZOOM_STEP),
    "-": () => stage.zoom(1 / ZOOM_STEP),
    0: () => session.set({ camera: null }),
  };
  return actions[event.key.toLowerCase()];
}

/** Returns the stage's keyboard event handlers.
 * @param {Stage} stage */
export const keyHandlers = (stage) => ({
  /** @param {KeyboardEvent} event */
  onKeyDown(event) {
    const isControl = /** @type {Element} */ (event.target).matches("input, button");
    if (isControl || event.ctrlKey || event.metaKey || event.altKey) return;
    const action = actionFor(stage, event);
    if (!action) return;
    event.preventDefault();
    action();
  },
});
