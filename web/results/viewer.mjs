// An edit's results: one variation large, under a before/after slider, and all in a strip.
/** @import { EditResult } from "../types.ts" */
/** @import { Panel } from "../host/panel.mjs" */
import { hideBoxes, SHOWS_SETTINGS } from "../host/boxes.mjs";
import { api, widgetOf } from "../host/comfy.mjs";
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

/** @param {EditResult} result */
function status({ verdict, attempts, depth }) {
  const tries = `${attempts} attempt${attempts === 1 ? "" : "s"}`;
  const rest = ` · ${tries}${depth && ` · ${depth}`}`;
  return h("span", { class: "causal-faint" }, h("b", { "data-verdict": verdict }, verdict), rest);
}

/** @param {EditResult} result @param {Viewing} state @param {(news: Partial<Viewing>) => void} set */
function comparison(result, { split, showsStray }, set) {
  const onInput = (/** @type {Event} */ { target }) =>
    set({ split: /** @type {HTMLInputElement} */ (target).valueAsNumber });
  return h(
    "div",
    { class: "causal-easel" },
    h(
      "div",
      { class: "causal-compare", style: { "--split": `${split}%` } },
      picture(result.after, "After", { class: "causal-after" }),
      picture(result.before, "Before", { class: "causal-before" }),
      showsStray &&
        result.stray &&
        h("img", { src: urlOf(result.stray), alt: "Stray change", class: "causal-stray" }),
      h("span", { class: "causal-divider" }),
      result.stray &&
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

/** @param {EditResult[]} results @param {EditResult} chosen @param {(result: EditResult) => void} choose */
function strip(results, chosen, choose) {
  const onKeyDown = (/** @type {KeyboardEvent} */ event) => {
    const step = { ArrowUp: -1, ArrowLeft: -1, ArrowDown: 1, ArrowRight: 1 }[event.key] ?? 0;
    const at = results.indexOf(chosen) + step;
    if (!step || !results[at]) return;
    event.preventDefault();
    choose(results[at]);
    /** @type {HTMLElement} */ (/** @type {Element} */ (event.currentTarget).children[at]).focus();
  };
  const card = (/** @type {EditResult} */ result) =>
    h(
      "button",
      {
        type: "button",
        "aria-pressed": result === chosen,
        tabIndex: result === chosen ? 0 : -1,
        title: result.caption,
        onClick: () => choose(result),
      },
      picture(result.after, "", { loading: "lazy" }),
      h("span", { class: "causal-caption" }, h("b", null, `${result.number} `), result.caption),
      status(result),
    );
  return h(
    "div",
    { class: "causal-strip", role: "group", ...named("Variations"), onKeyDown },
    ...results.map(card),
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
    const result =
      outcome?.results.find(({ number }) => number === state.number) ?? outcome?.results[0];
    const asked = requestsOf(node);
    const reset =
      asked &&
      button("Reset", () => runWith(node, outcome?.run, ""), {
        title: `Go back to the first takes, without: ${asked}`,
      });
    if (!outcome || !result) {
      const invitation = h("p", null, outcome ? "" : "Press Run. Your edit appears here. ", reset);
      return [h("div", { class: "causal-waiting causal-faint" }, invitation)];
    }
    const asks = Object.entries(REQUESTS).map(([request, title]) => {
      const requests = [asked, `${result.number} ${request.toLowerCase()}`]
        .filter(Boolean)
        .join(", ");
      return button(request, () => runWith(node, outcome.run, requests), { title });
    });
    const save = () =>
      Object.assign(document.createElement("a"), {
        href: urlOf(result.after),
        download: result.after.filename,
      }).click();
    return [
      h(
        "div",
        { class: "causal-row causal-actions" },
        h(
          "div",
          { class: "causal-grow", title: [result.caption, result.summary].join("\n") },
          h("p", null, h("b", null, `${result.number} `), result.caption),
          h("p", null, status(result), result.summary && `: ${result.summary}`),
        ),
        reset,
        ...asks,
        button("Save", save, { title: `Save as ${result.after.filename}` }),
        windowButton(panel, draw),
      ),
      h(
        "div",
        { class: "causal-results", "data-freshness": freshness },
        comparison(result, state, set),
        outcome.results.length > 1 &&
          strip(outcome.results, result, ({ number }) => set({ number })),
      ),
    ];
  }

  function settingsButton() {
    const isShown = Boolean(node.properties[SHOWS_SETTINGS]);
    const toggle = () => {
      node.properties[SHOWS_SETTINGS] = !isShown;
      hideBoxes(node);
      draw();
    };
    return button("Settings", toggle, {
      "aria-pressed": isShown,
      title:
        "Show guidance, steps and the negative prompt, which are automatic unless you set them",
    });
  }

  function draw() {
    const top = h(
      "div",
      { class: "causal-top" },
      drawReport(node),
      !panel.fillsWindow && widgetOf(node, "steps") && settingsButton(),
    );
    render(h("div", { class: "causal-viewer" }, top, ...results()), panel.root);
  }
  return onChange(
    () => [...Object.values(shownOn(node)), panel.fillsWindow, requestsOf(node)],
    draw,
  );
}
