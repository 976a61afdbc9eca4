// The brush, which takes the edit or keeps the photograph. A stroke is drawn here at once, from
// previews, while the server composites it at full size and makes a new take.
/** @import { Picture, Stroke, Take, ViewerState } from "../types.ts" */
/** @import { CompareView } from "./compare_view.mjs" */
/** @import { Takes } from "./takes.mjs" */
import { accessibleName, button } from "../controls.mjs";
import { h } from "../vendor/preact.mjs";
import { pictureUrl } from "./takes.mjs";

/** The sigma of a stroke's edge, in radii, as in causal/pictures/brush.py. */
const SOFTNESS = 0.25;
const SIZE_RANGE_PX = { min: 6, max: 200 }; // The brush's diameter on the screen.
const MIN_STEP = 0.2; // In radii, between a stroke's points.
const MAX_RADIUS = 0.5; // As a share of the picture's longer side.

/** Returns a take's picture as it was before any stroke.
 * @param {Take} take */
const unbrushed = (take) => (take.unbrushed ?? take).after;

/** The strokes on one viewer's takes. */
export class Brush {
  /** The strokes that the take on show does not have yet, with all that it has.
   * @type {{base: string, strokes: Stroke[]} | null} */
  #pending = null;
  /** @type {Stroke | null} */
  #drawing = null;
  /** The whole edit of the take on show, once it has been fetched. */
  #edit = { base: "", url: "" };

  /** @param {Takes} takes @param {CompareView} compareView */
  constructor(takes, compareView) {
    this.takes = takes;
    this.view = compareView;
  }

  /** Whether the server has yet to answer for some strokes. */
  get isBusy() {
    return Boolean(this.#pending);
  }

  /** @param {Take} take @returns {Stroke[]} */
  strokesOn(take) {
    const isOwn = this.#pending?.base === unbrushed(take).name;
    return (isOwn ? this.#pending?.strokes : take.strokes) ?? [];
  }

  /** Gives the take on show these strokes. Those made while the server works are sent together.
   * @param {Stroke[]} strokes */
  async commit(strokes) {
    const { takes } = this;
    const { run, take } = takes;
    if (!run || !take || (this.#pending && this.#pending.base !== unbrushed(take).name)) return;
    if (this.#pending) {
      this.#pending.strokes = strokes;
      return this.view.set({});
    }
    const pending = { base: unbrushed(take).name, strokes };
    this.#pending = pending;
    this.view.set({});
    for (let id = run.id, sent; id && sent !== pending.strokes; ) {
      sent = pending.strokes;
      id = (await takes.change("brush", { run: id, number: take.number, strokes: sent }))?.run;
      const isShown = takes.take && unbrushed(takes.take).name === pending.base;
      if (id && isShown) await takes.show(id, take.number).then(() => this.#preload());
    }
    this.#pending = null;
    this.view.set({});
  }

  /** The strokes stay in sight until the new take can take their place. */
  async #preload() {
    if (!this.takes.take) return;
    const src = pictureUrl(this.takes.take.after, this.view.state.zoomState ? "full" : "preview");
    await Object.assign(new Image(), { src })
      .decode()
      .catch(() => {});
  }

  /** @param {Take} take */
  async #fetchEdit(take) {
    const base = unbrushed(take).name;
    if (this.#edit.base === base) return;
    URL.revokeObjectURL(this.#edit.url);
    this.#edit = { base, url: "" };
    const file = await this.takes.ask("edit_preview");
    if (file && this.#edit.base === base) this.#edit.url = URL.createObjectURL(file);
    this.view.set({});
  }

  /** Starts a stroke, which ends when the button is let go.
   * @param {PointerEvent} down @param {Take} take */
  #start(down, take) {
    const { brush, brushSize } = this.view.state;
    if (down.button || down.shiftKey) return; // The view pans then.
    down.stopPropagation();
    const box = /** @type {Element} */ (down.currentTarget).getBoundingClientRect();
    const radius = Math.min(brushSize / 2 / Math.max(box.width, box.height), MAX_RADIUS);
    /** @type {Stroke} */
    const stroke = { takes: brush === "take", radius, points: [] };
    let last = { clientX: -1e9, clientY: 0 };
    const extend = (/** @type {PointerEvent} */ { clientX, clientY }) => {
      const step = Math.hypot(clientX - last.clientX, clientY - last.clientY);
      if (step < (MIN_STEP * brushSize) / 2) return;
      last = { clientX, clientY };
      const point = [(clientX - box.x) / box.width, (clientY - box.y) / box.height];
      stroke.points.push(point.map((share) => +Math.min(Math.max(share, -1), 2).toFixed(5)));
      this.view.set({});
    };
    const listeners = new AbortController();
    const options = { capture: true, signal: listeners.signal };
    const end = (/** @type {PointerEvent} */ event) => {
      listeners.abort();
      this.#drawing = null;
      if (event.type === "pointerup") this.commit([...this.strokesOn(take), stroke]);
      this.view.set({});
    };
    addEventListener("pointermove", extend, options);
    addEventListener("pointerup", end, options);
    addEventListener("pointercancel", end, options);
    this.#drawing = stroke;
    extend(down);
  }

  /** Renders the surface that is painted on, with any strokes that the take does not show yet.
   * @param {Take} take @param {object} style Where the picture lies. */
  draw(take, style) {
    const { brush, brushSize, zoomState } = this.view.state;
    const isAhead = this.#drawing || this.#pending?.base === unbrushed(take).name;
    if (!brush && !isAhead) return null;
    this.#fetchEdit(take);
    const { width, height } = take.after;
    const size = zoomState ? "full" : "preview";
    const image = (/** @type {string} */ href, /** @type {string} */ mask = "") =>
      h("image", { href, width, height, preserveAspectRatio: "none", mask: mask || undefined });
    const strokes = isAhead ? [...this.strokesOn(take), this.#drawing ?? []].flat() : [];
    const painted = strokes.map((stroke, at) => {
      const id = `causal-stroke-${take.id}-${at}`;
      const href = stroke.takes ? this.#edit.url : pictureUrl(take.before, size);
      const line = drawStroke(stroke, take.after);
      // Until the edit has been fetched, a stroke that takes it shows as a tint.
      return href
        ? [h("mask", { id, maskUnits: "userSpaceOnUse" }, line), image(href, `url(#${id})`)]
        : h("g", { opacity: 0.4 }, line);
    });
    return h(
      "div",
      { class: "causal-layer causal-brush" },
      h(
        "svg",
        {
          viewBox: `0 0 ${width} ${height}`,
          "data-ready": Boolean(this.#edit.url),
          style: { ...style, cursor: brush ? circleCursor(brushSize) : "" },
          onPointerDown: (/** @type {PointerEvent} */ down) => brush && this.#start(down, take),
          onDblClick: (/** @type {Event} */ event) => event.stopPropagation(),
        },
        isAhead && image(pictureUrl(unbrushed(take), size)),
        painted,
      ),
    );
  }
}

/** @param {Stroke} stroke @param {Picture} picture */
function drawStroke({ radius, points }, { width, height }) {
  const pixels = radius * Math.max(width, height);
  const path = [points[0], ...points].map(([x, y]) => `${x * width},${y * height}`);
  const line = { points: path.join(" "), "stroke-width": 2 * pixels };
  return h("polyline", { ...line, style: { filter: `blur(${SOFTNESS * pixels}px)` } });
}

/** @param {number} size In CSS pixels. A browser ignores a cursor that is too large. */
function circleCursor(size) {
  const middle = size / 2 + 2;
  const ring = (/** @type {string} */ colour, /** @type {number} */ radius) =>
    `<circle cx="${middle}" cy="${middle}" r="${radius}" fill="none" stroke="${colour}"/>`;
  const rings = ring("white", size / 2) + ring("black", size / 2 + 1);
  const svg = `<svg xmlns="http://www.w3.org/2000/svg" width="${2 * middle}" height="${2 * middle}">${rings}</svg>`;
  return `url("data:image/svg+xml,${encodeURIComponent(svg)}") ${middle} ${middle}, crosshair`;
}

/** Renders the button that takes the brush up and puts it down.
 * @param {Brush} brush */
export function drawBrushButton({ view: { state, set } }) {
  const toggle = () => set(state.brush ? { brush: "", split: 25 } : { brush: "take", split: 0 });
  return button("Brush", toggle, {
    "aria-pressed": Boolean(state.brush),
    title: "Paint where to take the edit, or to keep your photograph",
  });
}

/** Renders the brush's own controls, while it is in use.
 * @param {Brush} brush @param {Take} take */
export function drawBrushTools(brush, take) {
  const { state, set } = brush.view;
  if (!state.brush) return null;
  const strokes = brush.strokesOn(take);
  /** @param {string} text @param {ViewerState["brush"]} mode */
  const choice = (text, mode) =>
    button(text, () => set({ brush: mode }), { "aria-pressed": state.brush === mode });
  const onInput = (/** @type {Event} */ { target }) =>
    set({ brushSize: /** @type {HTMLInputElement} */ (target).valueAsNumber });
  const size = { type: "range", ...SIZE_RANGE_PX, value: state.brushSize, onInput };
  return h(
    "div",
    { class: "causal-row causal-options causal-brush-tools" },
    choice("Take the edit", "take"),
    choice("Keep my photograph", "keep"),
    h("input", { ...size, ...accessibleName("Brush size") }),
    button("Undo", () => brush.commit(strokes.slice(0, -1)), {
      disabled: !strokes.length,
      title: "Take back the last stroke",
    }),
    h(
      "span",
      { class: "causal-muted", role: "status" },
      brush.isBusy ? "Compositing…" : state.zoomState && "Shift-drag pans.",
    ),
  );
}
