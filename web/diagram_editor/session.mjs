// One diagram editor's dealings with the server, which reads the texts and applies each gesture.
/** @import { BoardState, Box, Factor, Gesture, Host, Texts, View } from "../types.ts" */
/** @import { Panel } from "../host/panel.mjs" */
import { api, app, asOneStep } from "../host/comfy.mjs";
import { Binding } from "./binding.mjs";

/** Gestures that bring a whole graph. */
const WHOLE = ["say", "scene", "paste", "clear"];
/** Gestures after which the facts of every plan on the graph must still read. */
const FOR_EVERY_PLAN = [...WHOLE, "rename", "delete", "hide", "replace_value"];
const NO_ANSWER = "ComfyUI did not answer. Is it still running?";
const RETRY_MS = 2000;
const MOST_UNFOLDED = 10;

/** What a large graph shows: the change, and what may follow from it in this picture.
 * @param {Factor[]} factors */
export function folded(factors) {
  if (factors.length <= MOST_UNFOLDED) return factors;
  const kept = factors.filter(({ part }) => !part);
  const isKept = (/** @type {string} */ name) => kept.some((each) => each.name === name);
  return kept.map((each) => ({
    ...each,
    causes: each.causes.filter(isKept),
    partners: each.partners.filter(isKept),
  }));
}

/** Gestures take turns, each on the text that the last one left. */
let turn = Promise.resolve(true);

// Run waits for them too, so it never takes a text that is about to change.
const graphToPrompt = app.graphToPrompt;
app.graphToPrompt = (/** @type {unknown[]} */ ...given) =>
  turn.then(() => graphToPrompt.apply(app, given));

/** @param {string} route @param {object} [options] */
export async function ask(route, options) {
  /** @type {Host} */
  let answer;
  try {
    answer = await (await api.fetchApi(route, options)).json();
  } catch {
    throw new Error(NO_ANSWER);
  }
  if (answer.error) throw new Error(answer.error);
  return answer;
}

/** @param {object} document @param {Gesture} [gesture] @returns {Promise<{document: Texts, view: View}>} */
const askBoard = (document, gesture) =>
  ask("/causal_edit/board", {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ document, gesture }),
  });

/** @returns {BoardState} */
const newState = () => ({
  view: { factors: [], plan: null, problems: [] },
  factors: [],
  showsAll: false,
  tab: "diagram",
  photo: null,
  dragged: null,
  subject: "",
  selected: null,
  selectedLink: null,
  drawing: null,
  naming: null,
  camera: null,
  notice: null,
  library: null,
});

export class Session {
  /** The texts that the view is of. */
  #viewed = "";
  #isAsking = false;

  /** @param {Panel} panel @param {() => void} draw */
  constructor(panel, draw) {
    this.panel = panel;
    this.draw = draw;
    this.state = panel.remembered("board", newState);
  }

  get binding() {
    return Binding.allOf(this.panel.node)[0];
  }

  /** @param {Partial<BoardState>} news */
  set(news) {
    Object.assign(this.state, news);
    this.draw();
  }

  /** Gets a new view if a text has changed. While one is on its way, typing asks for no more. */
  async refresh() {
    const document = this.binding.read();
    const texts = this.#texts();
    if (texts === this.#viewed || this.#isAsking) return;
    this.#isAsking = true;
    try {
      const { view } = await askBoard(document);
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

  /** Applies a gesture as one undo step, or says why not. Gives whether it was applied.
   * @param {Gesture} gesture */
  act(gesture) {
    turn = turn
      .then(() => this.#apply(gesture))
      .catch((/** @type {Error} */ error) => {
        this.set({ notice: { kind: "error", text: error.message, factor: gesture.factor } });
        return false;
      });
    return turn;
  }

  /** @param {Gesture} gesture @returns {Promise<boolean>} */
  async #apply(gesture) {
    const all = Binding.allOf(this.panel.node);
    const bindings = FOR_EVERY_PLAN.includes(gesture.kind) ? all : [all[0]];
    const isWhole = WHOLE.includes(gesture.kind);
    const before = this.#texts();
    const sent = bindings.map((each) => ({
      ...each.read(),
      ...(isWhole && { table: "", wired: [] }),
    }));
    const answers = await Promise.all(sent.map((document) => askBoard(document, gesture)));
    if (before !== this.#texts()) return this.#apply(gesture); // The artist typed meanwhile.
    for (const [box, text] of /** @type {[Box, string][]} */ (
      Object.entries(answers[0].document)
    )) {
      if (text && bindings[0].isWired(box) && (box === "graph" || !isWhole)) {
        throw new Error(`The ${box} box is filled by a wire. Change it where the wire starts.`);
      }
    }
    asOneStep(() => {
      if (isWhole) bindings[0].dropOtherSources();
      for (const [at, binding] of bindings.entries()) binding.write(answers[at].document);
    });
    if (gesture.kind === "rename" && this.state.selected === gesture.factor) {
      const old = this.state.factors.map(({ name }) => name);
      this.state.selected =
        answers[0].view.factors?.find(({ name }) => !old.includes(name))?.name ?? gesture.factor;
    }
    if (isWhole) Object.assign(this.state, { tab: "diagram", camera: null, selected: null });
    this.#show(answers[0].view);
    return true;
  }

  #texts() {
    const { binding } = this;
    return JSON.stringify([binding.read(), binding.unknown]);
  }

  /** @param {View} view */
  #show(view) {
    this.#viewed = this.#texts();
    const { unknown } = this.binding;
    if (unknown.length && view.factors) {
      // What looks like a mistake may be none once the run has the rest.
      const text = `Only a run can read ${unknown.join(" and ")}, so the plan may differ.`;
      const problems = view.problems.map((each) => ({
        ...each,
        kind: /** @type {const} */ ("warning"),
      }));
      view = { ...view, problems: [{ kind: "note", text }, ...problems] };
    }
    this.state.view = view;
    this.unfold(this.state.showsAll);
  }

  /** @param {boolean} showsAll */
  unfold(showsAll) {
    const all = this.state.view.factors;
    const factors = all ? (showsAll ? all : folded(all)) : this.state.factors;
    this.set({ showsAll, factors, notice: null });
  }
}
