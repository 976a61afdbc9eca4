// The surface that the diagram is drawn on, with the actions that the mouse and keyboard share.
/** @import { Arrow, Factor, Gesture, Layout, Point } from "../types.ts" */
/** @import { Session } from "./session.mjs" */
import { clamp, diagramToStage, fitCamera, panToShow, zoomCamera } from "./camera.mjs";
import { BOX_HEIGHT_PX, layOut, rowsForHeight } from "./layout.mjs";

const NAME_INPUT_WIDTH_PX = 170;
const NAME_INPUT_HEIGHT_PX = 30;

/** Holds a diagram's layout and camera, and selects, adds, renames and removes its factors. */
export class Stage {
  /** @type {HTMLElement | null} */
  element = null;
  #laidOut = { key: "", layout: layOut([], 1) };
  #resizing = new ResizeObserver(() => this.session.draw());

  /** @param {Session} session */
  constructor(session) {
    this.session = session;
    this.state = session.state;
  }

  /** A Preact ref for the stage's element, which redraws it when it is resized.
   * @param {HTMLElement | null} element */
  attach = (element) => {
    this.#resizing.disconnect();
    this.element = element;
    if (element) this.#resizing.observe(element);
  };

  /** The positions of the visible factors and arrows, cached until they can differ.
   * @returns {Layout} */
  get layout() {
    const { factors } = this.state;
    const rows = rowsForHeight(this.viewport.height);
    const shapes = factors.map((f) => [f.name, f.summary.length, f.causes, f.partners]);
    const key = JSON.stringify([rows, shapes]);
    if (key !== this.#laidOut.key) this.#laidOut = { key, layout: layOut(factors, rows) };
    return this.#laidOut.layout;
  }

  get viewport() {
    return {
      x: 0,
      y: 0,
      width: this.element?.clientWidth ?? 0,
      height: this.element?.clientHeight ?? 0,
    };
  }

  /** The artist's pan and zoom, or else the camera that fits the diagram. */
  get camera() {
    const { bounds, boxes } = this.layout;
    const start = this.state.factors.find(({ role }) => role === "set");
    return this.state.camera ?? fitCamera(bounds, this.viewport, start && boxes.get(start.name));
  }

  /** Returns the pointer's position on the stage, allowing for ComfyUI's own zoom.
   * @param {MouseEvent} event @returns {Point} */
  pointOf({ clientX, clientY }) {
    const { left, top, width } = /** @type {HTMLElement} */ (this.element).getBoundingClientRect();
    const shrunk = this.viewport.width / width;
    return { x: (clientX - left) * shrunk, y: (clientY - top) * shrunk };
  }

  /** Zooms about a point, which is the centre by default.
   * @param {number} factor @param {Point} [about] */
  zoom(factor, about = { x: this.viewport.width / 2, y: this.viewport.height / 2 }) {
    this.session.set({ camera: zoomCamera(this.camera, factor, about) });
  }

  /** Focuses a factor and pans it into view. With null, focuses the stage.
   * @param {string | null} name */
  focus(name) {
    const box = name === null ? undefined : this.layout.boxes.get(name);
    const camera = box && panToShow(this.camera, box, this.viewport);
    if (camera) this.session.set({ camera });
    const boxes = this.element?.querySelectorAll(".causal-factor") ?? [];
    const found = /** @type {HTMLElement[]} */ ([...boxes]).find(
      (each) => each.dataset.name === name,
    );
    (found ?? this.element)?.focus({ preventScroll: true });
  }

  /** Selects a factor. An arrow that is being drawn ends at it.
   * @param {string | null} name */
  choose(name) {
    const { drawing } = this.state;
    const joins = drawing && name !== null && name !== drawing.factor;
    if (joins)
      this.session.applyGesture({
        kind: "join",
        factor: drawing.factor,
        arrow: drawing.arrow,
        other: name,
      });
    this.session.set({ selected: name, selectedLink: null, drawing: null, notice: null });
    this.focus(name);
  }

  /** Starts an arrow, which ends at the next factor to be chosen.
   * @param {string} factor @param {Arrow} arrow */
  startArrow(factor, arrow) {
    this.session.set({ drawing: { factor, arrow } });
    this.focus(factor);
  }

  /** Asks for a new factor's name. An arrow that is being drawn ends at it. @param {Point} [at] */
  add(at = { x: this.viewport.width / 2, y: this.viewport.height - BOX_HEIGHT_PX }) {
    const { drawing } = this.state;
    const from = drawing ? { other: drawing.factor, arrow: drawing.arrow } : null;
    this.#askName({ kind: "add", ...from }, "", at);
  }

  /** Asks for a factor's new name.
   * @param {string} name */
  rename(name) {
    const box = this.layout.boxes.get(name);
    if (!box) return;
    const middle = { x: box.x + box.width / 2, y: box.y + box.height / 2 };
    this.#askName({ kind: "rename", factor: name }, name, diagramToStage(this.camera, middle));
  }

  /** @param {Gesture} gesture @param {string} name @param {Point} middle */
  #askName(gesture, name, middle) {
    const { width, height } = this.viewport;
    const at = {
      x: clamp(middle.x - NAME_INPUT_WIDTH_PX / 2, 0, width - NAME_INPUT_WIDTH_PX),
      y: clamp(middle.y - NAME_INPUT_HEIGHT_PX / 2, 0, height - NAME_INPUT_HEIGHT_PX),
    };
    this.session.set({ naming: { gesture, name, at }, drawing: null });
    /** @type {HTMLInputElement | null | undefined} */ (
      this.element?.querySelector(".causal-name-input")
    )?.select();
  }

  /** Applies the typed name. If it is refused, the input reopens with it.
   * @param {string} name */
  async finishNaming(name) {
    const { naming, factors } = this.state;
    if (!naming) return;
    this.session.set({ naming: null });
    this.focus(this.state.selected);
    if (!name.trim() || name === naming.name) return;
    if (await this.session.applyGesture({ ...naming.gesture, name })) {
      const isNew = (/** @type {Factor} */ now) => factors.every((old) => old.name !== now.name);
      const made = this.state.factors.find(isNew)?.name;
      if (made && !this.state.naming && !this.state.drawing) this.choose(made);
    } else if (!this.state.naming) {
      this.#askName(naming.gesture, name, {
        x: naming.at.x + NAME_INPUT_WIDTH_PX / 2,
        y: naming.at.y + NAME_INPUT_HEIGHT_PX / 2,
      });
    }
  }

  /** Deletes the selected arrow, or else the selected factor. */
  remove() {
    const { selected, selectedLink } = this.state;
    if (selectedLink) this.session.applyGesture({ kind: "unjoin", ...selectedLink });
    else if (selected !== null) this.session.applyGesture({ kind: "delete", factor: selected });
    this.session.set({ selected: null, selectedLink: null, drawing: null });
    this.focus(null);
  }
}
