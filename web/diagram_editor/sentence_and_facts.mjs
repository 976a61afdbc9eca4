// The input for the sentence that drafts a graph, and the buttons for the photograph's facts.
/** @import { Factor } from "../types.ts" */
/** @import { Session } from "./session.mjs" */

import { button } from "../controls.mjs";
import { fetchRoute } from "../host/comfy.mjs";
import { h } from "../vendor/preact.mjs";
import { inputField } from "./inspector.mjs";

/** Renders the sentence input, unless the sentence is wired or the graph is on another node.
 * @param {Session} session */
export function drawSentence(session) {
  const { binding } = session;
  const widget = binding.widget("say");
  if (!widget || binding.isWired("say") || binding.graphNode !== binding.planNode) return null;
  const say = (/** @type {string} */ text) => {
    session.set({ notice: { kind: "note", text: "Reading the sentence…" } });
    return session.applyGesture({ kind: "say", text });
  };
  // Ctrl+Enter runs the workflow, and would leave what is typed behind.
  const onKeyDown = (/** @type {KeyboardEvent} */ { key, ctrlKey, metaKey, target }) => {
    if (key === "Enter" && (ctrlKey || metaKey)) /** @type {HTMLElement} */ (target).blur();
  };
  return h(
    "div",
    { class: "causal-row causal-sentence", onsettled: session.draw },
    inputField(String(widget.value), say, {
      class: "causal-grow",
      "aria-label": "Say what to change",
      placeholder: "Say what to change, such as: make it a rainy night",
      spellcheck: true,
      onKeyDown,
    }),
    session.state.notice?.isDownload &&
      button(
        "Cancel download",
        () => fetchRoute("/causal_edit/cancel_download", {}).catch(() => {}),
        {
          title: "Match the sentence by its words alone",
        },
      ),
  );
}

/** Renders a fact as a button that cycles through its values.
 * @param {Session} session @param {Factor} factor */
function factChip(session, { name, values, now, read }) {
  const value = now ?? read;
  const names = values.map((each) => each.name);
  const next = value === null ? names.at(-1) : names[(names.indexOf(value) + 1) % names.length];
  const marks = /** @type {Record<string, string>} */ ({ yes: "✓", no: "✗" });
  const known =
    value && Object.hasOwn(marks, value) ? `${marks[value]} ${name}` : `${name}: ${value}`;
  const from = now ? "You stated this" : read ? "The judge read this" : "This is not known";
  return button(
    value === null ? `${name}?` : known,
    () =>
      session.applyGesture({ kind: "now", factor: name, value: next === read ? "" : (next ?? "") }),
    {
      key: name,
      "data-fact": name,
      "data-from": now ? "you" : read ? "judge" : "nobody",
      title: `${from}. Click for ${name} = ${next}.`,
    },
  );
}

/** Renders the facts that decide the consequences, and any others that the judge saw.
 * @param {Session} session */
export function drawFacts(session) {
  const isSeen = (/** @type {Factor} */ { read, values }) =>
    values.some(({ name, usual }) => name === read && usual);
  const shown = (session.state.view.factors ?? []).filter(
    (each) => !each.scale && !each.to && (each.part === "condition" || isSeen(each)),
  );
  if (!shown.length) return null;
  return h(
    "div",
    { class: "causal-row causal-facts", role: "group", "aria-label": "In the photograph" },
    h("span", { class: "causal-muted" }, "In the photo"),
    shown.map((factor) => factChip(session, factor)),
  );
}
