// The Where tab, in which the area to edit and each factor's place are dragged on the photograph.
/** @import { TextName, Factor, Point } from "../types.ts" */
/** @import { Session } from "./session.mjs" */

import { button } from "../controls.mjs";
import { api, asUndoStep } from "../host/comfy.mjs";
import { queueGesture } from "../host/gesture_queue.mjs";
import { h } from "../vendor/preact.mjs";
import { clamp } from "./camera.mjs";
import { labelledTextArea } from "./text_tab.mjs";

const MIN_BOX_SIDE_PX = 8;
/** A label's height, as a share of the photograph's longer side. */
const LABEL_HEIGHT_SHARE = 0.035;

/** Returns the URL of a file that Load Image has loaded.
 * @param {string} file As Load Image names it, such as "clipspace/a.png [input]".
 * @param {string} mark So that a file that was replaced is loaded anew. */
function fileUrl(file, mark) {
  const [, subfolder = "", filename, type = "input"] =
    /^(?:(.*)\/)?(.*?)(?: \[(\w+)\])?$/.exec(file) ?? [];
  return api.apiURL(`/view?${new URLSearchParams({ filename, subfolder, type, mark })}`);
}

/** Parses entries such as `umbrella = 0,0,9,9`.
 * @param {string} text @returns {Map<string, string>} Each name's box, as it is typed. */
const parseBoxes = (text) =>
  new Map(
    text
      .split(/\n|;(?=[^;\n]*=)/)
      .filter((line) => line.trim())
      .map((line) => [
        line.slice(0, Math.max(0, line.lastIndexOf("="))).trim(),
        line.replace(/.*=/, "").trim(),
      ]),
  );

/** What a drag sets: the place of a factor, or the box that a subject is edited within.
 * @typedef {{ widget: TextName, name: string }} Target */

/** Stores a box as it is typed. With null, it clears the target's place, or all subjects' boxes.
 * @param {Session} session @param {Target} target @param {string | null} box */
async function setBox(session, { widget, name }, box) {
  const { mark } = session.binding;
  const write = async () => {
    await session.binding.refreshMark(mark);
    const boxes = parseBoxes(session.binding.text(widget));
    const isPlace = widget === "places";
    if (box) boxes.set(name, box);
    else if (isPlace) boxes.delete(name);
    else boxes.clear();
    const entries = [...boxes].map(([whom, text]) => (whom ? `${whom} = ${text}` : text));
    asUndoStep(() => session.binding.write({ [widget]: entries.join(isPlace ? "; " : "\n") }));
  };
  await queueGesture(session.binding.name, write).then(
    () => session.set({ notice: null }),
    (/** @type {Error} */ error) => session.set({ notice: { kind: "error", text: error.message } }),
  );
}

/** @param {string} text */
const numbersIn = (text) => text.match(/-?\d+(?:\.\d+)?/g)?.map(Number) ?? [];

/** Splits `0,0,9,9 to 20,0,29,9` into its boxes. A new thing has only the second.
 * @param {string} text */
const boxesIn = (text) => text.split(/\bto\b|->|→/i).filter((each) => each.trim());

/** Returns an error for each box that a run would refuse. Only places may extend past the edge.
 * @param {Session} session @param {"box" | "places"} widget */
function boxErrors({ state, binding }, widget) {
  if (!state.photo || state.photo.file !== binding.photo) return [];
  const { width, height } = state.photo;
  const typed = [...parseBoxes(binding.text(widget)).values()];
  return (widget === "places" ? typed.flatMap(boxesIn) : typed).flatMap((text) => {
    const [left, top, right, bottom, ...more] = numbersIn(text);
    if (widget === "places" && /^mask/i.test(text)) return [];
    if (more.length || !(left < right && top < bottom))
      return `${text} is not a box. Write left, top, right, bottom.`;
    const fits =
      widget === "box"
        ? Math.min(left, top) >= 0 && right <= width && bottom <= height
        : Math.min(right, bottom) > 0 && left < width && top < height;
    return fits ? [] : `${text} is not inside this ${width}x${height} photograph. Drag it anew.`;
  });
}

/** @param {Target} target @param {number[]} box @param {string} from @param {number} fontSize */
function outline({ widget, name }, [left, top, right, bottom], from, fontSize) {
  const size = { x: left, y: top, width: right - left, height: bottom - top };
  const label = { x: left + fontSize / 4, y: top + fontSize, "font-size": fontSize };
  return [
    h("rect", { ...size, "data-from": from, "data-kind": widget }, h("title", null, name)),
    widget === "places" && h("text", label, name),
  ];
}

/** Renders the artist's boxes, and those from the last run that the artist has not replaced. Inside
 * a subject's crop, whoever was chosen is outlined and named.
 * @param {Session} session @param {"box" | "places"} widget @param {number} fontSize */
function outlines({ state, binding }, widget, fontSize) {
  const typed = parseBoxes(binding.text(widget));
  const isPlace = widget === "places";
  const names = isPlace
    ? (state.view.factors ?? []).map(({ name }) => name)
    : (state.view.subjects ?? []);
  const isTyped = (/** @type {string} */ name) => typed.has(name) || (!isPlace && typed.has(""));
  const found = Object.entries(binding.seen?.[isPlace ? "places" : "boxes"] ?? {});
  return [
    found
      .filter(([name]) => names.includes(name) && !isTyped(name))
      .map(([name, box]) => outline({ widget, name }, box, "detector", fontSize)),
    !isPlace &&
      Object.entries(binding.seen?.chosen ?? {})
        .filter(([name]) => names.includes(name) && !isTyped(name))
        .map(([name, box]) => outline({ widget: "places", name }, box, "detector", fontSize)),
    [...typed].map(([name, text]) => {
      const boxes = boxesIn(text).map(numbersIn);
      return (
        boxes.every(({ length }) => length === 4) && drawMove({ widget, name }, boxes, fontSize)
      );
    }),
  ];
}

/** Renders one of the artist's boxes, or both of a move's with a line between their middles.
 * @param {Target} target @param {number[][]} boxes @param {number} fontSize */
function drawMove(target, boxes, fontSize) {
  const [from, to] = boxes;
  if (!to) return from && outline(target, from, "you", fontSize);
  const [[x1, y1], [x2, y2]] = boxes.map(([x0, y0, x1, y1]) => [(x0 + x1) / 2, (y0 + y1) / 2]);
  return [
    outline({ ...target, name: "" }, from, "start", fontSize),
    h("line", { x1, y1, x2, y2 }),
    outline(target, to, "you", fontSize),
  ];
}

/** Returns the boxes that a drag gives. One that starts in the box of a thing that is to move takes
 * that box along, and keeps where it was.
 * @param {Session} session @param {Target} target @param {Point[]} drag */
function draggedBoxes({ state, binding }, { widget, name }, [from, to]) {
  const typed = parseBoxes(binding.text(widget)).get(name);
  const known = typed ? boxesIn(typed).map(numbersIn) : [binding.seen?.places?.[name] ?? []];
  const [left, top, right, bottom] = known.at(-1) ?? [];
  const isInside = left <= from.x && from.x <= right && top <= from.y && from.y <= bottom;
  if (widget === "places" && isInside && mayMove(factorNamed(state.view.factors, name))) {
    const [dx, dy] = [to.x - from.x, to.y - from.y];
    return [known[0], [left + dx, top + dy, right + dx, bottom + dy]];
  }
  const [xs, ys] = [
    [from.x, to.x],
    [from.y, to.y],
  ];
  return [[Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)]];
}

/** @param {Factor[] | null} factors @param {string} name */
const factorNamed = (factors, name) => factors?.find((each) => each.name === name);

/** Whether the change may be a move. A planner calls any that keeps its thing "after".
 * @param {Factor | undefined} factor */
const mayMove = (factor) =>
  factor?.to === "moved" || (factor?.to === "after" && factor.values.every(({ usual }) => usual));

/** Whether a factor is a thing that the change adds.
 * @param {Factor | undefined} factor */
function isNew(factor) {
  const wordsOf = (/** @type {string | null} */ value) =>
    factor?.values.find(({ name }) => name === value)?.usual;
  return Boolean(factor && wordsOf(factor.to) && factor.now && !wordsOf(factor.now));
}

/** @param {Session} session @param {string} file @param {Target} target */
function photograph(session, file, target) {
  const { state } = session;
  const { width = 0, height = 0 } = state.photo?.file === file ? state.photo : {};
  /** @param {PointerEvent} event @returns {Point} */
  const pixelAt = ({ currentTarget, clientX, clientY }) => {
    const { left, top, ...shown } = /** @type {Element} */ (currentTarget)
      .getBoundingClientRect()
      .toJSON();
    const scale = Math.min(shown.width / width, shown.height / height);
    return {
      x: Math.round(clamp((clientX - left - shown.width / 2) / scale + width / 2, 0, width)),
      y: Math.round(clamp((clientY - top - shown.height / 2) / scale + height / 2, 0, height)),
    };
  };
  const handlers = {
    onPointerDown(/** @type {PointerEvent} */ event) {
      /** @type {Element} */ (event.currentTarget).setPointerCapture(event.pointerId);
      session.set({ dragged: [pixelAt(event), pixelAt(event)] });
    },
    onPointerMove(/** @type {PointerEvent} */ event) {
      if (state.dragged) session.set({ dragged: [state.dragged[0], pixelAt(event)] });
    },
    onPointerUp() {
      const { dragged } = state;
      session.set({ dragged: null });
      if (!dragged) return;
      const boxes = draggedBoxes(session, target, dragged);
      const sides = [dragged[1].x - dragged[0].x, dragged[1].y - dragged[0].y].map(Math.abs);
      if ((boxes.length > 1 ? Math.max : Math.min)(...sides) < MIN_BOX_SIDE_PX) return;
      // A planner's boxes are stored here too, and only "to" tells the artist's own from them.
      const isAmongPlanned = state.view.drafted_by === "planner" && target.widget === "places";
      const lead = isAmongPlanned && isNew(factorNamed(state.view.factors, target.name));
      setBox(session, target, (lead ? "to " : "") + boxes.join(" to "));
    },
  };
  const fontSize = LABEL_HEIGHT_SHARE * Math.max(width, height);
  const onLoad = (/** @type {Event} */ event) => {
    const { naturalWidth, naturalHeight } = /** @type {HTMLImageElement} */ (event.target);
    session.set({ photo: { file, width: naturalWidth, height: naturalHeight } });
  };
  return h(
    "div",
    { class: "causal-photograph" },
    h("img", {
      src: fileUrl(file, session.binding.mark ?? ""),
      alt: "A browser cannot show this file. Type the box.",
      onLoad,
    }),
    width > 0 &&
      h(
        "svg",
        { viewBox: `0 0 ${width} ${height}`, ...handlers },
        outlines(session, "box", fontSize),
        outlines(session, "places", fontSize),
        state.dragged && drawMove(target, draggedBoxes(session, target, state.dragged), fontSize),
      ),
  );
}

/** @param {Session} session @param {Factor | undefined} placed */
function advice({ binding }, placed) {
  if (!binding.photo)
    return "Wire Load Image straight into pictures to drag a box here, or type one.";
  if (!placed) return "Drag a box around what is to change. Leave room for what is added.";
  if (mayMove(placed))
    return `Drag a box around ${placed.name}. To move it, then drag that box to where it should go.`;
  return placed.role === "stays"
    ? `Drag a box around ${placed.name} to keep it from being redrawn.`
    : `Drag a box where ${placed.name} is, or is to be.`;
}

/** @param {Session} session @param {Factor[]} factors @param {string} chosen */
function targetMenu(session, factors, chosen) {
  const onChange = (/** @type {Event} */ { target }) =>
    session.set({ placing: /** @type {HTMLSelectElement} */ (target).value });
  return h(
    "select",
    { "aria-label": "What to place", value: chosen, onChange },
    session.binding.widget("box") && h("option", { value: "" }, "The part to edit"),
    factors.map(({ name }) => h("option", { value: name }, `Place of ${name}`)),
  );
}

/** Renders the Where tab.
 * @param {Session} session */
export function drawWhereTab(session) {
  const { state, binding } = session;
  const subjects = state.view.subjects ?? [];
  const chosen = subjects.includes(state.subject) ? state.subject : subjects[0];
  const subject = subjects.length > 1 ? chosen : "";
  const factors = (state.view.factors ?? []).filter(
    ({ hidden, part }) => !hidden && part !== "condition",
  );
  const placed =
    factorNamed(factors, state.placing) ?? (binding.widget("box") ? undefined : factors[0]);
  /** @type {Target} */
  const target = placed
    ? { widget: "places", name: placed.name }
    : { widget: "box", name: subject };
  return h(
    "div",
    { key: "where", class: "causal-where causal-grow" },
    h(
      "div",
      { class: "causal-row" },
      h("p", { class: "causal-grow causal-muted" }, advice(session, placed)),
      factors.length > 0 && targetMenu(session, factors, placed?.name ?? ""),
      !placed &&
        subjects.length > 1 &&
        subjects.map((each) =>
          button(each, () => session.set({ subject: each }), { "aria-pressed": each === subject }),
        ),
      button("No box", () => setBox(session, target, null)),
    ),
    binding.photo && photograph(session, binding.photo, target),
    labelledTextArea(session, target.widget),
    [
      ...(state.notice?.kind === "error" ? [state.notice.text] : []),
      ...boxErrors(session, "box"),
      ...boxErrors(session, "places"),
    ].map((text) => h("p", { class: "causal-error", role: "status" }, text)),
  );
}
