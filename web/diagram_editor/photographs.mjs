// Identifies a node's photograph, and stores the artist's corrections for each photograph. A
// photograph's `mark` is a digest of its pixels, which the server computes.
/** @import { Correction, HostNode } from "../types.ts" */
import { changesSince, describeChanges } from "../host/changes.mjs";
import { api, fetchRoute, isNodeAt, widgetOf } from "../host/comfy.mjs";
import { lastOutput } from "../host/runs.mjs";
import { Takes } from "../results/takes.mjs";
import { inputOrigin, origins, PHOTO_INPUTS } from "./wires.mjs";

const RETRY_MS = 2000;

/** @type {Map<string, string>} By file. It is empty for one that the server cannot read. */
const marks = new Map();
/** @type {Map<string, Promise<void>>} The files whose marks are up to date, or being fetched. */
const asked = new Map();
// The file may have been replaced under its name.
addEventListener("focus", () => asked.clear());
api.addEventListener("execution_start", () => asked.clear());

/** Requests a file's digest from the server: once, or again if `force` is set.
 * @param {string} file @param {boolean} [force] */
export function fetchMark(file, force = false) {
  if (force || !asked.has(file)) {
    const answered = fetchRoute(`/causal_edit/photograph?${new URLSearchParams({ file })}`);
    const done = answered.then(({ mark }) => void marks.set(file, mark));
    done.catch(() => setTimeout(() => asked.delete(file), RETRY_MS));
    asked.set(file, done);
  }
  return asked.get(file);
}

/** Returns a file's digest, or undefined until the server has answered.
 * @param {string} file */
export function markOfFile(file) {
  fetchMark(file);
  return marks.get(file);
}

/** Returns the file that a node's photograph comes from, if exactly one Load Image feeds it.
 * @param {HostNode} node @returns {string | undefined} */
export function sourceFile(node) {
  const behind = new Set([inputOrigin(node, PHOTO_INPUTS) ?? []].flat());
  for (const each of behind) for (const origin of origins(each)) behind.add(origin);
  const loaders = [...behind].filter(({ type }) => type === "LoadImage");
  const files = new Set(loaders.map((each) => widgetOf(each, "image")?.value));
  return files.size === 1 ? [...files][0] : undefined;
}

/** Returns the digest of the node's first picture in the last run, unless the nodes that make that
 * picture have changed since.
 * @param {HostNode} node */
export function markInLastRun(node) {
  const { outcome } = lastOutput(node);
  const stored = widgetOf(node, "history") && Takes.of(node).run; // All that a reload leaves.
  const [run, mark] = outcome?.seen ? [outcome.run, outcome.seen.mark] : [stored, stored?.mark];
  const path = Object.keys(run?.prompt ?? {}).find((each) => isNodeAt(node, each));
  if (!run || !path) return undefined;
  const wire = PHOTO_INPUTS.map((name) => run.prompt[path].inputs[name]).find(Array.isArray);
  const isSame =
    wire &&
    !changesSince(run, path).rewired.includes(node.title) &&
    !describeChanges(changesSince(run, String(wire[0])));
  return isSame ? mark : undefined;
}

/** Parses the JSON of the `corrections` widget.
 * @param {string | undefined} text @returns {Record<string, Correction>} By mark. */
export function readCorrections(text) {
  try {
    return { ...JSON.parse(text || "{}") };
  } catch {
    return {}; // A run says that it is damaged.
  }
}

/** Returns the `corrections` JSON with one photograph's texts updated. Empty ones are removed.
 * @param {string | undefined} text @param {string} mark @param {Correction} updates */
export function withCorrection(text, mark, updates) {
  const all = readCorrections(text);
  const said = Object.entries({ ...all[mark], ...updates }).filter(([, each]) => each);
  if (said.length) all[mark] = Object.fromEntries(said);
  else delete all[mark];
  return Object.keys(all).length ? JSON.stringify(all) : "";
}
