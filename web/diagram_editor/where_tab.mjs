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

/** Stores a box. With null, it clears the target's place, or else all the subjects' boxes.
 * @param {Session} session @param {Target} target @param {number[] | null} box */
async function setBox(session, { widget, name }, box) {
  const { mark } = session.binding;
  const write = async () => {
    await session.binding.refreshMark(mark);
    const boxes = parseBoxes(session.binding.text(widget));
    const isPlace = widget === "places";
    if (box) boxes.set(name, box.join(","));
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

/** Returns an error for each box that a run would refuse. Only places may extend past the edge.
 * @param {Session} session @param {"box" | "places"} widget */
function boxErrors({ state, binding }, widget) {
  if (!state.photo || state.photo.file !== binding.photo) return [];
  const { width, height } = state.photo;
  return [...parseBoxes(binding.text(widget)).values()].flatMap((text) => {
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
      const box = numbersIn(text);
      return box.length === 4 && outline({ widget, name }, box, "you", fontSize);
    }),
  ];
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
  const dragged = () => {
    const [xs, ys] = [
      state.dragged?.map(({ x }) => x) ?? [],
      state.dragged?.map(({ y }) => y) ?? [],
    ];
    return [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)];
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
      const box = state.dragged && dragged();
      session.set({ dragged: null });
      if (box && Math.min(box[2] - box[0], box[3] - box[1]) >= MIN_BOX_SIDE_PX) {
        setBox(session, target, box);
      }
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
        state.dragged && outline(target, dragged(), "you", fontSize),
      ),
  );
}

/** @param {Session} session @param {Factor | undefined} placed */
function advice({ binding }, placed) {
  if (!binding.photo)
    return "Wire Load Image straight into pictures to drag a box here, or type one.";
  if (!placed) return "Drag a box around what is to change. Leave room for what is added.";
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
    factors.find(({ name }) => name === state.placing) ??
    (binding.widget("box") ? undefined : factors[0]);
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
