// Remembers what each node of each tab last showed. The host forgets it on undo, and hands a
// run's messages to whichever tab is open.
/** @import { Freshness, Host, HostNode, Outcome, Prompt, Run } from "../types.ts" */
import { activeWorkflow, api, app, dropPreview, nodeAt } from "./comfy.mjs";

const REPORT = "causal_report";

/** @type {WeakMap<object, Map<string, Outcome>>} */
const outcomes = new WeakMap();
/** @type {WeakMap<object, Run>} */
const latest = new WeakMap();
/** @type {Map<string, Run>} */
const queued = new Map();
/** @type {Run | undefined} A quick run starts before the answer that gives its id. */
let beingSent;
/** @type {{id: string, run: Run} | undefined} */
let current;

/** @param {HostNode} node @returns {{outcome?: Outcome, freshness: Freshness}} */
export function shownOn(node) {
  const workflow = activeWorkflow();
  const last = latest.get(workflow);
  for (const [path, outcome] of outcomes.get(workflow) ?? []) {
    const [found, kind] = [nodeAt(path), outcome.run.prompt[path]?.class_type];
    if (found?.id !== node.id || found.graph?.id !== node.graph?.id) continue;
    if (kind && kind !== node.comfyClass) continue; // Another workflow was opened in this tab.
    if (outcome.run === last && !outcome.forecast && !outcome.failure)
      return { outcome, freshness: "fresh" };
    return { outcome, freshness: last?.isOver ? "stale" : "waiting" };
  }
  return { outcome: undefined, freshness: "fresh" };
}

/** @param {Run} run @param {string} path @param {Partial<Outcome>} news */
function record(run, path, news) {
  const ofWorkflow = outcomes.get(run.workflow) ?? new Map();
  outcomes.set(run.workflow, ofWorkflow);
  ofWorkflow.set(path, { report: [], results: [], run, ...ofWorkflow.get(path), ...news });
}

/** A node that expands gives what it showed in the end as `causal_finished`.
 * @param {Run} run @param {string} path @param {Host} sent */
function recordOutput(run, path, sent) {
  const output = sent?.causal_finished?.[0] ?? sent;
  if (!output?.[REPORT]) return;
  const [results, table] = [output.causal_results ?? [], output.causal_table?.[0]];
  record(run, path, {
    report: output[REPORT],
    results,
    table,
    seen: output.causal_seen?.[0],
    run,
    forecast: undefined,
    failure: undefined,
  });
  if (run.workflow === activeWorkflow()) dropPreview(path);
}

/** Cached nodes send nothing, but the history has what they showed.
 * @param {string} id @param {Run} run */
async function finish(id, run) {
  try {
    const history = await (await api.fetchApi(`/history/${id}`)).json();
    for (const [path, output] of Object.entries(history[id]?.outputs ?? {})) {
      if (path in run.prompt) recordOutput(run, path, output);
    }
  } finally {
    run.isOver = true;
  }
}

/** The host runs what it can and calls that a success, even if a file is missing.
 * @param {Prompt} prompt @param {Record<string, Host>} refused */
function warnOfRefused(prompt, refused) {
  const reasons = Object.entries(refused).flatMap(([path, { errors }]) =>
    errors.map((/** @type {Host} */ { type, message, details, extra_info: about }) => {
      const isMissing = type === "value_not_in_list";
      const reason = isMissing ? `${about.received_value} was not found` : `${message}: ${details}`;
      return `${nodeAt(path)?.title ?? prompt[path].class_type}: ${reason}`;
    }),
  );
  if (!reasons.length) return;
  const detail = [...new Set(reasons), "Put that right on the node, and run again."].join("\n");
  app.extensionManager.toast.add({ severity: "error", summary: "Part of it did not run", detail });
}

/** @param {(kind: string) => boolean} isOurs */
export function followRuns(isOurs) {
  const queuePrompt = api.queuePrompt;
  api.queuePrompt = async (/** @type {Host[]} */ ...sent) => {
    /** @type {Run} */
    const run = { workflow: activeWorkflow(), prompt: sent[1].output, isOver: false };
    if (!Object.values(run.prompt).some((node) => isOurs(node.class_type))) {
      return queuePrompt.apply(api, sent);
    }
    beingSent = run;
    try {
      const answer = await queuePrompt.apply(api, sent);
      if (beingSent === run) queued.set(answer.prompt_id, run);
      warnOfRefused(run.prompt, answer.node_errors ?? {});
      return answer;
    } catch (refusal) {
      latest.set(run.workflow, { ...run, isOver: true });
      throw refusal;
    } finally {
      beingSent = undefined;
    }
  };

  /** @type {Record<string, (detail: Host) => void>} */
  const listeners = {
    execution_start({ prompt_id: id }) {
      const run = queued.get(id) ?? beingSent;
      if (!queued.delete(id)) beingSent = undefined;
      current = run && { id, run };
      if (run) latest.set(run.workflow, run);
    },
    executed: ({ node, display_node: shownAs, output }) =>
      current && recordOutput(current.run, shownAs ?? node, output),
    [REPORT]: (said) => current && record(current.run, said.node, { forecast: said[REPORT] }),
    execution_error: ({ node_id: path, exception_message: failure }) =>
      current && record(current.run, path, { failure }),
    executing(node) {
      if (node !== null || !current) return;
      finish(current.id, current.run);
      current = undefined;
    },
  };
  for (const [type, listener] of Object.entries(listeners)) {
    api.addEventListener(type, (/** @type {CustomEvent} */ event) => listener(event.detail));
  }
}
