// A diagram editor's state, and its requests to the server, which parses texts and applies
// gestures.
/** @import { EditorState, TextName, Factor, Gesture, Texts, View } from "../types.ts" */
/** @import { Panel } from "../host/panel.mjs" */
import { asUndoStep, fetchRoute, NO_ANSWER } from "../host/comfy.mjs";
import { queueGesture } from "../host/gesture_queue.mjs";
import { Binding } from "./binding.mjs";
import { fetchMark, markOfFile } from "./photographs.mjs";

/** The gestures that bring a whole graph. */
const WHOLE_GRAPH_GESTURES = ["say", "scene", "paste", "clear"];
/** The gestures that must update the facts of every plan that uses the graph. */
const EVERY_PLAN_GESTURES = [...WHOLE_GRAPH_GESTURES, "rename", "delete", "hide", "replace_value"];
const RENAME_GESTURES = ["rename", "replace_value"];
const RETRY_MS = 2000;
const MAX_UNCOLLAPSED_FACTORS = 10;

/** Leaves out a large graph's conditions, and the factors that cannot follow in this picture.
 * @param {Factor[]} factors */
export function collapseFactors(factors) {
  if (factors.length <= MAX_UNCOLLAPSED_FACTORS) return factors;
  const kept = factors.filter(({ part }) => !part);
  const isKept = (/** @type {string} */ name) => kept.some((each) => each.name === name);
  return kept.map((each) => ({
    ...each,
    causes: each.causes.filter(isKept),
    partners: each.partners.filter(isKept),
  }));
}

/** Shows the last run's rate on a consequence, for chances that come from a file or a survey.
 * @param {Factor} factor @param {Record<string, string>} rates */
function withRate(factor, rates) {
  if (factor.role !== "follows" || factor.part) return factor;
  const summary = Object.hasOwn(rates, factor.name) ? rates[factor.name] : "run for its rate";
  return { ...factor, summary, why: "Where the table has this factor, it replaces these chances." };
}

/** Sends a document and any gesture to the server, which returns the changed texts and a view.
 * @param {object} document @param {object} [gesture]
 * @returns {Promise<{document: Texts, view: View, note: string, download?: string}>} */
export const fetchView = (document, gesture) =>
  fetchRoute("/causal_edit/board", { document, gesture });

/** @returns {EditorState} */
const newState = () => ({
  view: { factors: [], plan: null, problems: [] },
  factors: [],
  showsAll: false,
  tab: "diagram",
  photo: null,
  dragged: null,
  subject: "",
  placing: "",
  selected: null,
  selectedLink: null,
  drawing: null,
  naming: null,
  camera: null,
  notice: null,
  library: null,
  firstNames: new Map(),
  waiting: new Set(),
});

/** Keeps one editor's view in step with its widgets, and applies gestures to them. */
export class Session {
  /** The texts that the current view was made from, as JSON. */
  #viewed = "";
  #isAsking = false;
  /** The photograph that was last shown.
   * @type {{planNode?: object, file?: string, mark?: string}} */
  #photo = {};

  /** @param {Panel} panel @param {() => void} draw */
  constructor(panel, draw) {
    this.panel = panel;
    this.draw = draw;
    this.state = panel.persistentState("board", newState);
  }

  /** The widgets of the diagram that is shown. */
  get binding() {
    return Binding.allOf(this.panel.liveNode ?? this.panel.node)[0];
  }

  /** Updates the state, and redraws.
   * @param {Partial<EditorState>} updates */
  set(updates) {
    Object.assign(this.state, updates);
    this.draw();
  }

  /** Fetches a new view if any text has changed. Only one request is in flight at a time. */
  async refresh() {
    this.#keepBoxesWithLastPhoto();
    const document = this.binding.read();
    const texts = this.#texts();
    if (texts === this.#viewed || this.#isAsking) return;
    this.#isAsking = true;
    try {
      const { view } = await fetchView(document);
      if (texts === this.#texts()) this.#show(view);
    } catch (error) {
      const text = /** @type {Error} */ (error).message;
      if (text === NO_ANSWER) setTimeout(() => (this.#viewed = ""), RETRY_MS);
      this.#show({ factors: null, plan: null, problems: [{ kind: "error", text }] });
      this.#viewed = texts;
    }
    this.#isAsking = false;
    this.refresh();
  }

  /** When the photograph changes, assigns the node's general boxes to the previous photograph. */
  #keepBoxesWithLastPhoto() {
    const [was, { graphNode, planNode, file, mark, name }] = [this.#photo, this.binding];
    this.#photo = { planNode, file, mark };
    if (was.planNode !== planNode) return; // Another workflow is being opened in its place.
    if (!(was.mark ? was.mark !== mark : was.file && was.file !== file)) return;
    queueGesture(name, async () => {
      if (was.file && !was.mark) await fetchMark(was.file);
      const left = was.mark || (was.file && markOfFile(was.file));
      if (left) new Binding(graphNode, planNode, left).moveBoxesToCorrections();
    });
  }

  /** Applies a gesture as one undo step, or shows why it failed. Returns whether it was applied.
   * @param {Gesture} gesture */
  async applyGesture(gesture) {
    const { waiting } = this.state;
    /** @type {object[]} */
    const since = [];
    waiting.add(since);
    const mark = gesture.kind === "now" ? this.binding.mark : undefined;
    try {
      await queueGesture(this.binding.name, () => this.#apply(gesture, since, mark));
      return true;
    } catch (error) {
      const text = /** @type {Error} */ (error).message;
      this.set({ notice: { kind: "error", text, factor: gesture.factor } });
      return false;
    } finally {
      waiting.delete(since);
    }
  }

  /** @param {Gesture} gesture @param {object[]} since Renames that the artist had not yet seen.
   * @param {string} [mark] Of the photograph that it is about. @returns {Promise<void>} */
  async #apply(gesture, since, mark) {
    await this.binding.refreshMark(mark);
    const node = this.panel.liveNode;
    if (!node) throw new Error("That was not done, since its workflow was closed.");
    const all = Binding.allOf(node);
    const bindings = EVERY_PLAN_GESTURES.includes(gesture.kind) ? [...all] : [all[0]];
    if (RENAME_GESTURES.includes(gesture.kind))
      bindings.push(...all.flatMap((each) => each.otherPhotographs));
    const isWhole = WHOLE_GRAPH_GESTURES.includes(gesture.kind);
    const before = this.#texts();
    const sent = bindings.map((each) => ({
      ...each.read(),
      ...(isWhole && { table: "", wired: [] }),
    }));
    const answers = await Promise.all(
      sent.map((document) => fetchView(document, { ...gesture, since })),
    );
    const download = answers.find((answer) => answer.download)?.download;
    if (download) this.set({ notice: { kind: "note", text: download, isDownload: true } });
    if (download || before !== this.#texts() || node !== this.panel.liveNode) {
      return this.#apply(gesture, since, mark); // A model is downloading, or a text changed.
    }
    for (const [box, text] of /** @type {[TextName, string][]} */ (
      Object.entries(answers[0].document)
    )) {
      if (text && bindings[0].isWired(box) && (box === "graph" || !isWhole)) {
        throw new Error(`The ${box} box is filled by a wire. Change it where the wire starts.`);
      }
    }
    const notes = [answers[0].note];
    asUndoStep(() => {
      const dropped = isWhole && bindings[0].clearFactorNodesAndTable();
      if (gesture.kind === "paste") notes.push("The pasted graph has replaced the old one.");
      if (dropped) notes.push(`It does without ${dropped}.`);
      if (dropped || gesture.kind === "paste") notes.push("Ctrl+Z undoes it.");
      for (const [at, binding] of bindings.entries()) binding.write(answers[at].document);
    });
    if (RENAME_GESTURES.includes(gesture.kind)) {
      for (const later of this.state.waiting) {
        if (later !== since) later.push({ ...gesture, since: [...since] });
      }
    }
    if (gesture.kind === "rename") this.#followRename(answers[0].view);
    const tab =
      answers[0].view.drafted_by && bindings[0].widget("omit") ? "suggestions" : "diagram";
    if (isWhole) Object.assign(this.state, { tab, camera: null, selected: null });
    const text = notes.filter(Boolean).join(" ");
    this.#show(answers[0].view, text ? { kind: "note", text } : null);
  }

  /** Keeps a renamed factor selected, and its inspector in place.
   * @param {View} view */
  #followRename(view) {
    const [was, now] = [this.state.view, view].map(
      (each) => each.factors?.map((f) => f.name) ?? [],
    );
    const [old, name] = [was.find((n) => !now.includes(n)), now.find((n) => !was.includes(n))];
    if (old === undefined || name === undefined) return;
    this.state.firstNames.set(name, this.state.firstNames.get(old) ?? old);
    if (this.state.selected === old) this.state.selected = name;
  }

  #texts() {
    const { binding } = this;
    return JSON.stringify([binding.read(), binding.runOnlyInputs, binding.rates]);
  }

  /** @param {View} view @param {EditorState["notice"]} [notice] */
  #show(view, notice = null) {
    this.#viewed = this.#texts();
    const { runOnlyInputs, rates } = this.binding;
    if (rates && view.factors)
      view = { ...view, factors: view.factors.map((f) => withRate(f, rates)) };
    if (runOnlyInputs.length && view.factors) {
      // What looks like a mistake may be none once the run has the rest.
      const text = `Only a run can read ${runOnlyInputs.join(" and ")}, so the plan may differ.`;
      const problems = view.problems.map((each) => ({
        ...each,
        kind: /** @type {const} */ ("warning"),
      }));
      view = { ...view, problems: [{ kind: "note", text }, ...problems] };
    }
    const isFirst = this.state.view.factors?.length === 0 && this.state.tab === "diagram";
    if (isFirst && view.drafted_by && this.binding.widget("omit")) this.state.tab = "suggestions";
    this.state.view = view;
    this.unfold(this.state.showsAll, notice);
  }

  /** Shows all the factors, or only those that matter to this edit.
   * @param {boolean} showsAll @param {EditorState["notice"]} [notice] */
  unfold(showsAll, notice = null) {
    const all = this.state.view.factors;
    const factors = all ? (showsAll ? all : collapseFactors(all)) : this.state.factors;
    this.set({ showsAll, factors, notice });
  }
}
