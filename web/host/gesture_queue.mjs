// Applies a diagram's gestures in order, though each needs a request to the server. Run, undo and a
// change of tab wait for all pending gestures.
/** @import { Host } from "../types.ts" */
import { activeWorkflow, app } from "./comfy.mjs";

/** @type {Map<string, Promise<unknown>>} Each diagram's last gesture, until it has been applied. */
const pending = new Map();
/** @type {Promise<unknown>} */
let undoing = Promise.resolve();
let isUndoing = false;

const allPending = () => Promise.all([undoing, ...pending.values()]);

/** Runs `work` after this diagram's earlier gestures, and after any undo in progress.
 * @template T @param {string} diagram @param {() => Promise<T>} work */
export function queueGesture(diagram, work) {
  delayUndo(Object.getPrototypeOf(activeWorkflow().changeTracker));
  const done = Promise.all([undoing, pending.get(diagram)]).then(work);
  /** @type {Promise<unknown>} */
  const settled = done
    .catch(() => {})
    .then(() => pending.get(diagram) === settled && pending.delete(diagram));
  pending.set(diagram, settled);
  return done;
}

const patched = new WeakSet();

/** Patches ComfyUI's undo and redo to wait for pending gestures.
 * @param {Host} tracker */
function delayUndo(tracker) {
  if (patched.has(tracker)) return;
  patched.add(tracker);
  for (const name of ["undo", "redo"]) {
    const original = tracker[name];
    tracker[name] = function () {
      const done = allPending().then(async () => {
        isUndoing = true;
        await original.call(this).finally(() => (isUndoing = false));
      });
      undoing = done.catch(() => {});
      return done;
    };
  }
}

for (const name of ["graphToPrompt", "loadGraphData"]) {
  const original = app[name];
  app[name] = (/** @type {unknown[]} */ ...given) =>
    pending.size && !isUndoing
      ? allPending().then(() => original.apply(app, given))
      : original.apply(app, given);
}

addEventListener("beforeunload", (event) => pending.size && event.preventDefault());
