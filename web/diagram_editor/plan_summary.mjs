// Shows a plan's errors and warnings, its prompts and instruction, and the diagram's legend.
/** @import { Problem } from "../types.ts" */
/** @import { Session } from "./session.mjs" */
/** @import { Stage } from "./stage.mjs" */
import { button } from "../controls.mjs";
import { h } from "../vendor/preact.mjs";
import { collapseFactors } from "./session.mjs";
import { goToProblem } from "./text_tab.mjs";

/** @param {Stage} stage @param {Problem} problem */
function drawProblem(stage, problem) {
  const { kind, text, box, factor } = problem;
  const show = box
    ? () => goToProblem(stage.session, problem)
    : factor &&
      stage.state.tab === "diagram" &&
      factor !== stage.state.selected &&
      (() => stage.choose(factor));
  return h(
    "div",
    { class: `causal-row causal-${kind}` },
    h("p", { class: "causal-grow" }, text),
    show && button("Show", show),
  );
}

/** Renders the messages of these kinds, each with a button to show what it is about.
 * @param {Stage} stage @param {Problem["kind"][]} kinds
 * @param {boolean} [hasAnyNotice] Whether to show the last gesture's notice, whatever its kind. */
export function drawProblems(stage, kinds, hasAnyNotice = false) {
  const { notice, view } = stage.state;
  const problems = [...(notice ? [notice] : []), ...view.problems].filter(
    (each) => kinds.includes(each.kind) || (hasAnyNotice && each === notice),
  );
  return h(
    "div",
    { class: "causal-problems", role: "status" },
    problems.map((each) => drawProblem(stage, each)),
  );
}

/** Renders the plan's prompts and instruction or, with no plan, a hint at what to do next.
 * @param {Stage} stage */
export function drawPlan({ state, session }) {
  const { plan, problems } = state.view;
  if (!plan) {
    const isIdle =
      state.factors.length > 0 &&
      state.selected === null &&
      !problems.some(({ kind }) => kind === "error");
    const next = session.binding.planNode
      ? "Click a factor to say what it is now, and what to change it to."
      : "Click a factor to give it values and chances.";
    return (
      isIdle &&
      h(
        "p",
        { class: "causal-muted" },
        `Drag from a factor to what it causes, or to an empty place for a new one. ${next}`,
      )
    );
  }
  const lines = {
    Before: plan.source,
    After: plan.target,
    Without: plan.absent,
    Instruction: plan.instruction,
  };
  return h(
    "dl",
    { class: "causal-plan" },
    Object.entries(lines).map(
      ([label, text]) =>
        text && h("div", { class: "causal-labelled" }, h("dt", null, label), h("dd", null, text)),
    ),
  );
}

/** Renders the key to the roles' colours, and the button that expands a large graph.
 * @param {Session} session */
export function drawLegend(session) {
  const { view, showsAll } = session.state;
  const more = (view.factors?.length ?? 0) - collapseFactors(view.factors ?? []).length;
  return [
    h(
      "p",
      { class: "causal-legend" },
      ["set", "follows", "stays"].map((role) => h("span", { "data-role": role }, role)),
    ),
    more > 0 &&
      button(`${more} more`, () => session.unfold(!showsAll), {
        class: "causal-unfold",
        "aria-pressed": showsAll,
        title: "Also show the conditions, and what does not follow in this picture",
      }),
  ];
}
