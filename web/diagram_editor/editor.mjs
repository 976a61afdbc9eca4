// The diagram editor on Causal Plan and Causal Graph: its toolbar, its tabs and its redrawing.
/** @import { Host } from "../types.ts" */
/** @import { Panel } from "../host/panel.mjs" */

import { button, changeWatcher, fullWindowButton } from "../controls.mjs";
import { loadStyle, widgetOf } from "../host/comfy.mjs";
import { updateHiddenWidgets } from "../host/hidden_widgets.mjs";
import { lastOutput } from "../host/runs.mjs";
import { drawReport } from "../results/report.mjs";
import { h, render } from "../vendor/preact.mjs";
import { drawDiagram } from "./diagram.mjs";
import { drawInspector } from "./inspector.mjs";
import { drawChatTab, drawScenesTab, openLibrary } from "./library_tabs.mjs";
import { drawLegend, drawPlan, drawProblems } from "./plan_summary.mjs";
import { drawFacts, drawSentence } from "./sentence_and_facts.mjs";
import { Session } from "./session.mjs";
import { Stage } from "./stage.mjs";
import { drawSuggestionsTab } from "./suggestions_tab.mjs";
import { drawGraphText, drawOtherTexts, labelledTextArea } from "./text_tab.mjs";
import { drawWhereTab } from "./where_tab.mjs";

loadStyle("diagram_editor/editor.css");

let editorCount = 0;

/** @param {Stage} stage */
function toolbar(stage) {
  const { session, state } = stage;
  /** @param {string} text @param {typeof state.tab} tab */
  const tabButton = (text, tab) => {
    const open = () =>
      tab === "scenes" || tab === "chat" ? openLibrary(session, tab) : session.set({ tab });
    return button(text, open, { "aria-pressed": state.tab === tab });
  };
  return h(
    "div",
    { class: "causal-row causal-toolbar" },
    session.binding.widget("omit") && tabButton("Suggestions", "suggestions"),
    tabButton("Diagram", "diagram"),
    session.binding.widget("places") && tabButton("Where", "where"),
    tabButton("Text", "text"),
    tabButton("Scenes", "scenes"),
    tabButton("Ask AI", "chat"),
    h("span", { class: "causal-grow" }),
    fullWindowButton(session.panel, session.draw),
  );
}

/** @param {Stage} stage @param {string} id */
function body(stage, id) {
  const { session, state } = stage;
  const urgent = drawProblems(stage, ["error", "note"]);
  if (state.tab === "suggestions") return drawSuggestionsTab(stage);
  if (state.tab === "where") return drawWhereTab(session);
  if (state.library && (state.tab === "scenes" || state.tab === "chat")) {
    const page = (state.tab === "scenes" ? drawScenesTab : drawChatTab)(session, state.library);
    return h(
      "div",
      { key: state.tab, class: "causal-side-pane causal-grow" },
      page,
      state.notice && urgent,
    );
  }
  const isText = state.tab === "text";
  const onPaste = (/** @type {ClipboardEvent} */ event) => {
    const text = event.clipboardData?.getData("text/plain");
    if (!text || event.target instanceof HTMLInputElement) return;
    session.applyGesture({ kind: "paste", text });
  };
  return h(
    "div",
    { key: state.tab, class: "causal-body" },
    isText
      ? drawGraphText(session)
      : h(
          "div",
          { class: "causal-drawing", onPaste },
          drawDiagram(stage, id),
          button("+ Factor", () => stage.add(), {
            class: "causal-add",
            title: "Add a factor (N, or double-click the diagram)",
          }),
          state.view.plan && drawLegend(session),
        ),
    h(
      "div",
      { class: "causal-side-pane" },
      !isText && drawFacts(session),
      urgent,
      drawProblems(stage, ["warning"]),
      isText ? drawOtherTexts(session) : [drawInspector(stage), labelledTextArea(session, "scene")],
      drawPlan(stage),
      drawReport(session.panel.node, { title: "The last run's report" }),
    ),
  );
}

/** Makes Causal Graph's `preset` menu apply a scene, as the Scenes tab does.
 * @param {Session} session */
function followPresets(session) {
  const menu = widgetOf(session.panel.node, "preset");
  if (!menu) return;
  const unchosen = /** @type {Host} */ (session.panel.node.constructor).nodeData.input.required
    .preset[1].default;
  menu.callback = (name) => {
    menu.value = unchosen;
    if (name !== unchosen) session.applyGesture({ kind: "scene", name });
  };
}

/** Starts the editor in a panel, and returns the function that refreshes it.
 * @param {Panel} panel */
export function start(panel) {
  const id = `causal-head-${editorCount++}`;
  const draw = () => {
    redraw(true); // What is drawn now may be changed back before the next poll.
    const focused = /** @type {HTMLElement} */ (document.activeElement);
    const wasOurs = panel.root.contains(focused);
    render([drawSentence(session), toolbar(stage), body(stage, id)], panel.root);
    // A moved or removed element loses the focus, and the next key would go to the host.
    if (!wasOurs || panel.root.contains(document.activeElement)) return;
    (focused.isConnected ? focused : (stage.element ?? panel.root)).focus({ preventScroll: true });
  };
  const session = new Session(panel, draw);
  const stage = new Stage(session);
  followPresets(session);
  const redraw = changeWatcher(
    () => [
      ...Object.values(lastOutput(panel.node)),
      panel.fillsWindow,
      session.binding.photo,
      session.binding.mark,
      session.binding.text("box") + session.binding.text("places"),
      session.binding.seen,
    ],
    draw,
  );
  redraw();
  if (document.activeElement === panel.root) stage.focus(session.state.selected);
  return () => {
    updateHiddenWidgets(panel.node);
    redraw();
    session.refresh();
  };
}
