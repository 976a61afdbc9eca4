// A node's report: a headline and any warnings, with the rest folded away.
/** @import { Block, HostNode } from "../types.ts" */
/** @import { Panel } from "../host/panel.mjs" */
import { dropDrawnPreview, loadStyle } from "../host/comfy.mjs";
import { shownOn } from "../host/runs.mjs";
import { onChange } from "../parts.mjs";
import { h, render } from "../vendor/preact.mjs";

loadStyle("results/results.css");

const TAGS = { heading: "h4", paragraph: "p", warning: "p", code: "pre" };
const STALE = "Out of date: the last run did not get this far.";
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

/** With no title, its first line is the headline, and its warnings stay in view.
 * @param {HostNode} node @param {{title?: string, isOpen?: boolean, onFold?: (isOpen: boolean) => void}} [options] */
export function drawReport(node, { title, isOpen, onFold } = {}) {
  const { outcome, freshness } = shownOn(node);
  if (!outcome) return null;
  const blocks = (freshness === "waiting" && outcome.forecast) || outcome.report;
  const warnings = blocks.filter(({ kind }) => kind === "warning" && !title);
  const rest = blocks.filter((block) => !warnings.includes(block));
  const [first] = rest;
  const isHeadline = !title && (first?.kind === "heading" || first?.kind === "paragraph");
  const headline = isHeadline ? first.text : (title ?? "Details");
  if (isHeadline) rest.shift();
  const why = outcome.failure ? `${blocks.length ? "Out of date. " : ""}${outcome.failure}` : STALE;
  const onToggle = (/** @type {Event} */ { target }) =>
    onFold?.(/** @type {HTMLDetailsElement} */ (target).open);
  return h(
    "div",
    { class: "causal-report", "data-freshness": freshness },
    freshness === "stale" && h("p", { class: "causal-error" }, why),
    rest.length
      ? h(
          "details",
          { onToggle, open: isOpen },
          h("summary", null, headline),
          ...rest.map(drawBlock),
        )
      : first && h("p", null, headline),
    ...warnings.map(drawBlock),
  );
}

/** @param {Panel} panel */
export function start(panel) {
  let isOpen = false;
  const resize = () => {
    const notices = panel.root.querySelectorAll(".causal-warning, .causal-error").length;
    const folded = Math.min(FOLDED_HEIGHT * (1 + notices), OPEN_HEIGHT);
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
    () => {
      render(drawReport(panel.node, { onFold }) ?? empty(), panel.root);
      resize();
    },
  );
  return () => {
    redraw();
    const { outcome, freshness } = shownOn(panel.node);
    if (outcome && freshness === "fresh") dropDrawnPreview(panel.node);
  };
}
