// The Text tab, which edits the stored texts directly.
/** @import { TextName, Problem } from "../types.ts" */
/** @import { Session } from "./session.mjs" */

import { button } from "../controls.mjs";
import { asUndoStep, endUndoStep, fetchRoute } from "../host/comfy.mjs";
import { SHOW_TEXTS_PROPERTY, updateHiddenWidgets } from "../host/hidden_widgets.mjs";
import { h } from "../vendor/preact.mjs";

const SCROLL_MARGIN_PX = 40;
/** @type {Partial<Record<TextName, [string, string]>>} Each text's label, and an example. */
const TEXT_LABELS = {
  graph: ["Graph", "weather: sunny, rainy\nrainy brings: puddles, an umbrella (70%)"],
  facts: ["Any photo", "weather = sunny"],
  own: ["This photo", "what only this photograph shows"],
  change: ["Change", "weather = rainy"],
  scene: ["Scene", "what else the picture shows, and its style"],
  pattern: ["Instruction", ""],
  box: ["Box", "x0,y0,x1,y1 in pixels"],
  places: ["Places", "umbrella = x0,y0,x1,y1"],
  table: ["Table", "Rows from a spreadsheet, in place of chances"],
};

/** @param {Session} session @param {TextName} box @param {object} [more] */
function textArea(session, box, more) {
  const { binding } = session;
  const [label, example] = TEXT_LABELS[box] ?? [];
  const isWired = binding.isWired(box);
  return h("textarea", {
    value: isWired ? "" : binding.text(box),
    placeholder: isWired ? "This comes over a wire." : example,
    disabled: isWired || (binding.mark === undefined && (box === "box" || box === "places")),
    spellcheck: false,
    "aria-label": label,
    "aria-invalid": session.state.view.problems.some(
      (each) => each.box === box && each.kind === "error",
    ),
    onInput(/** @type {Event} */ { target }) {
      binding.write({ [box]: /** @type {HTMLTextAreaElement} */ (target).value });
      session.draw();
      session.refresh();
    },
    onChange: endUndoStep,
    ...more,
  });
}

/** Renders a text's label and textarea, if the node has that text.
 * @param {Session} session @param {TextName} box */
export function labelledTextArea(session, box) {
  const { binding } = session;
  if (!binding.widget(box) || (box === "own" && !binding.mark)) return null;
  const rows = Math.min(binding.text(box).split("\n").length, 4);
  return h(
    "label",
    { key: box, class: "causal-labelled" },
    h("span", null, TEXT_LABELS[box]?.[0]),
    textArea(session, box, { rows }),
  );
}

/** Treats pasted text with a code fence as a chat model's reply, which replaces the graph.
 * @param {Session} session @param {ClipboardEvent} event */
function pasteIfReply(session, event) {
  const text = event.clipboardData?.getData("text/plain") ?? "";
  if (!/^\s*(```|~~~)/m.test(text)) return;
  event.preventDefault();
  session.applyGesture({ kind: "paste", text });
}

/** Renders the graph's text, with line numbers that mark its problems.
 * @param {Session} session */
export function drawGraphText(session) {
  const lines = String(session.binding.widget("graph")?.value).split("\n");
  const kindAt = (/** @type {number} */ line) =>
    session.state.view.problems.find((each) => each.line === line)?.kind;
  const onPaste = (/** @type {ClipboardEvent} */ event) => pasteIfReply(session, event);
  // Unseen copies of the lines lie behind the box, so that each number keeps level with its line.
  const copies = lines.map((line, at) =>
    h("div", { "data-line": at + 1, "data-problem": kindAt(at + 1) }, line || " "),
  );
  return h(
    "div",
    { class: "causal-code" },
    h(
      "div",
      null,
      h("div", { class: "causal-lines", "aria-hidden": true }, copies),
      textArea(session, "graph", { onPaste }),
    ),
  );
}

/** Opens the Text tab with the caret at a problem.
 * @param {Session} session @param {Problem} problem */
export function goToProblem(session, { box, line, column }) {
  session.set({ tab: "text" });
  const { root } = session.panel;
  const area = /** @type {HTMLTextAreaElement | null} */ (
    root.querySelector(`textarea[aria-label="${TEXT_LABELS[box ?? "graph"]?.[0]}"]`)
  );
  area?.focus({ preventScroll: Boolean(line) });
  if (!area || !line) return;
  const lines = area.value.split("\n");
  const before = [
    ...lines.slice(0, line - 1),
    [...(lines[line - 1] ?? "")].slice(0, (column ?? 1) - 1).join(""),
  ];
  area.selectionStart = area.selectionEnd = before.join("\n").length;
  const number = /** @type {HTMLElement | null} */ (root.querySelector(`[data-line="${line}"]`));
  root.querySelector(".causal-code")?.scrollTo(0, (number?.offsetTop ?? 0) - SCROLL_MARGIN_PX);
}

/** @param {Session} session @param {File} file */
async function uploadTable(session, file) {
  const body = new FormData();
  body.append("image", file); // The host's one route for uploads takes any file under this name.
  try {
    const { name } = await fetchRoute("/upload/image", body);
    asUndoStep(() => session.binding.useTableFile(name));
  } catch (error) {
    session.set({
      notice: {
        kind: "error",
        text: `${file.name} was not uploaded. ${/** @type {Error} */ (error).message}`,
      },
    });
  }
}

/** Renders the texts other than the graph, and the buttons for tables and sockets.
 * @param {Session} session */
export function drawOtherTexts(session) {
  const { node } = session.panel;
  const chooseFile = () => {
    const chooser = Object.assign(document.createElement("input"), {
      type: "file",
      accept: ".csv,.tsv,.txt",
    });
    chooser.onchange = () => chooser.files?.[0] && uploadTable(session, chooser.files[0]);
    chooser.click();
  };
  const toggleBoxes = () => {
    asUndoStep(() =>
      Object.assign(node.properties, {
        [SHOW_TEXTS_PROPERTY]: !node.properties[SHOW_TEXTS_PROPERTY],
      }),
    );
    updateHiddenWidgets(node);
    session.draw();
  };
  return [
    .../** @type {TextName[]} */ (["own", "facts", "change", "scene", "pattern", "table"]).map(
      (box) => labelledTextArea(session, box),
    ),
    h(
      "div",
      { class: "causal-row" },
      session.binding.widget("table") &&
        button("Upload a table…", chooseFile, { title: "A CSV file of observations" }),
      button("Sockets", toggleBoxes, {
        "aria-pressed": Boolean(node.properties[SHOW_TEXTS_PROPERTY]),
        title: "Show the node's own boxes, so that text can be wired into them",
      }),
    ),
  ];
}
