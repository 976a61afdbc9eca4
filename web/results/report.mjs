// A node's report: a headline and any warnings, with the rest folded away.
/** @import { Block, HostNode } from "../types.ts" */
/** @import { Panel } from "../host/panel.mjs" */
import { dropDrawnPreview, loadStyle } from "../host/comfy.mjs";
import { shownOn } from "../host/runs.mjs";
import { onChange } from "../parts.mjs";
import { h, render } from "../vendor/preact.mjs";

loadStyle("results/results.css");

const TAGS = { heading: "h4", paragraph: "p", warning: "p", code: "pre" };
const [FOLDED_HEIGHT, OPEN_HEIGHT] = [66, 300];

/** @param {Block} block */
function drawBlock(block) {
  if (block.kind !== "table")
    return h(TAGS[block.kind], { class: `causal-${block.kind}` }, block.text);
  /** @param {string} tag @param {string[]} cells */
  const row = (tag, cells) => h("tr", null, ...cells.map((cell) => h(tag, null, cell)));
  return h(
    "table",
    null,
    h("tbody", null, row("th", block.header), ...block.rows.map((cells) => row("td", cells))),
  );
}

/** @typedef {{title?: string, isOpen?: boolean, onFold?: (isOpen: boolean) => void}} Folding */

/** With no title, its first line is the headline, and its warnings stay in view.
 * @param {Block[]} blocks @param {Folding} [folding] */
export function drawBlocks(blocks, { title, isOpen, onFold } = {}) {
  const warnings = blocks.filter(({ kind }) => kind === "warning" && !title);
  const rest = blocks.filter((block) => !warnings.includes(block));
  const [first] = rest;
  const isHeadline = !title && (first?.kind === "heading" || first?.kind === "paragraph");
  const headline = isHeadline ? first.text : (title ?? "Details");
  if (isHeadline) rest.shift();
  const onToggle = (/** @type {Event} */ { target }) =>
    onFold?.(/** @type {HTMLDetailsElement} */ (target).open);
  const details = () =>
    h("details", { onToggle, open: isOpen }, h("summary", null, headline), ...rest.map(drawBlock));
  return [rest.length ? details() : first && h("p", null, headline), ...warnings.map(drawBlock)];
}

/** @param {HostNode} node @param {Folding} [folding] */
export function drawReport(node, folding) {
  const { outcome, stale, failure, forecast } = shownOn(node);
  if (!outcome || !(outcome.run || failure || forecast)) return null;
  const isStale = stale && !forecast;
  return h(
    "div",
    { class: "causal-report", "data-freshness": forecast ? "waiting" : stale ? "stale" : "fresh" },
    failure && h("p", { class: "causal-error" }, failure),
    isStale && h("p", { class: "causal-stale" }, `Out of date. Changed since: ${stale}.`),
    drawBlocks(forecast ?? outcome.report, folding),
  );
}

/** @param {Panel} panel */
export function start(panel) {
  let isOpen = false;
  const resize = () => {
    const wanted = panel.root.firstElementChild?.scrollHeight ?? 0;
    const folded = Math.min(Math.max(wanted, FOLDED_HEIGHT), OPEN_HEIGHT);
    panel.isTight = !isOpen;
    panel.leastHeight = isOpen ? OPEN_HEIGHT : folded;
  };
  const onFold = (/** @type {boolean} */ now) => {
    isOpen = now;
    resize();
  };
  const empty = () => h("p", { class: "causal-report causal-faint" }, "Run to see the report.");
  const redraw = onChange(
    () => Object.values(shownOn(panel.node)),
    () => render(drawReport(panel.node, { onFold }) ?? empty(), panel.root),
  );
  return () => {
    redraw();
    resize();
    const { outcome, forecast } = shownOn(panel.node);
    if (outcome?.run && !forecast) dropDrawnPreview(panel.node);
  };
}
