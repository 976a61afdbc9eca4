// The results viewer on the edit nodes: the current take, its thumbnails, controls and messages.
/** @import { ViewerState } from "../types.ts" */
/** @import { Panel } from "../host/panel.mjs" */

import { button, changeWatcher, fullWindowButton } from "../controls.mjs";
import { describeChanges } from "../host/changes.mjs";
import { app, isWired, widgetOf } from "../host/comfy.mjs";
import { SHOW_SETTINGS_PROPERTY, updateHiddenWidgets } from "../host/hidden_widgets.mjs";
import { paidNodes } from "../host/paid.mjs";
import { lastOutput } from "../host/runs.mjs";
import { h, render } from "../vendor/preact.mjs";
import { drawActions } from "./actions.mjs";
import { Brush } from "./brush.mjs";
import { CompareView, drawCompareView } from "./compare_view.mjs";
import { loadedFile } from "./continue_editing.mjs";
import { lookWidget } from "./look.mjs";
import { changesOf, removeFailedRequests, restoreSettings } from "./remake.mjs";
import { drawBlocks } from "./report.mjs";
import { Takes } from "./takes.mjs";
import { drawHistory, drawVariations } from "./thumbnails.mjs";

/** @returns {ViewerState} */
const newState = () => ({
  split: 25,
  zoomState: null,
  overlay: "",
  pinned: null,
  brush: "",
  brushSize: 40,
  format: "png",
  isSaving: false,
  onlyStarred: false,
  deletion: null,
  notice: "",
  followed: undefined,
});

/** Starts the viewer in a panel, and returns the function that refreshes it.
 * @param {Panel} panel */
export function start(panel) {
  const { node } = panel;
  const takes = Takes.of(node);
  const state = panel.persistentState(`viewer of ${takes.key}`, newState);
  const set = (/** @type {Partial<ViewerState>} */ updates) => {
    Object.assign(state, "notice" in updates && { noticeOf: undefined }, updates);
    draw();
  };
  const compareView = new CompareView(state, set);
  const brush = new Brush(takes, compareView);

  /** Says the most that Run can cost, if the editor is paid for. */
  function cost() {
    const [paid, limit] = [paidNodes(node), widgetOf(node, "max_calls")?.value];
    const calls = isWired(node, "max_calls")
      ? "max_calls paid calls"
      : `${limit} paid call${limit === 1 ? "" : "s"}`;
    const names = paid.map(({ title }) => title).join(" and ");
    return names && `Run makes at most ${calls} to ${names}.`;
  }

  function settingsButton() {
    const isShown = Boolean(node.properties[SHOW_SETTINGS_PROPERTY]);
    const toggle = () => {
      node.properties[SHOW_SETTINGS_PROPERTY] = !isShown;
      updateHiddenWidgets(node);
      draw();
    };
    return button("Settings", toggle, {
      "aria-pressed": isShown,
      title:
        "Show guidance, steps and the negative prompt, which are automatic unless you set them",
    });
  }

  function top() {
    const { outcome, forecast } = lastOutput(node);
    const isUnstored = outcome?.run && !outcome.stored;
    const blocks = forecast ?? (isUnstored ? outcome.report : takes.run?.report);
    return h(
      "div",
      { class: "causal-top" },
      h(
        "div",
        { class: "causal-row" },
        button("History", () => takes.list(takes.scope ? "" : "node"), {
          "aria-pressed": Boolean(takes.scope),
          title: "Every take that this node has made",
        }),
        !panel.fillsWindow && widgetOf(node, "steps") && settingsButton(),
        fullWindowButton(panel, draw),
      ),
      h("div", { class: "causal-report" }, blocks && drawBlocks(blocks)),
    );
  }

  /** @param {string} kind @param {string} text @param {unknown} [action] */
  const line = (kind, text, action) =>
    h(
      "div",
      { class: `causal-row causal-line causal-${kind}`, role: "status" },
      h("p", { class: "causal-grow", title: text }, text),
      /** @type {never} */ (action),
    );

  function notices() {
    const [{ run, problem }, { failure }] = [takes, lastOutput(node)];
    const changes = changesOf(node, takes);
    const stale = describeChanges(changes);
    const back =
      run?.workflow &&
      button("Use its settings", () => restoreSettings(node, run), {
        title: changes.rewired.length
          ? "Open its workflow in a new tab, since the wires differ"
          : "Put back the settings that made it. Ctrl+Z undoes that.",
      });
    const dismiss = (/** @type {() => void} */ drop) =>
      button("×", drop, { "aria-label": "Dismiss" });
    const damage = run?.damage || takes.listing?.damage;
    const seed = changes.values.length && run && !takes.asked.size;
    return [
      cost() && line("note", cost()),
      failure && !takes.failure.includes(failure.trim()) && line("error", failure),
      takes.failure &&
        line(
          "error",
          takes.failure,
          dismiss(() => (takes.failure = "")),
        ),
      problem && !takes.failure.includes(problem) && line("error", problem),
      damage && line("warning", damage),
      state.notice &&
        line(
          "note",
          state.notice,
          dismiss(() => set({ notice: "" })),
        ),
      stale
        ? line("warning", `Out of date. Changed since: ${stale}.`, back)
        : Boolean(seed && takes.scope) && line("note", "The seed has moved on.", back),
    ];
  }

  function draw() {
    const { take, run } = takes;
    const invitation = run === undefined ? "" : "Press Run. Your edit appears here.";
    const body = h(
      "div",
      { class: "causal-results", "data-run": run?.id, "data-take": take?.id },
      takes.scope ? drawHistory(takes, state, set) : drawVariations(takes, draw),
      take
        ? drawCompareView(compareView, take, brush)
        : h("p", { class: "causal-waiting causal-muted" }, invitation),
    );
    const parts = [top(), notices(), drawActions(node, takes, brush), body];
    render(h("div", { class: "causal-viewer" }, ...parts), panel.root);
  }

  const redraw = changeWatcher(
    () => [
      ...Object.values(lastOutput(node)),
      ...Object.values(takes),
      String([...takes.asked]),
      describeChanges(changesOf(node, takes)),
      changesOf(node, takes).values.length,
      panel.fillsWindow,
      cost(),
      lookWidget(node)?.value,
      state.zoomState && app.canvas.ds.scale,
    ],
    draw,
  );
  const dropNotice = changeWatcher(
    () => [takes.take?.id],
    () => set({ notice: "" }),
  );
  return () => {
    const { outcome } = lastOutput(node);
    // A run that the host had cached is not stored again, so the server sends no event for it.
    if (outcome?.stored && outcome.run !== state.followed) takes.show(outcome.stored);
    state.followed = outcome?.run;
    removeFailedRequests(node, takes);
    updateHiddenWidgets(node);
    dropNotice();
    if (state.noticeOf && state.noticeOf !== loadedFile(node)) set({ notice: "" });
    redraw();
  };
}
