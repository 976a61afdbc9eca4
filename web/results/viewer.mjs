// Causal Edit's results: one variation large, under a before/after slider, and all in a strip.
/** @import { Shot } from "../types.ts" */
/** @import { Panel } from "../host/panel.mjs" */
import { api } from "../host/comfy.mjs";
import { shownOn } from "../host/runs.mjs";
import { button, named, onChange, windowButton } from "../parts.mjs";
import { h, render } from "../vendor/preact.mjs";
import { requestsOf, runWith } from "./again.mjs";
import { drawReport } from "./report.mjs";

/** @typedef {{number: number, split: number, showsStray: boolean}} Viewing */

const SMALL_SIDE = 128; // Up to here, a picture is enlarged with its pixels kept sharp.
const REQUESTS = {
  Again: "Make only this one again, with other noise",
  Stronger: "Make only this one again, and let it redraw more",
  Gentler: "Make only this one again, and let it redraw less",
};

/** @param {Record<string, string>} file */
const urlOf = (file) => api.apiURL(`/view?${new URLSearchParams(file)}`);

/** @param {Record<string, string>} file @param {string} alt @param {object} [more] */
function picture(file, alt, more = {}) {
  const onLoad = (/** @type {Event} */ { target }) => {
    const image = /** @type {HTMLImageElement} */ (target);
    image.style.imageRendering = image.naturalWidth <= SMALL_SIDE ? "pixelated" : "";
    const frame = /** @type {HTMLElement | null} */ (image.closest(".causal-compare"));
    frame?.style.setProperty("--aspect", String(image.naturalWidth / image.naturalHeight));
  };
  return h("img", { src: urlOf(file), alt, draggable: false, onLoad, ...more });
}

/** @param {Shot} shot */
function status({ verdict, attempts, depth }) {
  const tries = `${attempts} attempt${attempts === 1 ? "" : "s"}`;
  const rest = ` · ${tries}${depth && ` · ${depth}`}`;
  return h("span", { class: "causal-faint" }, h("b", { "data-verdict": verdict }, verdict), rest);
}

/** @param {Shot} shot @param {Viewing} state @param {(news: Partial<Viewing>) => void} set */
function comparison(shot, { split, showsStray }, set) {
  const onInput = (/** @type {Event} */ { target }) =>
    set({ split: /** @type {HTMLInputElement} */ (target).valueAsNumber });
  return h(
    "div",
    { class: "causal-easel" },
    h(
      "div",
      { class: "causal-compare", style: { "--split": `${split}%` } },
      picture(shot.after, "After", { class: "causal-after" }),
      picture(shot.before, "Before", { class: "causal-before" }),
      showsStray &&
        shot.stray &&
        h("img", { src: urlOf(shot.stray), alt: "Stray change", class: "causal-stray" }),
      h("span", { class: "causal-divider" }),
      shot.stray &&
        button("Stray change", () => set({ showsStray: !showsStray }), {
          "aria-pressed": showsStray,
          title: "Show what changed where nothing should",
        }),
      split > 8 && h("span", { class: "causal-side" }, "Before"),
      split < 92 && h("span", { class: "causal-side causal-right" }, "After"),
      h("input", { type: "range", value: split, onInput, "aria-label": "Before and after" }),
    ),
  );
}

/** @param {Shot[]} shots @param {Shot} chosen @param {(shot: Shot) => void} choose */
function strip(shots, chosen, choose) {
  const onKeyDown = (/** @type {KeyboardEvent} */ event) => {
    const step = { ArrowUp: -1, ArrowLeft: -1, ArrowDown: 1, ArrowRight: 1 }[event.key] ?? 0;
    const at = shots.indexOf(chosen) + step;
    if (!step || !shots[at]) return;
    event.preventDefault();
    choose(shots[at]);
    /** @type {HTMLElement} */ (/** @type {Element} */ (event.currentTarget).children[at]).focus();
  };
  const card = (/** @type {Shot} */ shot) =>
    h(
      "button",
      {
        type: "button",
        "aria-pressed": shot === chosen,
        tabIndex: shot === chosen ? 0 : -1,
        title: shot.caption,
        onClick: () => choose(shot),
      },
      picture(shot.after, "", { loading: "lazy" }),
      h("span", { class: "causal-caption" }, h("b", null, `${shot.number} `), shot.caption),
      status(shot),
    );
  return h(
    "div",
    { class: "causal-strip", role: "group", ...named("Variations"), onKeyDown },
    ...shots.map(card),
  );
}

/** @param {Panel} panel */
export function start(panel) {
  const { node } = panel;
  const state = panel.remembered("viewer", () => ({ number: 1, split: 25, showsStray: false }));
  const set = (/** @type {Partial<Viewing>} */ news) => {
    Object.assign(state, news);
    draw();
  };

  function results() {
    const { outcome, freshness } = shownOn(node);
    const shot = outcome?.shots.find(({ number }) => number === state.number) ?? outcome?.shots[0];
    const asked = requestsOf(node);
    const reset =
      asked &&
      button("Reset", () => runWith(node, outcome?.run, ""), {
        title: `Go back to the first takes, without: ${asked}`,
      });
    if (!outcome || !shot) {
      const invitation = h("p", null, outcome ? "" : "Press Run. Your edit appears here. ", reset);
      return [h("div", { class: "causal-waiting causal-faint" }, invitation)];
    }
    const asks = Object.entries(REQUESTS).map(([request, title]) => {
      const requests = [asked, `${shot.number} ${request.toLowerCase()}`]
        .filter(Boolean)
        .join(", ");
      return button(request, () => runWith(node, outcome.run, requests), { title });
    });
    const save = () =>
      Object.assign(document.createElement("a"), {
        href: urlOf(shot.after),
        download: shot.after.filename,
      }).click();
    return [
      h(
        "div",
        { class: "causal-row causal-actions" },
        h(
          "div",
          { class: "causal-grow", title: [shot.caption, shot.faults].join("\n") },
          h("p", null, h("b", null, `${shot.number} `), shot.caption),
          h("p", null, status(shot), shot.faults && `: ${shot.faults}`),
        ),
        reset,
        ...asks,
        button("Save", save, { title: `Save as ${shot.after.filename}` }),
        windowButton(panel, draw),
      ),
      h(
        "div",
        { class: "causal-results", "data-freshness": freshness },
        comparison(shot, state, set),
        outcome.shots.length > 1 && strip(outcome.shots, shot, ({ number }) => set({ number })),
      ),
    ];
  }

  function draw() {
    render(h("div", { class: "causal-viewer" }, drawReport(node), ...results()), panel.root);
  }
  return onChange(
    () => [...Object.values(shownOn(node)), panel.fillsWindow, requestsOf(node)],
    draw,
  );
}
