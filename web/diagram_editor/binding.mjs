// Reads and writes the widgets that store a diagram's texts.
/** @import { TextName, HostNode, Texts, WiredFactor } from "../types.ts" */
import { app, chooseFile, isWired, PLANNER_ADDRESS, setValue, widgetOf } from "../host/comfy.mjs";
import { lastOutput } from "../host/runs.mjs";
import {
  fetchMark,
  markInLastRun,
  markOfFile,
  readCorrections,
  sourceFile,
  withCorrection,
} from "./photographs.mjs";
import { inputOrigin, origins, PHOTO_INPUTS } from "./wires.mjs";

/** The nodes that make a plan from a graph. */
export const PLAN_NODE_TYPES = ["CausalPlan", "BackdoorSet"];
const SURVEY = "CausalSurvey";
const NO_FILE = "none";
/** @type {TextName[]} */
const PLAN_TEXTS = [
  "facts",
  "change",
  "scene",
  "pattern",
  "descendants",
  "say",
  "box",
  "hold",
  "omit",
  "places",
];
/** The texts that are stored for each photograph separately, with the separator of their entries.
 * @type {Partial<Record<TextName, string>>} */
const PER_PHOTO_SEPARATORS = { own: "", box: "\n", places: "; " };

/** Returns the plan nodes that a graph feeds, directly or through a survey.
 * @param {HostNode} node @returns {HostNode[]} */
const plannersAfter = (node) =>
  nodesAfter(node).flatMap((next) =>
    next.type === SURVEY ? plannersAfter(next) : PLAN_NODE_TYPES.includes(next.type) ? next : [],
  );

/** Returns the nodes that the first output feeds, through any reroutes.
 * @param {HostNode} node @returns {HostNode[]} Those that its first output goes to. */
const nodesAfter = (node) =>
  (node.getOutputNodes(0) ?? []).flatMap((next) =>
    next.type === "Reroute" ? nodesAfter(next) : next,
  );

/** Returns the Factor nodes that feed a graph, with causes before their effects.
 * @param {HostNode} graphNode */
function wiredFactors(graphNode) {
  /** @type {WiredFactor[]} */
  const factors = [];
  /** @type {Map<HostNode, number[]>} */
  const places = new Map();
  /** @param {HostNode} node @returns {number[]} */
  function visit(node) {
    if (!["CausalFactor", "CausalFactorGroup"].includes(node.type)) return [];
    if (places.has(node)) return places.get(node) ?? [];
    places.set(node, []);
    const causes = origins(node).flatMap(visit);
    const [name, values, rules, hidden] = ["name", "values", "rules", "hidden"].map(
      (key) => widgetOf(node, key)?.value,
    );
    const isGroup = node.type === "CausalFactorGroup";
    places.set(
      node,
      isGroup ? causes : [factors.push({ name, values, rules, hidden, causes }) - 1],
    );
    return places.get(node) ?? [];
  }
  origins(graphNode).forEach(visit);
  return factors;
}

/** One diagram's widgets. They may be on two nodes: a graph node and a plan node. */
export class Binding {
  /** @param {HostNode} graphNode @param {HostNode} [planNode]
   * @param {string} [fixedMark] The digest of a photograph other than the current one. */
  constructor(graphNode, planNode, fixedMark) {
    this.fixedMark = fixedMark;
    this.graphNode = graphNode;
    this.planNode = planNode;
  }

  /** Returns a binding for each plan that uses the node's graph. The editor shows the first.
   * @param {HostNode} node */
  static allOf(node) {
    if (node.type === "CausalGraph") {
      const planners = plannersAfter(node);
      return planners.length
        ? planners.map((each) => new Binding(node, each))
        : [new Binding(node)];
    }
    const before = origins(node)
      .flatMap((each) => (each.type === SURVEY ? origins(each) : each))
      .find(({ type }) => type === "CausalGraph");
    const isOwn = !before || widgetOf(node, "graph")?.value.trim(); // A run refuses to have both.
    return [new Binding(isOwn ? node : before, node)];
  }

  /** Returns the node and the widget name that store a text.
   * @param {TextName} box @returns {[HostNode | undefined, string]} */
  #locate(box) {
    if (box === "own") return [this.planNode, "corrections"];
    if (PLAN_TEXTS.includes(box)) return [this.planNode, box];
    return [
      this.graphNode,
      box === "graph" && this.graphNode.type === "CausalGraph" ? "text" : box,
    ];
  }

  /** Returns the widget that stores a text, if these nodes have one.
   * @param {TextName} box */
  widget(box) {
    const [node, name] = this.#locate(box);
    return node && widgetOf(node, name);
  }

  /** Returns whether a text comes over a wire, and so is known only during a run.
   * @param {TextName} box */
  isWired(box) {
    const [node, name] = this.#locate(box);
    if (box === "graph" && node && isWired(node, "wired_graph")) return true;
    return Boolean(node && isWired(node, name));
  }

  /** The nodes that may take the photograph: the plan node, and the edit nodes that it feeds. */
  get #photoConsumers() {
    if (!this.planNode) return [];
    const after = nodesAfter(this.planNode);
    const all = (/** @type {string} */ kind) => after.filter(({ type }) => type === kind);
    const others = [...all("CausalHandOutEdits"), ...all("CausalCheckEdits")];
    return [...all("CausalEdit"), this.planNode, ...others];
  }

  /** The file that the photograph comes from, through any nodes in between. */
  get file() {
    return this.#photoConsumers.map(sourceFile).find(Boolean);
  }

  /** The current photograph's digest: "" if there is none, and undefined until the server answers.
   * @returns {string | undefined} */
  get mark() {
    if (this.fixedMark || this.isWired("own")) return this.fixedMark ?? "";
    const file = this.file;
    const mark = file ? markOfFile(file) : "";
    return mark === "" ? (this.#photoConsumers.map(markInLastRun).find(Boolean) ?? "") : mark;
  }

  /** Fetches the file's digest again, and throws if it is no longer the expected one.
   * @param {string} [expected] The digest of the photograph that a gesture was made on. */
  async refreshMark(expected) {
    const file = this.file;
    if (file) await fetchMark(file, true);
    if (expected && expected !== this.mark)
      throw new Error("That was not done, since the photograph changed meanwhile.");
  }

  /** A binding of the same plan for each other photograph that has corrections. */
  get otherPhotographs() {
    const marks = Object.keys(readCorrections(this.widget("own")?.value));
    const others = marks.filter((each) => each !== this.mark);
    return others.map((each) => new Binding(this.graphNode, this.planNode, each));
  }

  /** The photograph's file, if it is wired straight from Load Image.
   * @returns {string | undefined} */
  get photo() {
    const loaders = this.#photoConsumers.map((node) => inputOrigin(node, PHOTO_INPUTS));
    const loader = loaders.find((node) => node?.type === "LoadImage");
    return loader ? widgetOf(loader, "image")?.value : undefined;
  }

  /** The facts and boxes that the last run found, unless it ran on another photograph. */
  get seen() {
    const { mark } = this;
    const outcomes = this.#photoConsumers.map(lastOutput).flatMap(({ outcome, stale }) => {
      const isOfThisPhoto = !outcome?.seen?.mark || outcome.seen.mark === mark;
      return outcome?.seen && isOfThisPhoto ? [{ seen: outcome.seen, stale }] : [];
    });
    return (outcomes.find(({ stale }) => !stale) ?? outcomes[0])?.seen;
  }

  /** The last run's rates, or none if it is out of date. Null unless the chances come from a table
   * or survey that only a run can read.
   * @returns {Record<string, string> | null} */
  get rates() {
    if (!this.planNode || !(this.tableFile || this.isWired("table") || this.#hasSurvey))
      return null;
    const { outcome, stale } = lastOutput(this.planNode);
    return (!stale && outcome?.seen?.rates) || {};
  }

  get #hasSurvey() {
    return Boolean(this.planNode && origins(this.planNode).some(({ type }) => type === SURVEY));
  }

  /** Whether a run would ask a language model, by a wire or by ComfyUI's settings. */
  get hasPlanner() {
    const node = this.planNode;
    if (!node || !this.widget("say")) return false;
    const hasServer = Boolean(app.extensionManager.setting.get(PLANNER_ADDRESS)?.trim());
    return hasServer || isWired(node, "planner") || isWired(node, "reply");
  }

  /** A key that is unique to this diagram. */
  get name() {
    return `${this.graphNode.graph?.id} ${this.graphNode.id}`;
  }

  /** The name of the chosen table file, or null. */
  get tableFile() {
    const name = widgetOf(this.graphNode, "table_file")?.value;
    return name && name !== NO_FILE ? String(name) : null;
  }

  /** Descriptions of the inputs that only a run can read. */
  get runOnlyInputs() {
    /** @type {TextName[]} */
    const boxes = ["graph", "table", ...PLAN_TEXTS];
    return [
      ...boxes.filter((box) => this.isWired(box)).map((box) => `the wired ${box}`),
      ...(this.hasPlanner && !this.text("say") && isWired(this.graphNode, "reply")
        ? ["the wired reply"]
        : []),
      ...(this.tableFile ? [`the table ${this.tableFile}`] : []),
      ...(this.#hasSurvey ? ["the survey's chances"] : []),
      ...(this.planNode && isWired(this.planNode, "read") ? ["the facts from Read Picture"] : []),
    ];
  }

  /** Returns a text. For boxes and places, that is the widget's entries and then this photograph's.
   * @param {TextName} box */
  text(box) {
    const general = box === "own" ? "" : String(this.widget(box)?.value ?? "");
    if (!(box in PER_PHOTO_SEPARATORS)) return general;
    const own = readCorrections(this.widget("own")?.value)[this.mark ?? ""]?.[box];
    return [general, own].filter(Boolean).join(PER_PHOTO_SEPARATORS[box]);
  }

  /** Returns the document to send to the server. Wired texts are left out. */
  read() {
    /** @type {Texts} */
    const texts = {};
    for (const box of /** @type {TextName[]} */ (["graph", "table", "own", ...PLAN_TEXTS])) {
      if (this.widget(box) && !this.isWired(box)) texts[box] = this.text(box);
    }
    const wired = wiredFactors(this.graphNode);
    return { ...texts, photo: this.mark ?? "", read: this.seen?.read ?? "", wired };
  }

  /** Stores texts in their widgets, or in the current photograph's corrections.
   * @param {Texts} texts */
  write(texts) {
    const { mark } = this;
    for (const [box, text] of /** @type {[TextName, string][]} */ (Object.entries(texts))) {
      if (!this.widget(box) || text === this.text(box)) continue;
      if (mark && box in PER_PHOTO_SEPARATORS) this.#storeCorrection(mark, box, text);
      else if (box !== "own") setValue(this.widget(box), text);
    }
  }

  /** Moves the boxes and places in the node's own widgets into this photograph's corrections. */
  moveBoxesToCorrections() {
    for (const box of /** @type {TextName[]} */ (["box", "places"])) {
      const isThere = this.widget(box)?.value && !this.isWired(box);
      if (this.mark && isThere) this.#storeCorrection(this.mark, box, this.text(box));
    }
  }

  /** @param {string} mark @param {TextName} box @param {string} text */
  #storeCorrection(mark, box, text) {
    const all = this.widget("own");
    setValue(all, withCorrection(all?.value, mark, { [box]: text }));
    if (box !== "own") setValue(this.widget(box), "");
  }

  /** Selects a table file, and clears any pasted table.
   * @param {string} name */
  useTableFile(name) {
    chooseFile(widgetOf(this.graphNode, "table_file"), name);
    this.write({ table: "" });
  }

  /** Stores a table as text, and deselects any table file.
   * @param {string} table */
  useTable(table) {
    this.useTableFile(NO_FILE);
    this.write({ table });
  }

  /** Disconnects Factor nodes and clears tables, which would clash with a new graph. Returns a
   * description of what was removed. */
  clearFactorNodesAndTable() {
    const { graphNode } = this;
    const { wired, table } = this.read();
    const dropped = [wired.length && "the Factor nodes", (table || this.tableFile) && "the table"];
    graphNode.inputs.forEach(({ name, link }, slot) => {
      if (name.startsWith("factor_") && link != null) graphNode.disconnectInput(slot);
    });
    this.useTable("");
    return dropped.filter(Boolean).join(" and ");
  }
}
