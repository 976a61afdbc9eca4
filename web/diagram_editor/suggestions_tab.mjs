// The Suggestions tab: what will be added to the artist's sentence, as a list to tick, with the
// warnings and the instruction that the editor gets.
/** @import { Suggestion } from "../types.ts" */
/** @import { Session } from "./session.mjs" */
/** @import { Stage } from "./stage.mjs" */

import { button } from "../controls.mjs";
import { drawReport } from "../results/report.mjs";
import { h } from "../vendor/preact.mjs";
import { drawProblems } from "./plan_summary.mjs";
import { drawFacts } from "./sentence_and_facts.mjs";

/** @param {Session} session @param {Suggestion} suggestion */
function drawSuggestion(session, { text, names, percent, needs, is_on: isOn }) {
  const onChange = () =>
    session.applyGesture({ kind: "tick", names: names.join("\n"), on: isOn ? "" : "yes" });
  const when = [needs && `if: ${needs}`, percent < 100 && `in ${percent}% of variations`];
  return h(
    "label",
    { key: text, class: "causal-suggestion" },
    h("input", { type: "checkbox", checked: isOn, onChange }),
    h(
      "span",
      null,
      text,
      " ",
      h("span", { class: "causal-muted" }, when.filter(Boolean).join("; ")),
    ),
  );
}

/** Says who made the suggestions, and offers to draft them again.
 * @param {Session} session @param {number} count */
function drawHeading(session, count) {
  const { binding, state } = session;
  const isPlanned = state.view.drafted_by === "planner";
  const will = binding.hasPlanner && !isPlanned ? " The planner is asked when you run." : "";
  const lead = isPlanned ? "The planner adds:" : "We add:";
  const text = binding.text("say");
  return h(
    "div",
    { class: "causal-row" },
    h("p", { class: "causal-grow" }, (count ? lead : "Nothing is added.") + will),
    text &&
      !binding.isWired("say") &&
      button("Start again", () => session.applyGesture({ kind: "say", text }), {
        title: "Draft this sentence anew, without your changes",
      }),
  );
}

/** Renders the Suggestions tab. The list scrolls, and the instruction stays in view below it.
 * @param {Stage} stage */
export function drawSuggestionsTab(stage) {
  const { session, state } = stage;
  const { plan, suggestions = [] } = state.view;
  const [sure, waiting] = [false, true].map((waits) =>
    suggestions
      .filter(({ needs }) => Boolean(needs) === waits)
      .map((each) => drawSuggestion(session, each)),
  );
  const more = `${waiting.length} more, if the photograph calls for them`;
  return h(
    "div",
    { key: "suggestions", class: "causal-suggestions causal-grow" },
    h(
      "div",
      { class: "causal-side-pane causal-grow" },
      drawProblems(stage, ["error", "warning"], true),
      plan && drawHeading(session, sure.length),
      sure,
      waiting.length > 0 && h("details", null, h("summary", null, more), waiting),
      drawFacts(session),
      drawReport(session.panel.node, { title: "The last run's report" }),
    ),
    plan &&
      h(
        "div",
        { class: "causal-instruction" },
        h("span", { class: "causal-muted" }, "The editor is told"),
        h("p", { role: "note", "aria-label": "The instruction" }, plan.instruction),
      ),
  );
}
