// Renders a node's report: a headline and any warnings, with the rest collapsed.
/** @import { Block, HostNode } from "../types.ts" */
/** @import { Panel } from "../host/panel.mjs" */

import { changeWatcher } from "../controls.mjs";
import { loadStyle, removeCanvasPreview } from "../host/comfy.mjs";
import { lastOutput } from "../host/runs.mjs";
import { h, render } from "../vendor/preact.mjs";

loadStyle("results/results.css");

const TAGS = { heading: "h4", paragraph: "p", warning: "p", code: "pre" };
const COLLAPSED_HEIGHT_PX = 66;
const EXPANDED_HEIGHT_PX = 300;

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

/** Renders a report's blocks, collapsed under a title. With no title, the first block is the
 * headline, and warnings stay visible.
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

/** Renders a node's last report or forecast, with any failure and whether it is out of date.
 * @param {HostNode} node @param {Folding} [folding] */
export function drawReport(node, folding) {
  const { outcome, stale, failure, forecast } = lastOutput(node);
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

/** Starts the report in a panel, and returns the function that refreshes it.
 * @param {Panel} panel */
export function start(panel) {
  let isOpen = false;
  const resize = () => {
    const wanted = panel.root.firstElementChild?.scrollHeight ?? 0;
    const collapsed = Math.min(Math.max(wanted, COLLAPSED_HEIGHT_PX), EXPANDED_HEIGHT_PX);
    panel.isCompact = !isOpen;
    panel.minHeight = isOpen ? EXPANDED_HEIGHT_PX : collapsed;
  };
  const onFold = (/** @type {boolean} */ now) => {
    isOpen = now;
    resize();
  };
  const empty = () => h("p", { class: "causal-report causal-muted" }, "Run to see the report.");
  const redraw = changeWatcher(
    () => Object.values(lastOutput(panel.node)),
    () => render(drawReport(panel.node, { onFold }) ?? empty(), panel.root),
  );
  return () => {
    redraw();
    resize();
    const { outcome, forecast } = lastOutput(panel.node);
    if (outcome?.run && !forecast) removeCanvasPreview(panel.node);
  };
}
