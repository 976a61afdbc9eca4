// Positions the factors and arrows with dagre, with causes to the left of their effects. This
// depends on the browser's fonts and the panel's height, so the server's layout for figures is not
// used.
/** @import { Factor, Layout, Point, Rect } from "../types.ts" */
import { Graph, layout } from "../vendor/dagre.mjs";

export const BOX_HEIGHT_PX = 42;
const MIN_BOX_WIDTH_PX = 110;
const MAX_BOX_WIDTH_PX = 230;
const WIDTH_STEP_PX = 20;
const BOX_PADDING_PX = 22;
const MIN_GRID_ROWS = 5;
const GRID_ROW_PX = BOX_HEIGHT_PX + 10;
const GRID_COLUMN_GAP_PX = 26;
const ISOLATED_ROW_GAP_PX = 14;
const ISOLATED_COLUMN_GAP_PX = 30;
const MIN_ISOLATED_ROW_WIDTH_PX = 420;
const GRID_NODE = "grid"; // dagre lays out the whole grid as one node.
const ARC_BULGE_PX = 46;

const textMeasurer = /** @type {CanvasRenderingContext2D} */ (
  document.createElement("canvas").getContext("2d")
);

/** Returns a box's width. It grows in steps, so that a changing rate seldom moves anything.
 * @param {Factor} factor */
function widthOf({ name, summary }) {
  const widths = [
    ["600 14px", name],
    ["13px", summary],
  ].map(([font, text]) => {
    textMeasurer.font = `${font} system-ui, sans-serif`;
    return textMeasurer.measureText(text).width + BOX_PADDING_PX;
  });
  const steps = Math.ceil(Math.max(0, Math.max(...widths) - MIN_BOX_WIDTH_PX) / WIDTH_STEP_PX);
  return Math.min(MIN_BOX_WIDTH_PX + steps * WIDTH_STEP_PX, MAX_BOX_WIDTH_PX);
}

/** Returns the middle of a box's left or right side.
 * @param {Rect} box @param {number} side 0 is its left, and 1 its right. */
export const sideMidpoint = (box, side) => ({
  x: box.x + side * box.width,
  y: box.y + box.height / 2,
});

/** Returns an SVG path that passes horizontally through each point.
 * @param {Point[]} points */
export function curveThrough(points) {
  const parts = points.slice(1).map(({ x, y }, at) => {
    const middle = (points[at].x + x) / 2;
    return `C${middle},${points[at].y} ${middle},${y} ${x},${y}`;
  });
  return `M${points[0].x},${points[0].y} ${parts.join(" ")}`;
}

/** Returns an SVG arc beside two boxes in one column, or else above them.
 * @param {Rect} a @param {Rect} b */
function arcBetween(a, b) {
  if (a.x < b.x + b.width && b.x < a.x + a.width) {
    const [from, to, x] = [
      sideMidpoint(a, 0),
      sideMidpoint(b, 0),
      Math.min(a.x, b.x) - ARC_BULGE_PX,
    ];
    return `M${from.x},${from.y} C${x},${from.y} ${x},${to.y} ${to.x},${to.y}`;
  }
  const [ax, bx, y] = [a.x + a.width / 2, b.x + b.width / 2, Math.min(a.y, b.y) - ARC_BULGE_PX];
  return `M${ax},${a.y} C${ax},${y} ${bx},${y} ${bx},${b.y}`;
}

/** Arranges the factors that cause nothing in a grid, if one column of them would be too long.
 * @param {Factor[]} factors @param {number} rows @returns {Map<string, Rect>} Within that grid. */
function leafGrid(factors, rows) {
  const causes = new Set(factors.flatMap((factor) => factor.causes));
  const ends = factors.filter((factor) => factor.causes.length && !causes.has(factor.name));
  const boxes = new Map();
  if (ends.length <= rows) return boxes;
  const order = (/** @type {Factor} */ end) => factors.findIndex((f) => f.name === end.causes[0]);
  ends.sort((a, b) => order(a) - order(b));
  const columns = Math.ceil(ends.length / rows);
  for (let [column, x] = [0, 0]; column < columns; column++) {
    const own = ends.filter((_, at) => at % columns === column);
    for (const [row, end] of own.entries()) {
      boxes.set(end.name, { x, y: row * GRID_ROW_PX, width: widthOf(end), height: BOX_HEIGHT_PX });
    }
    x += Math.max(...own.map(widthOf)) + GRID_COLUMN_GAP_PX;
  }
  return boxes;
}

/** Returns the waypoints to a box in the grid, along the gap above its row.
 * @param {Rect} box @param {number} left */
function gridWaypoints(box, left) {
  const y = box.y - (GRID_ROW_PX - BOX_HEIGHT_PX) / 2;
  return box.x > left ? [left, box.x - GRID_COLUMN_GAP_PX].map((x) => ({ x, y })) : [];
}

/** Returns how many boxes to put in a column of this height.
 * @param {number} height */
export const rowsForHeight = (height) => Math.max(MIN_GRID_ROWS, Math.floor(height / GRID_ROW_PX));

/** Returns each factor's box, each arrow's SVG path, and the bounds of them all.
 * @param {Factor[]} factors @param {number} rows @returns {Layout} */
export function layOut(factors, rows) {
  const graph = new Graph().setGraph({ rankdir: "LR", nodesep: 8, edgesep: 6, ranksep: 56 });
  // dagre keys plain objects by id, and a factor could be named "__proto__".
  const ids = new Map(factors.map(({ name }, at) => [name, `n${at}`]));
  const grid = leafGrid(factors, rows);
  const idOf = (/** @type {string} */ name) => (grid.has(name) ? GRID_NODE : (ids.get(name) ?? ""));
  const joined = new Set(
    factors.flatMap((f) => (f.causes.length ? [f.name, ...f.causes] : f.partners)),
  );
  const [linked, isolated] = [true, false].map((is) =>
    factors.filter(({ name }) => joined.has(name) === is),
  );
  for (const factor of linked)
    graph.setNode(idOf(factor.name), { width: widthOf(factor), height: BOX_HEIGHT_PX });
  if (grid.size) graph.setNode(GRID_NODE, extent(grid));
  for (const { name, causes } of linked) {
    for (const cause of causes) graph.setEdge(idOf(cause), idOf(name), {});
  }
  if (linked.length) layout(graph);

  /** @type {Map<string, Rect>} */
  const boxes = new Map();
  for (const { name } of linked) {
    const { x, y, width, height } = graph.node(idOf(name));
    const own = grid.get(name) ?? { x: 0, y: 0, width, height };
    boxes.set(name, { ...own, x: x - width / 2 + own.x, y: y - height / 2 + own.y });
  }
  placeIsolated(isolated, boxes);
  const boxOf = (/** @type {string} */ name) => /** @type {Rect} */ (boxes.get(name));

  /** @type {Layout["links"]} */
  const links = [];
  for (const { name, causes, partners } of factors) {
    for (const cause of causes) {
      /** @type {Point[]} */
      const between = graph
        .edge(idOf(cause), idOf(name))
        .points.slice(2, -2)
        .filter((/** @type {Point} */ _, /** @type {number} */ at) => at % 2 === 0);
      const lanes = between.flatMap(({ x, y }) =>
        [-1, 1].map((side) => ({ x: x + (side * MIN_BOX_WIDTH_PX) / 2, y })),
      );
      const box = boxOf(name);
      lanes.push(...gridWaypoints(box, box.x - (grid.get(name)?.x ?? 0)));
      const path = curveThrough([sideMidpoint(boxOf(cause), 1), ...lanes, sideMidpoint(box, 0)]);
      links.push({ factor: cause, arrow: "->", other: name, path });
    }
    for (const other of partners.filter((partner) => partner > name)) {
      links.push({
        factor: name,
        arrow: "<->",
        other,
        path: arcBetween(boxOf(name), boxOf(other)),
      });
    }
  }
  const margin = links.some(({ arrow }) => arrow === "<->") ? ARC_BULGE_PX * 0.75 : 0;
  const { width, height } = extent(boxes);
  return {
    boxes,
    links,
    bounds: { x: -margin, y: -margin, width: width + margin, height: height + margin },
  };
}

/** @param {Map<string, Rect>} boxes */
function extent(boxes) {
  const all = [...boxes.values()];
  return {
    width: Math.max(0, ...all.map((box) => box.x + box.width)),
    height: Math.max(0, ...all.map((box) => box.y + box.height)),
  };
}

/** Places the factors that have no arrows in rows below the rest.
 * @param {Factor[]} factors @param {Map<string, Rect>} boxes */
function placeIsolated(factors, boxes) {
  const taken = extent(boxes);
  const rowWidth = Math.max(
    taken.width,
    MIN_ISOLATED_ROW_WIDTH_PX,
    150 * Math.sqrt(factors.length),
  );
  let [x, y] = [0, taken.height && taken.height + ISOLATED_ROW_GAP_PX];
  for (const factor of factors) {
    const width = widthOf(factor);
    if (x + width > rowWidth) [x, y] = [0, y + BOX_HEIGHT_PX + ISOLATED_ROW_GAP_PX];
    boxes.set(factor.name, { x, y, width, height: BOX_HEIGHT_PX });
    x += width + ISOLATED_COLUMN_GAP_PX;
  }
}
