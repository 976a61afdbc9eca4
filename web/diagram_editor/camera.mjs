// Panning and zooming. A camera takes the diagram's points to the stage's: point * scale + (x, y).
/** @import { Camera, Point, Rect } from "../types.ts" */

const [LEAST_SCALE, LEAST_FITTED_SCALE, MOST_SCALE] = [0.15, 0.8, 2.5];
const MARGIN = 14;

/** @param {number} value @param {number} least @param {number} most */
export const clamp = (value, least, most) => Math.max(least, Math.min(value, most));

/** What is too large to be read whole shows its start, and is panned for the rest.
 * @param {Rect} bounds @param {Rect} room @param {Rect} [start] @returns {Camera} */
export function fitted(bounds, room, start) {
  const fit = Math.min(
    (room.width - 2 * MARGIN) / bounds.width,
    (room.height - 2 * MARGIN) / bounds.height,
  );
  const scale = clamp(fit || 1, LEAST_FITTED_SCALE, room.height > 500 ? 1.4 : 1);
  const x = Math.max(MARGIN, (room.width - bounds.width * scale) / 2) - bounds.x * scale;
  const camera = { scale, x, y: room.height / 2 - (bounds.y + bounds.height / 2) * scale };
  return (start && fit < scale && showing(camera, start, room)) || camera;
}

/** @param {Camera} camera @param {number} factor @param {Point} about It stays where it is. */
export function zoomed(camera, factor, about) {
  const scale = clamp(camera.scale * factor, LEAST_SCALE, MOST_SCALE);
  const grown = scale / camera.scale;
  return {
    scale,
    x: about.x - (about.x - camera.x) * grown,
    y: about.y - (about.y - camera.y) * grown,
  };
}

/** @param {Camera} camera @param {Point} point On the stage. */
export const inDiagram = (camera, { x, y }) => ({
  x: (x - camera.x) / camera.scale,
  y: (y - camera.y) / camera.scale,
});

/** @param {Camera} camera @param {Point} point In the diagram. */
export const onStage = (camera, { x, y }) => ({
  x: x * camera.scale + camera.x,
  y: y * camera.scale + camera.y,
});

/** Moved just enough to show the box. Null if it shows already.
 * @param {Camera} camera @param {Rect} box @param {Rect} room */
export function showing(camera, box, room) {
  const { x, y } = onStage(camera, box);
  const dx = clamp(x, 0, room.width - box.width * camera.scale) - x;
  const dy = clamp(y, 0, room.height - box.height * camera.scale) - y;
  if (!dx && !dy) return null;
  return {
    ...camera,
    x: camera.x + dx + Math.sign(dx) * MARGIN,
    y: camera.y + dy + Math.sign(dy) * MARGIN,
  };
}
