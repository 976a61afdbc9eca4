// The Scenes and Ask AI tabs, which start from a ready-made scene or from a chat model's reply.
/** @import { Library } from "../types.ts" */
/** @import { Session } from "./session.mjs" */

import { button } from "../controls.mjs";
import { fetchRoute } from "../host/comfy.mjs";
import { h } from "../vendor/preact.mjs";

/** Fetches the library from the server, and opens one of the two tabs.
 * @param {Session} session @param {"scenes" | "chat"} tab */
export async function openLibrary(session, tab) {
  try {
    session.set({ tab, library: await fetchRoute("/causal_edit/library") });
  } catch (error) {
    session.set({ notice: { kind: "error", text: /** @type {Error} */ (error).message } });
  }
}

/** Renders the Scenes tab: a button for each ready-made scene.
 * @param {Session} session @param {Library} library */
export function drawScenesTab(session, { scenes, skipped }) {
  /** @param {string} title @param {boolean} everyday */
  const sceneList = (title, everyday) => [
    h("h4", null, title),
    h(
      "div",
      { class: "causal-scene-list" },
      scenes
        .filter((scene) => scene.everyday === everyday)
        .map(({ name, change }) =>
          button(name, () => session.applyGesture({ kind: "scene", name }), { title: change }),
        ),
    ),
  ];
  return h(
    "div",
    { class: "causal-page" },
    h(
      "div",
      { class: "causal-row" },
      h(
        "p",
        { class: "causal-muted causal-grow" },
        "Each is added to your plan. Ctrl+Z undoes it.",
      ),
      button("Clear", () => session.applyGesture({ kind: "clear" }), {
        title: "Start from an empty graph",
      }),
    ),
    skipped.map((text) => h("p", { class: "causal-warning" }, text)),
    sceneList("For any photograph", true),
    sceneList("The paper's scenes, and the demo's worlds, which replace your plan", false),
  );
}

/** Renders the Ask AI tab: a prompt to copy to a chat model, and a box for its reply.
 * @param {Session} session @param {Library} library */
export function drawChatTab(session, { request }) {
  const { root } = session.panel;
  const box = (/** @type {string} */ name) =>
    /** @type {HTMLTextAreaElement} */ (root.querySelector(`[name=${name}]`));
  const copy = () => {
    // The newer clipboard API is absent when ComfyUI is reached over plain HTTP on a network.
    const text = request + box("wish").value;
    document.addEventListener(
      "copy",
      (event) => {
        event.clipboardData?.setData("text/plain", text);
        event.preventDefault();
        event.stopPropagation();
      },
      { once: true, capture: true },
    );
    document.execCommand("copy");
    session.set({ notice: { kind: "note", text: "Copied. Paste it into any chat model." } });
  };
  const onPaste = (/** @type {ClipboardEvent} */ event) => {
    event.preventDefault();
    session.applyGesture({
      kind: "paste",
      text: event.clipboardData?.getData("text/plain") ?? "",
      sentence: box("wish").value,
    });
  };
  return h(
    "div",
    { class: "causal-page" },
    h("h4", null, "1. Say what should change"),
    h("textarea", {
      name: "wish",
      rows: 2,
      "aria-label": "Your edit",
      placeholder: "Make it a storm",
      defaultValue: session.binding.text("say"),
    }),
    h("h4", null, "2. Give the request to any chat model, with your photograph"),
    h("p", null, button("Copy the request", copy)),
    h("h4", null, "3. Paste its whole reply here"),
    h("textarea", { rows: 2, "aria-label": "The reply", placeholder: "Ctrl+V", onPaste }),
  );
}
