// A piece of our own page on a node. It loads its code when first needed, and can fill the window.
/** @import { Host, HostNode } from "../types.ts" */
import { activeWorkflow, app } from "./comfy.mjs";

const MARGIN = 6;
const [LOOK_EVERY_MS, UNDO_TAKES_MS] = [100, 2000];

/** @type {WeakMap<object, Map<string, Host>>} */
const memories = new WeakMap();

export class Panel {
  /** What is drawn in. It moves to the page's top while it fills the window. */
  root = document.createElement("div");
  #frame = document.createElement("div");
  #leastHeight = 0;
  /** @type {{tab: object, graph: string} | undefined} */
  #home;
  /** Whether it takes no more than its least height, and leaves the rest to the node's figure. */
  isTight = false;

  /** @param {HostNode} node @param {number} leastHeight */
  constructor(node, leastHeight) {
    this.node = node;
    this.#frame.className = "causal-frame widget-expands";
    this.#frame.append(this.root);
    this.root.className = "causal-panel";
    this.root.tabIndex = -1;
    this.root.dataset.node = node.comfyClass;
    this.root.dataset.captureWheel = "true";
    this.#keepEventsFromHost();
    this.leastHeight = leastHeight;
    const getMinHeight = () => this.#leastHeight + 2 * MARGIN;
    const getMaxHeight = () => (this.isTight ? getMinHeight() : undefined);
    const options = { serialize: false, margin: MARGIN, getMinHeight, getMaxHeight };
    node.addDOMWidget("report", "causal_panel", this.#frame, options).serialize = false;
  }

  /** @param {number} height */
  set leastHeight(height) {
    if (height === this.#leastHeight) return;
    this.#leastHeight = height;
    this.#frame.style.minHeight = `${height}px`;
    this.node.setDirtyCanvas(true);
  }

  /** Its node, or the one that an undo has put in that one's place. */
  get liveNode() {
    const root = app.rootGraph ?? app.graph;
    const { tab, graph } = this.#home ?? {};
    const found = (root.subgraphs.get(graph) ?? root).getNodeById(this.node.id);
    return /** @type {HostNode | null} */ (tab === activeWorkflow() ? found : null);
  }

  /** Undo builds every node anew. What is kept here goes on to this node's successor.
   * @template T @param {string} name @param {() => T} make @returns {T} */
  remembered(name, make) {
    const kept = memories.get(activeWorkflow()) ?? new Map();
    const key = [this.node.graph?.id, this.node.id, this.node.comfyClass, name].join();
    memories.set(activeWorkflow(), kept);
    if (!kept.has(key)) kept.set(key, make());
    return kept.get(key);
  }

  get #window() {
    return this.remembered("window", () => ({ isFilled: false, undoneAt: 0 }));
  }

  get fillsWindow() {
    return this.root.parentElement === document.body;
  }

  set fillsWindow(isFilled) {
    this.#window.isFilled = isFilled;
    if (isFilled === this.fillsWindow) return;
    (isFilled ? document.body : this.#frame).append(this.root);
    this.root.focus({ preventScroll: true });
  }

  /** No event tells of every change to a widget, a wire or the open tab, so the panel looks.
   * @param {() => Promise<(panel: Panel) => () => void>} load Gives what starts the panel, which
   * gives what brings it up to date. */
  follow(load) {
    /** @type {(() => void) | undefined} */
    let refresh;
    let isLoading = false;
    const look = () => {
      if (this.node.graph?.getNodeById(this.node.id)?.widgets?.some(this.#isOurs)) {
        this.#home = { tab: activeWorkflow(), graph: this.node.graph.id };
        this.#takePredecessorsPlace();
        if (refresh) refresh();
        else if (!isLoading) start();
      } else if (this.fillsWindow) {
        this.#frame.append(this.root);
      }
    };
    const start = async () => {
      isLoading = true;
      const begin = await load();
      this.fillsWindow = this.#window.isFilled;
      const wasUndoneHere = Date.now() - this.#window.undoneAt < UNDO_TAKES_MS;
      if (wasUndoneHere) await this.#focusOnceShown();
      refresh = begin(this);
      refresh();
    };
    this.look = look;
    watched.add(new WeakRef(this));
    setTimeout(look);
  }

  look = () => {};

  /** After an undo or a change of tab, early Nodes 2.0 goes on showing the panel of the node that
   * last had this id. */
  #takePredecessorsPlace() {
    if (this.#frame.isConnected || this.node.graph?.id !== app.canvas.graph?.id) return;
    const selector = `.lg-node[data-node-id="${CSS.escape(String(this.node.id))}"] .causal-frame`;
    document.querySelector(selector)?.replaceWith(this.#frame);
  }

  async #focusOnceShown() {
    const since = Date.now();
    while (!this.root.checkVisibility() && Date.now() - since < UNDO_TAKES_MS) {
      await new Promise(requestAnimationFrame);
    }
    this.root.focus({ preventScroll: true });
  }

  #isOurs = (/** @type {Host} */ widget) => widget.element === this.#frame;

  /** Or the host would drag the node, delete it, or paste nodes over it. */
  #keepEventsFromHost() {
    for (const type of ["pointerdown", "dblclick", "paste", "copy", "wheel", "contextmenu"]) {
      this.root.addEventListener(type, (event) => event.stopPropagation(), { passive: true });
    }
    /** @type {{box: EventTarget | null, from: string} | null} What is being typed in. */
    let typing = null;
    this.root.addEventListener("beforeinput", (event) => {
      const box = /** @type {HTMLInputElement} */ (event.target);
      if (typing?.box === box) return;
      // A browser would also undo in whichever box was last typed in, wherever the focus is.
      if (event.inputType.startsWith("history")) event.preventDefault();
      else typing = { box, from: box.value };
    });
    this.root.addEventListener("change", () => (typing = null), { capture: true });
    this.root.addEventListener("keydown", (event) => {
      const target = /** @type {HTMLInputElement} */ (event.target);
      if (event.ctrlKey || event.metaKey) {
        // The host leaves Ctrl+Z to any input that has the focus, which can undo only typing.
        if (["range", "checkbox"].includes(target.type)) this.root.focus({ preventScroll: true });
        const isTyping = typing?.box === target && typing.from !== target.value;
        if (isTyping || !/^[zy]$/i.test(event.key)) return;
        this.#window.undoneAt = Date.now();
        if (!target.matches("input, textarea")) return;
        event.preventDefault();
        activeWorkflow().changeTracker[/y/i.test(event.key) || event.shiftKey ? "redo" : "undo"]();
        return;
      }
      event.stopPropagation();
      if (event.key === "Escape" && !event.defaultPrevented) this.fillsWindow = false;
    });
  }
}

/** @type {Set<WeakRef<Panel>>} */
const watched = new Set();

setInterval(() => {
  for (const ref of watched) {
    const panel = ref.deref();
    if (panel) panel.look();
    else watched.delete(ref);
  }
}, LOOK_EVERY_MS);
