// The history's footer: its size, its limit, and deleting takes once the artist has confirmed.
/** @import { Deletion, ViewerState } from "../types.ts" */
/** @import { Takes } from "./takes.mjs" */
import { accessibleName, button } from "../controls.mjs";
import { h } from "../vendor/preact.mjs";

const BYTES_PER_GB = 1e9;
const WHAT_IS_KEPT = {
  clear: "Starred takes stay, and so does each node's newest run.",
  limit:
    "The oldest go. Starred takes stay, as does the newest run of the last four nodes that ran.",
  erase: "Their photographs go too, and nothing stays.",
};

/** Returns the confirmation text, which counts the takes that would be deleted.
 * @param {Deletion} deletion @param {string} key This node's. */
function confirmationText({ route, takes, starred }, key) {
  const workflowOf = (/** @type {string} */ node) => node.replace(/\/[^/]*$/, "");
  /** @type {Record<string, number>} */
  const counts = { "this node": 0, "other nodes of this workflow": 0, "other workflows": 0 };
  for (const [node, count] of Object.entries(takes)) {
    const distance = node === key ? 0 : workflowOf(node) === workflowOf(key) ? 1 : 2;
    counts[Object.keys(counts)[distance]] += count;
  }
  const total = Object.values(counts).reduce((sum, count) => sum + count);
  if (!total) return route === "erase" ? "Delete any pictures that are left?" : "No take would go.";
  const whose = Object.entries(counts).flatMap(([name, n]) => (n ? `${n} of ${name}` : []));
  const stars = starred ? `, ${starred} of them starred` : ` with no star`;
  return `Delete ${total} ${total === 1 ? "take" : "takes"}${stars} (${whose.join(", ")})?`;
}

/** Renders the history's size and Clear button, or the confirmation of a pending deletion.
 * @param {Takes} takes @param {ViewerState} state
 * @param {(updates: Partial<ViewerState>) => void} set */
export function drawHistoryCleanup(takes, { deletion }, set) {
  const { bytes = 0, limit = 0 } = takes.listing ?? {};
  const confirm = (/** @type {Deletion} */ { route, sent, token }) => {
    takes.change(route, { ...sent, agreed: token });
    set({ deletion: null });
  };
  /** @param {Deletion["route"]} route @param {object} sent */
  const propose = async (route, sent) => {
    const answer = await takes.change(route, { ...sent, agreed: "" });
    if (!answer) return;
    const proposed = { ...answer, route, sent };
    if (route === "limit" && !Object.keys(answer.takes).length) confirm(proposed);
    else set({ deletion: proposed });
  };
  if (deletion) {
    const { route } = deletion;
    const isAny = route === "erase" || Object.keys(deletion.takes).length > 0;
    return h(
      "div",
      { class: "causal-row causal-history-cleanup" },
      h("p", null, `${confirmationText(deletion, takes.key)} ${WHAT_IS_KEPT[route]}`),
      isAny && button("Delete", () => confirm(deletion), { key: route }),
      button("Keep", () => set({ deletion: null })),
      route === "clear" &&
        button("Everything…", () => propose("erase", {}), {
          title: "Delete the whole history: every workflow's, with starred takes and newest runs",
        }),
    );
  }
  const onChange = (/** @type {Event} */ { target }) => {
    const input = /** @type {HTMLInputElement} */ (target);
    // The server words the refusal of anything but a size.
    const gigabytes = Number.isNaN(input.valueAsNumber) ? -1 : input.valueAsNumber;
    propose("limit", { bytes: gigabytes * BYTES_PER_GB });
    if (gigabytes < 0) input.value = input.defaultValue;
  };
  const size = {
    type: "number",
    min: 0,
    step: "any",
    defaultValue: limit / BYTES_PER_GB,
    onChange,
  };
  return h(
    "div",
    { key: limit, class: "causal-row causal-history-cleanup" },
    `${(bytes / BYTES_PER_GB).toFixed(2)} of`,
    h("input", {
      ...size,
      ...accessibleName("The history's size in GB. The oldest takes go first"),
    }),
    h("span", { class: "causal-grow" }, "GB"),
    button("Clear", () => propose("clear", { node: takes.scope === "all" ? null : takes.key })),
  );
}
