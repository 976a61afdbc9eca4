// The before-and-after view: two pictures under a divider, which zoom and pan together. The full-
// size pictures are loaded only on zooming.
/** @import { Picture, Point, Take, ViewerState } from "../types.ts" */
/** @import { Brush } from "./brush.mjs" */

import { button } from "../controls.mjs";
import { clamp } from "../diagram_editor/camera.mjs";
import { DIRECTIONS } from "../diagram_editor/keyboard.mjs";
import { h } from "../vendor/preact.mjs";
import { pictureUrl } from "./takes.mjs";

const MAX_ZOOM = 16; // Screen pixels per picture pixel.
const ZOOM_STEP = 1.5; // A factor.
const PAN_STEP_PX = 80;
const WHEEL_LINE_PX = 30;
const WHEEL_ZOOM_PX = 400; // Scrolling this far zooms by a factor of e.

/** The view's zoom and pan. Zoom is in screen pixels per picture pixel, whatever ComfyUI's zoom. */
export class CompareView {
  /** @type {HTMLElement | null} */
  element = null;
  #resizing = new ResizeObserver(() => this.set({}));

  /** @param {ViewerState} state @param {(updates: Partial<ViewerState>) => void} set */
  constructor(state, set) {
    this.state = state;
    this.set = set;
  }

  /** A Preact ref for the view's element, which redraws it when it is resized.
   * @param {HTMLElement | null} element */
  attach = (element) => {
    this.#resizing.disconnect();
    this.element = element;
    if (element) this.#resizing.observe(element);
  };

  /** The view's size in screen pixels. `unit` is the number of those in one of its CSS pixels. */
  get viewport() {
    const { width = 1, height = 1 } = this.element?.getBoundingClientRect() ?? {};
    const unit = (devicePixelRatio * width) / (this.element?.offsetWidth || 1) || 1;
    return { width: width * devicePixelRatio, height: height * devicePixelRatio, unit };
  }

  /** Returns the zoom at which a picture just fits.
   * @param {{width: number, height: number}} picture */
  fit({ width, height }) {
    return Math.min(this.viewport.width / width, this.viewport.height / height);
  }

  /** Sets the zoom and the centre, which is limited so that the view stays on the picture.
   * @param {Picture} picture @param {number} zoom @param {Point} middle As shares of its sides. */
  setView(picture, zoom, { x, y }) {
    const within = (/** @type {number} */ share, /** @type {"width" | "height"} */ side) => {
      const half = Math.min(this.viewport[side] / (picture[side] * zoom), 1) / 2;
      return clamp(share, half, 1 - half);
    };
    this.set({ zoomState: { zoom, x: within(x, "width"), y: within(y, "height") } });
  }

  /** Zooms by a factor. Zooming out stops where the picture fits.
   * @param {Picture} picture @param {number} factor
   * @param {MouseEvent} [about] The point that stays fixed. */
  zoom(picture, factor, about) {
    const fit = this.fit(picture);
    const { zoom: old, x, y } = this.state.zoomState ?? { zoom: fit, x: 0.5, y: 0.5 };
    const zoom = Math.min(old * factor, MAX_ZOOM * Math.max(1, fit / 4));
    if (zoom <= fit && factor < 1) return this.set({ zoomState: null });
    const box = /** @type {HTMLElement} */ (this.element).getBoundingClientRect();
    const moved = devicePixelRatio * (1 / old - 1 / zoom);
    const dx = about ? about.clientX - box.x - box.width / 2 : 0;
    const dy = about ? about.clientY - box.y - box.height / 2 : 0;
    const middle = { x: x + (moved * dx) / picture.width, y: y + (moved * dy) / picture.height };
    this.setView(picture, zoom, middle);
  }

  /** Moves a zoomed picture by this many CSS pixels.
   * @param {Picture} picture @param {number} dx @param {number} dy */
  pan(picture, dx, dy) {
    const { zoomState } = this.state;
    if (!zoomState) return;
    const step = devicePixelRatio / zoomState.zoom;
    const [x, y] = [
      zoomState.x - (step * dx) / picture.width,
      zoomState.y - (step * dy) / picture.height,
    ];
    this.setView(picture, zoomState.zoom, { x, y });
  }

  /** Switches between fitting the view and 100%.
   * @param {Picture} picture @param {MouseEvent} [about] */
  toggle(picture, about) {
    if (this.state.zoomState) this.set({ zoomState: null });
    else if (this.fit(picture) >= 1) this.setView(picture, 1, { x: 0.5, y: 0.5 });
    else this.zoom(picture, 1 / this.fit(picture), about);
  }

  /** Returns the view's pointer, wheel and keyboard event handlers.
   * @param {Picture} picture */
  handlers(picture) {
    const isControl = (/** @type {Event} */ { target }) =>
      /** @type {Element} */ (target).matches(this.state.zoomState ? "button, input" : "button");
    return {
      onWheel: (/** @type {WheelEvent} */ event) => {
        event.preventDefault();
        this.zoom(
          picture,
          Math.exp((-event.deltaY * (event.deltaMode ? WHEEL_LINE_PX : 1)) / WHEEL_ZOOM_PX),
          event,
        );
      },
      onDblClick: (/** @type {MouseEvent} */ event) =>
        isControl(event) || this.toggle(picture, event),
      onPointerDown: (/** @type {PointerEvent} */ down) => {
        if (!this.state.zoomState || isControl(down)) return;
        const listeners = new AbortController();
        const options = { capture: true, signal: listeners.signal };
        let last = down;
        const move = (/** @type {PointerEvent} */ event) => {
          this.pan(picture, event.clientX - last.clientX, event.clientY - last.clientY);
          last = event;
        };
        addEventListener("pointermove", move, options);
        for (const end of ["pointerup", "pointercancel"]) {
          addEventListener(end, () => listeners.abort(), options);
        }
      },
      onKeyDown: (/** @type {KeyboardEvent} */ event) => {
        const way = event.shiftKey && DIRECTIONS[event.key];
        const factor = { "+": ZOOM_STEP, "=": ZOOM_STEP, "-": 1 / ZOOM_STEP }[event.key];
        if (event.ctrlKey || event.metaKey || !(way || factor)) return;
        event.preventDefault();
        if (way) this.pan(picture, -way.x * PAN_STEP_PX, -way.y * PAN_STEP_PX);
        else if (factor) this.zoom(picture, factor);
      },
    };
  }

  /** Returns the CSS that positions a picture. It uses whole screen pixels, to keep 100% sharp.
   * @param {Picture} picture */
  pictureStyle({ width, height }) {
    const [{ zoomState }, viewport] = [this.state, this.viewport];
    const isEnlarged = (zoomState?.zoom ?? this.fit({ width, height })) >= 2;
    const sharp = { imageRendering: isEnlarged ? "pixelated" : "auto" };
    if (!zoomState) return sharp;
    const px = (/** @type {number} */ length) => `${Math.round(length) / viewport.unit}px`;
    const [wide, tall] = [width * zoomState.zoom, height * zoomState.zoom];
    const [left, top] = [
      viewport.width / 2 - zoomState.x * wide,
      viewport.height / 2 - zoomState.y * tall,
    ];
    return { ...sharp, left: px(left), top: px(top), width: px(wide), height: px(tall) };
  }
}

/** Renders the buttons for the zoom and the overlays.
 * @param {CompareView} compareView @param {Take} take */
export function drawViewTools(compareView, take) {
  const { state, set } = compareView;
  /** @param {string} text @param {ViewerState["overlay"]} overlay @param {string} title */
  const toggle = (text, overlay, title) =>
    button(text, () => set({ overlay: state.overlay === overlay ? "" : overlay }), {
      "aria-pressed": state.overlay === overlay,
      title,
    });
  return h(
    "div",
    { class: "causal-row causal-tools" },
    state.zoomState && h("output", null, `${Math.round(100 * state.zoomState.zoom)}%`),
    button(state.zoomState ? "Fit" : "100%", () => compareView.toggle(take.after), {
      title: "Or double-click the picture. The wheel zooms, and dragging then pans.",
    }),
    toggle("Mask", "mask", "Show in red what changed. The rest is your photograph's own pixels."),
    take.stray && toggle("Stray change", "stray", "Show what changed where nothing should"),
  );
}

/** Renders the outline of a place in which the verdict found something wrong.
 * @param {NonNullable<Take["outlines"]>[number]} outline */
function drawOutline([text, left, top, right, bottom]) {
  const inset = [top, 1 - right, 1 - bottom, left].map((share) => `${100 * share}%`).join(" ");
  return h("div", { class: "causal-outline", style: { inset } }, h("span", null, text));
}

/** Renders a take beside its source or a pinned take, with any overlay.
 * @param {CompareView} compareView @param {Take} take @param {Brush} brush */
export function drawCompareView(compareView, take, brush) {
  const { state, set } = compareView;
  const { split, zoomState, overlay, pinned } = state;
  const size = zoomState ? "full" : "preview";
  const style = compareView.pictureStyle(take.after);
  /** A new element for each picture, or the last one would show until this one has loaded.
   * @param {Picture} picture @param {string} alt */
  const image = (picture, alt) =>
    h("img", { key: picture.name, src: pictureUrl(picture, size), alt, draggable: false, style });
  const maskImage = `url("${pictureUrl(take.mask, size)}")`;
  const onInput = (/** @type {Event} */ { target }) =>
    set({ split: /** @type {HTMLInputElement} */ (target).valueAsNumber });
  return h(
    "div",
    { class: "causal-compare-view", ref: compareView.attach, ...compareView.handlers(take.after) },
    h(
      "div",
      {
        class: "causal-compare",
        "data-zoomed": Boolean(zoomState),
        "data-brushing": Boolean(state.brush),
        style: { "--split": `${split}%`, "--aspect": take.after.width / take.after.height },
      },
      h("div", { class: "causal-layer" }, image(take.after, "After")),
      brush.draw(take, style),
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
      h(
        "div",
        { class: "causal-layer causal-outlines" },
        h("div", { style }, take.outlines?.map(drawOutline)),
      ),
      h("span", { class: "causal-divider" }),
      split > 8 && h("span", { class: "causal-tag causal-side-label" }, pinned?.label ?? "Before"),
      split < 92 && h("span", { class: "causal-tag causal-side-label causal-right" }, "After"),
      h("input", { type: "range", value: split, onInput, "aria-label": "Before and after" }),
    ),
  );
}
