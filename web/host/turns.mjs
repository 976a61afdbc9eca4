// Keeps what the artist does in order, though the server takes its time over each gesture.
// A diagram's gestures take turns. Run, undo and a change of tab wait for all that came before.
/** @import { Host } from "../types.ts" */
import { activeWorkflow, app } from "./comfy.mjs";

/** @type {Map<string, Promise<unknown>>} Each diagram's last gesture, while it is on its way. */
const lasts = new Map();
/** @type {Promise<unknown>} */
let undoing = Promise.resolve();
let isUndoing = false;

const allBefore = () => Promise.all([undoing, ...lasts.values()]);

/** @template T @param {string} diagram @param {() => Promise<T>} work */
export function inTurn(diagram, work) {
  holdUndo(Object.getPrototypeOf(activeWorkflow().changeTracker));
  const done = Promise.all([undoing, lasts.get(diagram)]).then(work);
  /** @type {Promise<unknown>} */
  const over = done
    .catch(() => {})
    .then(() => lasts.get(diagram) === over && lasts.delete(diagram));
  lasts.set(diagram, over);
  return done;
}

const held = new WeakSet();

/** @param {Host} tracker */
function holdUndo(tracker) {
  if (held.has(tracker)) return;
  held.add(tracker);
  for (const name of ["undo", "redo"]) {
    const original = tracker[name];
    tracker[name] = function () {
      const done = allBefore().then(async () => {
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
    lasts.size && !isUndoing
      ? allBefore().then(() => original.apply(app, given))
      : original.apply(app, given);
}

addEventListener("beforeunload", (event) => lasts.size && event.preventDefault());
