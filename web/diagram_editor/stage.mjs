// The diagram's surface: what is where, and what the mouse and the keyboard can both do on it.
/** @import { Arrow, Factor, Gesture, Layout, Point } from "../types.ts" */
/** @import { Session } from "./session.mjs" */
import { clamp, fitted, onStage, showing, zoomed } from "./camera.mjs";
import { BOX_HEIGHT, layOut, rowsIn } from "./layout.mjs";

const NAME_WIDTH = 170;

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

  /** @param {HTMLElement | null} element */
  attach = (element) => {
    this.#resizing.disconnect();
    this.element = element;
    if (element) this.#resizing.observe(element);
  };

  /** @returns {Layout} */
  get layout() {
    const { factors } = this.state;
    const rows = rowsIn(this.room.height);
    const shapes = factors.map((f) => [f.name, f.summary.length, f.causes, f.partners]);
    const key = JSON.stringify([rows, shapes]);
    if (key !== this.#laidOut.key) this.#laidOut = { key, layout: layOut(factors, rows) };
    return this.#laidOut.layout;
  }

  get room() {
    return {
      x: 0,
      y: 0,
      width: this.element?.clientWidth ?? 0,
      height: this.element?.clientHeight ?? 0,
    };
  }

  get camera() {
    const { bounds, boxes } = this.layout;
    const start = this.state.factors.find(({ role }) => role === "set");
    return this.state.camera ?? fitted(bounds, this.room, start && boxes.get(start.name));
  }

  /** The host's own zoom is taken out. @param {MouseEvent} event @returns {Point} */
  pointOf({ clientX, clientY }) {
    const { left, top, width } = /** @type {HTMLElement} */ (this.element).getBoundingClientRect();
    const shrunk = this.room.width / width;
    return { x: (clientX - left) * shrunk, y: (clientY - top) * shrunk };
  }

  /** @param {number} factor @param {Point} [about] */
  zoom(factor, about = { x: this.room.width / 2, y: this.room.height / 2 }) {
    this.session.set({ camera: zoomed(this.camera, factor, about) });
  }

  /** Puts the keyboard on a factor, and brings it into view. With none, on the stage.
   * @param {string | null} name */
  focus(name) {
    const box = name === null ? undefined : this.layout.boxes.get(name);
    const camera = box && showing(this.camera, box, this.room);
    if (camera) this.session.set({ camera });
    const boxes = this.element?.querySelectorAll(".causal-factor") ?? [];
    const found = /** @type {HTMLElement[]} */ ([...boxes]).find(
      (each) => each.dataset.name === name,
    );
    (found ?? this.element)?.focus({ preventScroll: true });
  }

  /** Selects a factor, or ends at it the arrow that is being drawn. @param {string | null} name */
  choose(name) {
    const { drawing } = this.state;
    const joins = drawing && name !== null && name !== drawing.factor;
    if (joins)
      this.session.act({ kind: "join", factor: drawing.factor, arrow: drawing.arrow, other: name });
    this.session.set({ selected: name, selectedLink: null, drawing: null, notice: null });
    this.focus(name);
  }

  /** @param {string} factor @param {Arrow} arrow */
  startArrow(factor, arrow) {
    this.session.set({ drawing: { factor, arrow } });
    this.focus(factor);
  }

  /** Asks for a new factor's name. An arrow that is being drawn ends at it. @param {Point} [at] */
  add(at = { x: this.room.width / 2, y: this.room.height - BOX_HEIGHT }) {
    const { drawing } = this.state;
    const from = drawing ? { other: drawing.factor, arrow: drawing.arrow } : null;
    this.#askName({ kind: "add", ...from }, "", at);
  }

  /** @param {string} name */
  rename(name) {
    const box = this.layout.boxes.get(name);
    if (!box) return;
    const middle = { x: box.x + box.width / 2, y: box.y + box.height / 2 };
    this.#askName({ kind: "rename", factor: name }, name, onStage(this.camera, middle));
  }

  /** @param {Gesture} gesture @param {string} name @param {Point} middle */
  #askName(gesture, name, middle) {
    const { width, height } = this.room;
    const at = {
      x: clamp(middle.x - NAME_WIDTH / 2, 0, width - NAME_WIDTH),
      y: clamp(middle.y - 15, 0, height - 30),
    };
    this.session.set({ naming: { gesture, name, at }, drawing: null });
    /** @type {HTMLInputElement | null | undefined} */ (
      this.element?.querySelector(".causal-naming")
    )?.select();
  }

  /** A refused name stays in its box, to be mended. @param {string} name */
  async finishNaming(name) {
    const { naming, factors } = this.state;
    if (!naming) return;
    this.session.set({ naming: null });
    this.focus(this.state.selected);
    if (!name.trim() || name === naming.name) return;
    if (await this.session.act({ ...naming.gesture, name })) {
      const isNew = (/** @type {Factor} */ now) => factors.every((old) => old.name !== now.name);
      const made = this.state.factors.find(isNew)?.name;
      if (made && !this.state.naming && !this.state.drawing) this.choose(made);
    } else if (!this.state.naming) {
      this.#askName(naming.gesture, name, { x: naming.at.x + NAME_WIDTH / 2, y: naming.at.y + 15 });
    }
  }

  /** Deletes the selected arrow, or else the selected factor. */
  remove() {
    const { selected, selectedLink } = this.state;
    if (selectedLink) this.session.act({ kind: "unjoin", ...selectedLink });
    else if (selected !== null) this.session.act({ kind: "delete", factor: selected });
    this.session.set({ selected: null, selectedLink: null, drawing: null });
    this.focus(null);
  }
}
