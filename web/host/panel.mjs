// Embeds our own interface in a node, as a DOM widget.
/** @import { Host, HostNode } from "../types.ts" */
import { activeWorkflow, app } from "./comfy.mjs";

const MARGIN_PX = 6;
const POLL_INTERVAL_MS = 100;
const UNDO_TIMEOUT_MS = 2000;

/** The panels' persistent state, by workflow.
 * @type {WeakMap<object, Map<string, Host>>} */
const stateByWorkflow = new WeakMap();

/** A node's DOM widget. It loads its code when first needed, and can fill the window. */
export class Panel {
  /** The element to render into. It moves to the document's body while it fills the window. */
  root = document.createElement("div");
  #frame = document.createElement("div");
  #minHeight = 0;
  /** @type {{tab: object, graph: string} | undefined} */
  #home;
  /** Whether it stays at its minimum height, and leaves the rest to the node's figure. */
  isCompact = false;

  /** @param {HostNode} node @param {number} minHeight */
  constructor(node, minHeight) {
    this.node = node;
    this.#frame.className = "causal-frame widget-expands";
    this.#frame.append(this.root);
    this.root.className = "causal-panel";
    this.root.tabIndex = -1;
    this.root.dataset.node = node.comfyClass;
    this.root.dataset.captureWheel = "true";
    this.#keepEventsFromHost();
    this.minHeight = minHeight;
    const getMinHeight = () => this.#minHeight + 2 * MARGIN_PX;
    const getMaxHeight = () => (this.isCompact ? getMinHeight() : undefined);
    const options = { serialize: false, margin: MARGIN_PX, getMinHeight, getMaxHeight };
    node.addDOMWidget("report", "causal_panel", this.#frame, options).serialize = false;
  }

  /** @param {number} height */
  set minHeight(height) {
    if (height === this.#minHeight) return;
    this.#minHeight = height;
    this.#frame.style.minHeight = `${height}px`;
    this.node.setDirtyCanvas(true);
  }

  /** Its node, or the copy that an undo has replaced it with. Null if another tab is open. */
  get liveNode() {
    const root = app.rootGraph ?? app.graph;
    const { tab, graph } = this.#home ?? {};
    const found = (root.subgraphs.get(graph) ?? root).getNodeById(this.node.id);
    return /** @type {HostNode | null} */ (tab === activeWorkflow() ? found : null);
  }

  /** Returns named state that survives undo, which rebuilds every node. `make` creates it.
   * @template T @param {string} name @param {() => T} make @returns {T} */
  persistentState(name, make) {
    const kept = stateByWorkflow.get(activeWorkflow()) ?? new Map();
    const key = [this.node.graph?.id, this.node.id, this.node.comfyClass, name].join();
    stateByWorkflow.set(activeWorkflow(), kept);
    if (!kept.has(key)) kept.set(key, make());
    return kept.get(key);
  }

  get #window() {
    return this.persistentState("window", () => ({ isFilled: false, undoneAt: 0 }));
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

  /** Starts the panel once its node is in the graph, and then refreshes it on a timer. It polls
   * because ComfyUI has no event for many changes to widgets, wires and tabs.
   * @param {() => Promise<(panel: Panel) => () => void>} load Imports the panel's `start`. */
  startWhenAdded(load) {
    /** @type {(() => void) | undefined} */
    let refresh;
    let isLoading = false;
    const poll = () => {
      if (this.node.graph?.getNodeById(this.node.id)?.widgets?.some(this.#isOurs)) {
        this.#home = { tab: activeWorkflow(), graph: this.node.graph.id };
        this.#replaceStalePanel();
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
      const wasUndoneHere = Date.now() - this.#window.undoneAt < UNDO_TIMEOUT_MS;
      if (wasUndoneHere) await this.#focusOnceShown();
      refresh = begin(this);
      refresh();
    };
    this.poll = poll;
    watched.add(new WeakRef(this));
    setTimeout(poll);
  }

  poll = () => {};

  /** Replaces a stale panel. After an undo or a change of tab, early Nodes 2.0 keeps showing the
   * panel of the previous node with this id. */
  #replaceStalePanel() {
    if (this.#frame.isConnected || this.node.graph?.id !== app.canvas.graph?.id) return;
    const selector = `.lg-node[data-node-id="${CSS.escape(String(this.node.id))}"] .causal-frame`;
    document.querySelector(selector)?.replaceWith(this.#frame);
  }

  async #focusOnceShown() {
    const since = Date.now();
    while (!this.root.checkVisibility() && Date.now() - since < UNDO_TIMEOUT_MS) {
      await new Promise(requestAnimationFrame);
    }
    this.root.focus({ preventScroll: true });
  }

  #isOurs = (/** @type {Host} */ widget) => widget.element === this.#frame;

  /** Stops the panel's events, on which ComfyUI would drag the node, delete it or paste nodes. */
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
    if (panel) panel.poll();
    else watched.delete(ref);
  }
}, POLL_INTERVAL_MS);
