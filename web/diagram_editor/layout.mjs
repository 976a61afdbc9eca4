// Where each factor and arrow goes. dagre puts causes to the left of what they cause.
/** @import { Factor, Layout, Point, Rect } from "../types.ts" */
import { Graph, layout } from "../vendor/dagre.mjs";

export const BOX_HEIGHT = 42;
const [LEAST_WIDTH, MOST_WIDTH, WIDTH_STEP, PADDING] = [110, 230, 20, 22];
const [LEAST_ROWS, ROW, AISLE] = [5, BOX_HEIGHT + 10, 26];
const CROWD = "crowd";
const BULGE = 46;

const ruler = /** @type {CanvasRenderingContext2D} */ (
  document.createElement("canvas").getContext("2d")
);

/** In steps, so that a changing rate seldom moves anything. @param {Factor} factor */
function widthOf({ name, summary }) {
  const widths = [
    ["600 14px", name],
    ["13px", summary],
  ].map(([font, text]) => {
    ruler.font = `${font} system-ui, sans-serif`;
    return ruler.measureText(text).width + PADDING;
  });
  const steps = Math.ceil(Math.max(0, Math.max(...widths) - LEAST_WIDTH) / WIDTH_STEP);
  return Math.min(LEAST_WIDTH + steps * WIDTH_STEP, MOST_WIDTH);
}

/** @param {Rect} box @param {number} side 0 is its left, and 1 its right. */
export const edgeOf = (box, side) => ({ x: box.x + side * box.width, y: box.y + box.height / 2 });

/** Leaves and meets each point level. @param {Point[]} points */
export function curveThrough(points) {
  const parts = points.slice(1).map(({ x, y }, at) => {
    const middle = (points[at].x + x) / 2;
    return `C${middle},${points[at].y} ${middle},${y} ${x},${y}`;
  });
  return `M${points[0].x},${points[0].y} ${parts.join(" ")}`;
}

/** An arc beside two boxes of one column, or else over them. @param {Rect} a @param {Rect} b */
function arcBetween(a, b) {
  if (a.x < b.x + b.width && b.x < a.x + a.width) {
    const [from, to, x] = [edgeOf(a, 0), edgeOf(b, 0), Math.min(a.x, b.x) - BULGE];
    return `M${from.x},${from.y} C${x},${from.y} ${x},${to.y} ${to.x},${to.y}`;
  }
  const [ax, bx, y] = [a.x + a.width / 2, b.x + b.width / 2, Math.min(a.y, b.y) - BULGE];
  return `M${ax},${a.y} C${ax},${y} ${bx},${y} ${bx},${b.y}`;
}

/** Factors that cause nothing stand in a grid, where one column of them would grow too long.
 * @param {Factor[]} factors @param {number} rows @returns {Map<string, Rect>} Within that grid. */
function crowdOf(factors, rows) {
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
      boxes.set(end.name, { x, y: row * ROW, width: widthOf(end), height: BOX_HEIGHT });
    }
    x += Math.max(...own.map(widthOf)) + AISLE;
  }
  return boxes;
}

/** The way to a box of the grid, along the gap above its row. @param {Rect} box @param {number} left */
function alongItsRow(box, left) {
  const y = box.y - (ROW - BOX_HEIGHT) / 2;
  return box.x > left ? [left, box.x - AISLE].map((x) => ({ x, y })) : [];
}

/** How many boxes fit a column, with the lanes between them. @param {number} height */
export const rowsIn = (height) => Math.max(LEAST_ROWS, Math.floor(height / ROW));

/** @param {Factor[]} factors @param {number} rows @returns {Layout} */
export function layOut(factors, rows) {
  const graph = new Graph().setGraph({ rankdir: "LR", nodesep: 8, edgesep: 6, ranksep: 56 });
  const ids = new Map(factors.map(({ name }, at) => [name, `n${at}`])); // A name could be "__proto__".
  const crowd = crowdOf(factors, rows);
  const idOf = (/** @type {string} */ name) => (crowd.has(name) ? CROWD : (ids.get(name) ?? ""));
  const joined = new Set(
    factors.flatMap((f) => (f.causes.length ? [f.name, ...f.causes] : f.partners)),
  );
  const [linked, loose] = [true, false].map((is) =>
    factors.filter(({ name }) => joined.has(name) === is),
  );
  for (const factor of linked)
    graph.setNode(idOf(factor.name), { width: widthOf(factor), height: BOX_HEIGHT });
  if (crowd.size) graph.setNode(CROWD, extent(crowd));
  for (const { name, causes } of linked) {
    for (const cause of causes) graph.setEdge(idOf(cause), idOf(name), {});
  }
  if (linked.length) layout(graph);

  /** @type {Map<string, Rect>} */
  const boxes = new Map();
  for (const { name } of linked) {
    const { x, y, width, height } = graph.node(idOf(name));
    const own = crowd.get(name) ?? { x: 0, y: 0, width, height };
    boxes.set(name, { ...own, x: x - width / 2 + own.x, y: y - height / 2 + own.y });
  }
  shelve(loose, boxes);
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
        [-1, 1].map((side) => ({ x: x + (side * LEAST_WIDTH) / 2, y })),
      );
      const box = boxOf(name);
      lanes.push(...alongItsRow(box, box.x - (crowd.get(name)?.x ?? 0)));
      const path = curveThrough([edgeOf(boxOf(cause), 1), ...lanes, edgeOf(box, 0)]);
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
  const room = links.some(({ arrow }) => arrow === "<->") ? BULGE * 0.75 : 0;
  const { width, height } = extent(boxes);
  return {
    boxes,
    links,
    bounds: { x: -room, y: -room, width: width + room, height: height + room },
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

/** Factors with no arrows go in rows under the rest. @param {Factor[]} factors @param {Map<string, Rect>} boxes */
function shelve(factors, boxes) {
  const taken = extent(boxes);
  const room = Math.max(taken.width, 420, 150 * Math.sqrt(factors.length));
  let [x, y] = [0, taken.height && taken.height + 14];
  for (const factor of factors) {
    const width = widthOf(factor);
    if (x + width > room) [x, y] = [0, y + BOX_HEIGHT + 14];
    boxes.set(factor.name, { x, y, width, height: BOX_HEIGHT });
    x += width + 30;
  }
}
