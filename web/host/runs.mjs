// Tracks runs, and each node's last output in each tab. ComfyUI forgets outputs on undo, and
// delivers a run's messages to whichever tab is open.
/** @import { Host, HostNode, Outcome, SubmittedPrompt, Run, NodeStatus } from "../types.ts" */
import { changesSince, describeChanges } from "./changes.mjs";
import {
  activeWorkflow,
  api,
  app,
  isNodeAt,
  NO_ANSWER,
  nodeAt,
  removePreview,
  showError,
} from "./comfy.mjs";
import { keepPlanned } from "./planned.mjs";

const REPORT = "causal_report";
const STOPPED = "The run was stopped.";
const POLL_INTERVAL_MS = 300;

/** @type {WeakMap<object, Map<string, Outcome>>} */
const outcomes = new WeakMap();
/** @type {Map<string, Run>} */
const queued = new Map();
/** @type {Run | undefined} A quick run starts before the answer that gives its id. */
let beingSent;
/** @type {{id: string, run: Run} | undefined} */
let current;
let started = 0;
let dismissError = () => {};
/** @type {{ran: SubmittedPrompt, targets: string[], onEnd: (failure: string) => void}[]} */
const substitutes = [];

/** Returns a node's last output, with what has changed since, and any failure or forecast.
 * @param {HostNode} node @returns {NodeStatus} */
export function lastOutput(node) {
  for (const [path, outcome] of outcomes.get(activeWorkflow()) ?? []) {
    if (!isNodeAt(node, path) || outcome.kind !== node.comfyClass) continue;
    const since = (/** @type {SubmittedPrompt} */ run) => describeChanges(changesSince(run, path));
    const { run, failed, forecast } = outcome;
    const failure = failed && !since(failed.run) ? failed.text : "";
    return { outcome, stale: run ? since(run) : "", failure, forecast };
  }
  return { outcome: undefined, stale: "", failure: "", forecast: undefined };
}

/** Queues a stored run in place of the open workflow, for the target nodes only. It goes through
 * ComfyUI's own queueing, which adds what API nodes need. Resolves to an error message, or "".
 * @param {SubmittedPrompt} ran @param {string[]} targets @returns {Promise<string>} */
export const queueStoredRun = (ran, targets) =>
  new Promise((onEnd) => {
    substitutes.push({ ran, targets, onEnd });
    app.queuePrompt(0, 1, targets);
  });

/** @param {Run} run @param {string} path @param {Partial<Outcome>} updates */
function record(run, path, updates) {
  const ofTab = outcomes.get(run.tab) ?? new Map();
  outcomes.set(run.tab, ofTab);
  const kind = run.prompt[path]?.class_type;
  const before = ofTab.get(path)?.kind === kind ? ofTab.get(path) : undefined;
  if (before?.order > run.order) return; // A later run has already reported.
  ofTab.set(path, { report: [], ...before, kind, order: run.order, ...updates });
}

/** Stores a node's output. A node that expands sends its final one as `causal_finished`.
 * @param {Run} run @param {string} path @param {Host} sent */
function recordOutput(run, path, sent) {
  const output = sent?.causal_finished?.[0] ?? sent;
  if (!output?.[REPORT]) return;
  record(run, path, {
    report: output[REPORT],
    stored: output.causal_stored?.[0],
    table: output.causal_table?.[0],
    seen: output.causal_seen?.[0],
    run,
    forecast: undefined,
    failed: undefined,
  });
  if (run.tab !== activeWorkflow()) return;
  removePreview(path);
  if (output.causal_planned) keepPlanned(run, path, output.causal_planned[0]);
}

/** Ends the current run. Cached nodes send no messages, so outputs are read from
 * ComfyUI's history. */
async function finish() {
  if (!current) return;
  const { id, run } = current;
  current = undefined;
  for (const [path, { forecast }] of outcomes.get(run.tab) ?? []) {
    if (forecast) record(run, path, { forecast: undefined });
  }
  let failure = NO_ANSWER;
  try {
    const history = await (await api.fetchApi(`/history/${id}`)).json();
    const [end, said] = history[id]?.status.messages.at(-1) ?? [];
    failure = end === "execution_success" ? "" : (said?.exception_message ?? STOPPED).trim();
    for (const [path, output] of Object.entries(history[id]?.outputs ?? {})) {
      if (path in run.prompt) recordOutput(run, path, output);
    }
  } finally {
    run.onEnd?.(failure);
  }
}

/** Ends the runs that were removed from the queue or lost in a restart, as they send
 * nothing more. */
async function endLostRuns() {
  const asked = [...queued.keys(), current?.id].filter((id) => id !== undefined);
  if (!asked.length) return;
  const waiting = await (await api.fetchApi("/queue")).text();
  for (const id of asked.filter((each) => !waiting.includes(each))) {
    queued.get(id)?.onEnd?.(STOPPED);
    if (current?.id === id) finish();
  }
}

/** Shows an error for the nodes that failed validation, until one of them is changed. ComfyUI runs
 * the rest and reports success, even if a file is missing.
 * @param {Run} run @param {Record<string, Host>} refused */
function warnOfRefused(run, refused) {
  const reasons = Object.entries(refused).flatMap(([path, { errors }]) =>
    errors.map((/** @type {Host} */ { type, message, details, extra_info: about }) => {
      const isMissing = type === "value_not_in_list";
      const reason = isMissing ? `${about.received_value} was not found` : `${message}: ${details}`;
      return `${nodeAt(path)?.title ?? run.prompt[path].class_type}: ${reason}`;
    }),
  );
  if (!reasons.length) return;
  const detail = [...new Set(reasons), "Put that right on the node, and run again."].join("\n");
  const drop = showError("Part of it did not run", detail);
  const isChanged = (/** @type {string} */ path) => describeChanges(changesSince(run, path));
  const watching = setInterval(() => {
    if (run.tab !== activeWorkflow() || Object.keys(refused).some(isChanged)) dismissError();
  }, POLL_INTERVAL_MS);
  dismissError = () => {
    clearInterval(watching);
    drop();
    dismissError = () => {};
  };
}

/** Hooks ComfyUI's queue and events, to track each run that has one of our nodes.
 * @param {(kind: string) => boolean} isOurs */
export function trackRuns(isOurs) {
  const queuePrompt = api.queuePrompt;
  api.queuePrompt = async (/** @type {Host[]} */ ...[place, live, options, ...more]) => {
    const targets = String(options?.partialExecutionTargets);
    const at = substitutes.findIndex((each) => String(each.targets) === targets);
    const [instead] = at < 0 ? [] : substitutes.splice(at, 1);
    const sent = instead ? { output: instead.ran.prompt, workflow: instead.ran.workflow } : live;
    const send = () => queuePrompt.call(api, place, sent, options, ...more);
    const { output: prompt, workflow } = sent;
    /** @type {Run} */
    const run = { tab: activeWorkflow(), prompt, workflow, order: 0, onEnd: instead?.onEnd };
    if (!Object.values(run.prompt).some((node) => isOurs(node.class_type))) return send();
    dismissError();
    beingSent = run;
    try {
      const answer = await send();
      if (beingSent === run) queued.set(answer.prompt_id, run);
      warnOfRefused(run, answer.node_errors ?? {});
      return answer;
    } catch (refusal) {
      run.onEnd?.(refusal instanceof TypeError ? NO_ANSWER : "ComfyUI refused its workflow.");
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
      if (run) run.order = ++started;
    },
    executed: ({ node, display_node: shownAs, output }) =>
      current && recordOutput(current.run, shownAs ?? node, output),
    [REPORT]: (said) => current && record(current.run, said.node, { forecast: said[REPORT] }),
    execution_error: ({ node_id: path, exception_message: text }) =>
      current && record(current.run, path, { failed: { run: current.run, text } }),
    executing: (node) => node === null && finish(),
    status: (status) => status?.exec_info?.queue_remaining === 0 && endLostRuns(),
  };
  for (const [type, listener] of Object.entries(listeners)) {
    api.addEventListener(type, (/** @type {CustomEvent} */ event) => listener(event.detail));
  }
}
