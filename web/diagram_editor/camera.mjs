// Panning and zooming. A camera maps a diagram point to a stage point: point * scale + (x, y).
/** @import { Camera, Point, Rect } from "../types.ts" */

const MIN_SCALE = 0.15;
const MAX_SCALE = 2.5;
const MIN_FITTED_SCALE = 0.35;
const TALL_FITTED_SCALE = 1.4; // Only a tall viewport enlarges a small diagram.
const TALL_VIEWPORT_PX = 500;
const MARGIN_PX = 14;

/** Limits a value to a range.
 * @param {number} value @param {number} min @param {number} max */
export const clamp = (value, min, max) => Math.max(min, Math.min(value, max));

/** Returns the camera that fits the bounds into the viewport. Of a diagram that is far too large for
 * that, it shows the `start` box.
 * @param {Rect} bounds @param {Rect} viewport @param {Rect} [start] @returns {Camera} */
export function fitCamera(bounds, viewport, start) {
  const fit = Math.min(
    (viewport.width - 2 * MARGIN_PX) / bounds.width,
    (viewport.height - 2 * MARGIN_PX) / bounds.height,
  );
  const scale = clamp(
    fit || 1,
    MIN_FITTED_SCALE,
    viewport.height > TALL_VIEWPORT_PX ? TALL_FITTED_SCALE : 1,
  );
  const x = Math.max(MARGIN_PX, (viewport.width - bounds.width * scale) / 2) - bounds.x * scale;
  const camera = { scale, x, y: viewport.height / 2 - (bounds.y + bounds.height / 2) * scale };
  return (start && fit < scale && panToShow(camera, start, viewport)) || camera;
}

/** Returns the camera zoomed by a factor.
 * @param {Camera} camera @param {number} factor @param {Point} about The point that stays fixed. */
export function zoomCamera(camera, factor, about) {
  const scale = clamp(camera.scale * factor, MIN_SCALE, MAX_SCALE);
  const grown = scale / camera.scale;
  return {
    scale,
    x: about.x - (about.x - camera.x) * grown,
    y: about.y - (about.y - camera.y) * grown,
  };
}

/** Converts a point from stage to diagram coordinates.
 * @param {Camera} camera @param {Point} point On the stage. */
export const stageToDiagram = (camera, { x, y }) => ({
  x: (x - camera.x) / camera.scale,
  y: (y - camera.y) / camera.scale,
});

/** Converts a point from diagram to stage coordinates.
 * @param {Camera} camera @param {Point} point In the diagram. */
export const diagramToStage = (camera, { x, y }) => ({
  x: x * camera.scale + camera.x,
  y: y * camera.scale + camera.y,
});

/** Returns the camera panned just enough to show a box, or null if that is already visible.
 * @param {Camera} camera @param {Rect} box @param {Rect} viewport */
export function panToShow(camera, box, viewport) {
  const { x, y } = diagramToStage(camera, box);
  const dx = clamp(x, 0, viewport.width - box.width * camera.scale) - x;
  const dy = clamp(y, 0, viewport.height - box.height * camera.scale) - y;
  if (!dx && !dy) return null;
  return {
    ...camera,
    x: camera.x + dx + Math.sign(dx) * MARGIN_PX,
    y: camera.y + dy + Math.sign(dy) * MARGIN_PX,
  };
}
