// The Where tab: the photograph, on which a box is dragged around what is to be edited.
/** @import { Point } from "../types.ts" */
/** @import { Session } from "./session.mjs" */
import { api, asOneStep } from "../host/comfy.mjs";
import { button } from "../parts.mjs";
import { h } from "../vendor/preact.mjs";
import { clamp } from "./camera.mjs";
import { labelledBox } from "./text.mjs";

const SMALLEST_SIDE = 8;

/** @param {string} file As Load Image names it, such as "clipspace/a.png [input]". */
function addressOf(file) {
  const [, subfolder = "", filename, type = "input"] =
    /^(?:(.*)\/)?(.*?)(?: \[(\w+)\])?$/.exec(file) ?? [];
  return api.apiURL(`/view?${new URLSearchParams({ filename, subfolder, type })}`);
}

/** @param {string} text @returns {Map<string, string>} Each subject's box, as it is typed. */
const typedBoxes = (text) =>
  new Map(
    text
      .split("\n")
      .filter((line) => line.trim())
      .map((line) => [
        line.slice(0, Math.max(0, line.lastIndexOf("="))).trim(),
        line.replace(/.*=/, "").trim(),
      ]),
  );

/** @param {Session} session @param {string} subject @param {number[] | null} box */
function setBox(session, subject, box) {
  const boxes = typedBoxes(String(session.binding.widget("box")?.value));
  if (box) boxes.set(subject, box.join(","));
  else boxes.clear();
  const lines = [...boxes].map(([whom, text]) => (whom ? `${whom} = ${text}` : text));
  asOneStep(() => session.binding.write({ box: lines.join("\n") }));
  session.draw();
}

/** @param {string} whom @param {number[]} box @param {string} from */
function outline(whom, [left, top, right, bottom], from) {
  const size = { x: left, y: top, width: right - left, height: bottom - top };
  return h("rect", { ...size, "data-from": from }, h("title", null, whom));
}

/** @param {Session} session @param {string} file @param {string} subject */
function photograph(session, file, subject) {
  const { state, binding } = session;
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
      if (box && Math.min(box[2] - box[0], box[3] - box[1]) >= SMALLEST_SIDE) {
        setBox(session, subject, box);
      }
    },
  };
  const typed = [...typedBoxes(String(binding.widget("box")?.value))];
  const isTyped = (/** @type {string} */ whom) => typed.some(([each]) => [whom, ""].includes(each));
  const found = Object.entries(binding.seen?.boxes ?? {}).filter(
    ([whom]) => state.view.subjects?.includes(whom) && !isTyped(whom),
  );
  const onLoad = (/** @type {Event} */ { target }) => {
    const { naturalWidth, naturalHeight } = /** @type {HTMLImageElement} */ (target);
    session.set({ photo: { file, width: naturalWidth, height: naturalHeight } });
  };
  return h(
    "div",
    { class: "causal-photograph" },
    h("img", {
      src: addressOf(file),
      alt: "A browser cannot show this file. Type the box.",
      onLoad,
    }),
    width > 0 &&
      h(
        "svg",
        { viewBox: `0 0 ${width} ${height}`, ...handlers },
        found.map(([whom, box]) => outline(whom, box, "detector")),
        typed
          .map(
            ([whom, text]) => /** @type {const} */ ([whom, text.match(/\d+/g)?.map(Number) ?? []]),
          )
          .map(([whom, box]) => box.length === 4 && outline(whom, box, "you")),
        state.dragged && outline(subject, dragged(), "you"),
      ),
  );
}

/** @param {Session} session */
export function drawWhere(session) {
  const { state, binding } = session;
  const subjects = state.view.subjects ?? [];
  const chosen = subjects.includes(state.subject) ? state.subject : subjects[0];
  const subject = subjects.length > 1 ? chosen : "";
  const advice = binding.photo
    ? "Drag a box around what is to change. Leave room for what is added."
    : "Wire Load Image straight into pictures to drag a box here, or type one.";
  return h(
    "div",
    { key: "where", class: "causal-where causal-grow" },
    h(
      "div",
      { class: "causal-row" },
      h("p", { class: "causal-grow causal-faint" }, advice),
      subjects.length > 1 &&
        subjects.map((each) =>
          button(each, () => session.set({ subject: each }), { "aria-pressed": each === subject }),
        ),
      button("No box", () => setBox(session, subject, null)),
    ),
    binding.photo && photograph(session, binding.photo, subject),
    labelledBox(session, "box"),
  );
}
