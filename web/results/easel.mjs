// Two pictures under a divider, which zoom and pan together. Only zooming loads the full size.
/** @import { Picture, Point, Take, Viewing } from "../types.ts" */
import { clamp } from "../diagram_editor/camera.mjs";
import { DIRECTIONS } from "../diagram_editor/keyboard.mjs";
import { button } from "../parts.mjs";
import { h } from "../vendor/preact.mjs";
import { urlOf } from "./takes.mjs";

const MOST_ZOOM = 16;
const PAN = 80;

/** Zoom is the screen's pixels to one of the picture's, whatever the host's own zoom. */
export class Easel {
  /** @type {HTMLElement | null} */
  element = null;
  #resizing = new ResizeObserver(() => this.set({}));

  /** @param {Viewing} state @param {(news: Partial<Viewing>) => void} set */
  constructor(state, set) {
    this.state = state;
    this.set = set;
  }

  /** @param {HTMLElement | null} element */
  attach = (element) => {
    this.#resizing.disconnect();
    this.element = element;
    if (element) this.#resizing.observe(element);
  };

  /** In the screen's pixels. `unit` is how many of those one of our own is. */
  get room() {
    const { width = 1, height = 1 } = this.element?.getBoundingClientRect() ?? {};
    const unit = (devicePixelRatio * width) / (this.element?.offsetWidth || 1) || 1;
    return { width: width * devicePixelRatio, height: height * devicePixelRatio, unit };
  }

  /** @param {{width: number, height: number}} picture */
  fit({ width, height }) {
    return Math.min(this.room.width / width, this.room.height / height);
  }

  /** @param {Picture} picture @param {number} zoom @param {Point} middle As shares of its sides. */
  look(picture, zoom, { x, y }) {
    const within = (/** @type {number} */ share, /** @type {"width" | "height"} */ side) => {
      const half = Math.min(this.room[side] / (picture[side] * zoom), 1) / 2;
      return clamp(share, half, 1 - half);
    };
    this.set({ lens: { zoom, x: within(x, "width"), y: within(y, "height") } });
  }

  /** @param {Picture} picture @param {number} factor @param {MouseEvent} [about] It stays put. */
  zoom(picture, factor, about) {
    const fit = this.fit(picture);
    const { zoom: old, x, y } = this.state.lens ?? { zoom: fit, x: 0.5, y: 0.5 };
    const zoom = Math.min(old * factor, MOST_ZOOM * Math.max(1, fit / 4));
    if (zoom <= fit && factor < 1) return this.set({ lens: null });
    const box = /** @type {HTMLElement} */ (this.element).getBoundingClientRect();
    const moved = devicePixelRatio * (1 / old - 1 / zoom);
    const dx = about ? about.clientX - box.x - box.width / 2 : 0;
    const dy = about ? about.clientY - box.y - box.height / 2 : 0;
    const middle = { x: x + (moved * dx) / picture.width, y: y + (moved * dy) / picture.height };
    this.look(picture, zoom, middle);
  }

  /** @param {Picture} picture @param {number} dx @param {number} dy */
  pan(picture, dx, dy) {
    const { lens } = this.state;
    if (!lens) return;
    const step = devicePixelRatio / lens.zoom;
    const [x, y] = [lens.x - (step * dx) / picture.width, lens.y - (step * dy) / picture.height];
    this.look(picture, lens.zoom, { x, y });
  }

  /** @param {Picture} picture @param {MouseEvent} [about] */
  toggle(picture, about) {
    if (this.state.lens) this.set({ lens: null });
    else if (this.fit(picture) >= 1) this.look(picture, 1, { x: 0.5, y: 0.5 });
    else this.zoom(picture, 1 / this.fit(picture), about);
  }

  /** @param {Picture} picture */
  handlers(picture) {
    const isControl = (/** @type {Event} */ { target }) =>
      /** @type {Element} */ (target).matches(this.state.lens ? "button, input" : "button");
    return {
      onWheel: (/** @type {WheelEvent} */ event) => {
        event.preventDefault();
        this.zoom(picture, Math.exp((-event.deltaY * (event.deltaMode ? 30 : 1)) / 400), event);
      },
      onDblClick: (/** @type {MouseEvent} */ event) =>
        isControl(event) || this.toggle(picture, event),
      onPointerDown: (/** @type {PointerEvent} */ down) => {
        if (!this.state.lens || isControl(down)) return;
        const over = new AbortController();
        const options = { capture: true, signal: over.signal };
        let last = down;
        const move = (/** @type {PointerEvent} */ event) => {
          this.pan(picture, event.clientX - last.clientX, event.clientY - last.clientY);
          last = event;
        };
        addEventListener("pointermove", move, options);
        for (const end of ["pointerup", "pointercancel"]) {
          addEventListener(end, () => over.abort(), options);
        }
      },
      onKeyDown: (/** @type {KeyboardEvent} */ event) => {
        const way = event.shiftKey && DIRECTIONS[event.key];
        const factor = { "+": 1.5, "=": 1.5, "-": 1 / 1.5 }[event.key];
        if (event.ctrlKey || event.metaKey || !(way || factor)) return;
        event.preventDefault();
        if (way) this.pan(picture, -way.x * PAN, -way.y * PAN);
        else if (factor) this.zoom(picture, factor);
      },
    };
  }

  /** Where a picture lies in the frame. Whole pixels keep 100% sharp. @param {Picture} picture */
  place({ width, height }) {
    const [{ lens }, room] = [this.state, this.room];
    const isEnlarged = (lens?.zoom ?? this.fit({ width, height })) >= 2;
    const sharp = { imageRendering: isEnlarged ? "pixelated" : "auto" };
    if (!lens) return sharp;
    const px = (/** @type {number} */ length) => `${Math.round(length) / room.unit}px`;
    const [wide, tall] = [width * lens.zoom, height * lens.zoom];
    const [left, top] = [room.width / 2 - lens.x * wide, room.height / 2 - lens.y * tall];
    return { ...sharp, left: px(left), top: px(top), width: px(wide), height: px(tall) };
  }
}

/** @param {Easel} easel @param {Take} take */
export function drawTools(easel, take) {
  const { state, set } = easel;
  /** @param {string} text @param {Viewing["overlay"]} overlay @param {string} title */
  const toggle = (text, overlay, title) =>
    button(text, () => set({ overlay: state.overlay === overlay ? "" : overlay }), {
      "aria-pressed": state.overlay === overlay,
      title,
    });
  return h(
    "div",
    { class: "causal-row causal-tools" },
    state.lens && h("output", null, `${Math.round(100 * state.lens.zoom)}%`),
    button(state.lens ? "Fit" : "100%", () => easel.toggle(take.after), {
      title: "Or double-click the picture. The wheel zooms, and dragging then pans.",
    }),
    toggle("Mask", "mask", "Show in red what changed. The rest is your photograph's own pixels."),
    take.stray && toggle("Stray change", "stray", "Show what changed where nothing should"),
  );
}

/** @param {Easel} easel @param {Take} take */
export function drawEasel(easel, take) {
  const { state, set } = easel;
  const { split, lens, overlay, pinned } = state;
  const size = lens ? "full" : "preview";
  const style = easel.place(take.after);
  /** A new element for each picture, or the last one would show until this one has loaded.
   * @param {Picture} picture @param {string} alt */
  const image = (picture, alt) =>
    h("img", { key: picture.name, src: urlOf(picture, size), alt, draggable: false, style });
  const maskImage = `url("${urlOf(take.mask, size)}")`;
  const onInput = (/** @type {Event} */ { target }) =>
    set({ split: /** @type {HTMLInputElement} */ (target).valueAsNumber });
  return h(
    "div",
    { class: "causal-easel", ref: easel.attach, ...easel.handlers(take.after) },
    h(
      "div",
      {
        class: "causal-compare",
        "data-zoomed": Boolean(lens),
        style: { "--split": `${split}%`, "--aspect": take.after.width / take.after.height },
      },
      h("div", { class: "causal-layer" }, image(take.after, "After")),
      h(
        "div",
        { class: "causal-layer causal-before" },
        image(pinned?.picture ?? take.before, pinned?.label ?? "Before"),
      ),
      h(
        "div",
        { class: "causal-layer causal-overlay" },
        overlay === "stray" && take.stray && image(take.stray, "Stray change"),
        overlay === "mask" &&
          h("div", { role: "img", "aria-label": "What changed", style: { ...style, maskImage } }),
      ),
      h("span", { class: "causal-divider" }),
      split > 8 && h("span", { class: "causal-tag causal-side" }, pinned?.label ?? "Before"),
      split < 92 && h("span", { class: "causal-tag causal-side causal-right" }, "After"),
      h("input", { type: "range", value: split, onInput, "aria-label": "Before and after" }),
    ),
  );
}
