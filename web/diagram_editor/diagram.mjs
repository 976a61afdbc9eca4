// Renders the diagram: a box for each factor, coloured by its role in the edit, and the arrows.
/** @import { Factor, Layout, Link, Point, Rect } from "../types.ts" */
/** @import { Stage } from "./stage.mjs" */
import { accessibleName, button } from "../controls.mjs";
import { h } from "../vendor/preact.mjs";
import { keyHandlers } from "./keyboard.mjs";
import { curveThrough, sideMidpoint } from "./layout.mjs";
import { mouseHandlers } from "./mouse.mjs";

/** Describes an arrow in words, such as "rain causes puddles".
 * @param {Link} link */
export const linkText = ({ factor, arrow, other }) =>
  arrow === "->" ? `${factor} causes ${other}` : `${factor} goes together with ${other}`;

/** @param {Stage} stage @param {Factor} factor @param {Rect} box */
function factorBox({ state }, { name, role, hidden, summary }, box) {
  const problems = [state.notice, ...state.view.problems].filter((each) => each?.factor === name);
  const part = hidden ? "hidden" : role;
  return h(
    "div",
    {
      key: name,
      class: "causal-factor",
      role: "button",
      tabIndex: state.selected === name ? 0 : -1,
      "aria-label": [name, part, summary].filter(Boolean).join(", "),
      "aria-pressed": state.selected === name,
      "data-name": name,
      "data-role": part,
      "data-problem": problems[0]?.kind,
      title: [name, summary, ...problems.map((each) => each?.text)].filter(Boolean).join("\n"),
      style: {
        left: `${box.x}px`,
        top: `${box.y}px`,
        width: `${box.width}px`,
        height: `${box.height}px`,
      },
    },
    h("b", null, name),
    h("span", null, hidden ? "hidden" : summary),
    h("i", { "data-draws": "->", title: "Drag to what this causes" }, "→"),
    h("i", { "data-draws": "<->", title: "Drag to what this goes together with" }, "↔"),
  );
}

/** @param {Stage} stage @param {Layout["links"][number]} drawn @param {string} head */
function linkLine(stage, { path, ...link }, head) {
  const { selected, selectedLink } = stage.state;
  const isChosen = selectedLink
    ? linkText(selectedLink) === linkText(link)
    : [link.factor, link.other].includes(selected ?? "");
  const onClick = () => {
    stage.session.set({ selected: null, selectedLink: link });
    stage.focus(null);
  };
  return h(
    "g",
    { class: "causal-link", "data-arrow": link.arrow, "data-chosen": isChosen, onClick },
    h("title", null, linkText(link)),
    h("path", { d: path, class: "causal-link-hit-area" }),
    h("path", {
      d: path,
      "marker-end": head,
      "marker-start": link.arrow === "<->" ? head : undefined,
    }),
  );
}

/** @param {Stage} stage @param {string} id */
function arrows(stage, id) {
  const { boxes, links } = stage.layout;
  const { drawing } = stage.state;
  const [head, from] = [`url(#${id})`, drawing && boxes.get(drawing.factor)];
  const marker = { id, viewBox: "0 0 10 10", refX: 9, refY: 5, markerWidth: 10, markerHeight: 10 };
  return h(
    "svg",
    null,
    h(
      "marker",
      { ...marker, markerUnits: "userSpaceOnUse", orient: "auto-start-reverse" },
      h("path", { d: "M0,1 10,5 0,9z" }),
    ),
    links.map((link) => linkLine(stage, link, head)),
    from &&
      drawing?.at &&
      h(
        "g",
        { "data-arrow": drawing.arrow, "data-chosen": true },
        h("path", { d: curveThrough([sideMidpoint(from, 1), drawing.at]), "marker-end": head }),
      ),
  );
}

/** Renders the input in which a factor's name is typed.
 * @param {Stage} stage @param {{name: string, at: Point}} naming */
function nameBox(stage, { name, at }) {
  const finish = (/** @type {Event} */ { target }) =>
    stage.finishNaming(/** @type {HTMLInputElement} */ (target).value);
  const onKeyDown = (/** @type {KeyboardEvent} */ event) => {
    if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
    event.preventDefault();
    if (event.key === "Enter") finish(event);
    else stage.finishNaming("");
  };
  const style = { left: `${at.x}px`, top: `${at.y}px` };
  const text = { type: "text", defaultValue: name, placeholder: "name, then Enter" };
  return h("input", {
    class: "causal-name-input",
    "aria-label": "The factor's name",
    ...text,
    style,
    onKeyDown,
    onBlur: finish,
  });
}

/** Renders the diagram, with its mouse and keyboard handlers.
 * @param {Stage} stage @param {string} id It tells this diagram's arrowheads from another's. */
export function drawDiagram(stage, id) {
  const { state, session, camera } = stage;
  const transform = `translate(${camera.x}px, ${camera.y}px) scale(${camera.scale})`;
  const { boxes } = stage.layout;
  const other = state.drawing?.arrow === "->" ? "causes" : "goes together with";
  return h(
    "div",
    {
      class: "causal-stage",
      role: "application",
      "aria-label": "The diagram. Arrow keys choose a factor, and N adds one.",
      "data-unread": !state.view.factors,
      tabIndex: 0,
      ref: stage.attach,
      ...mouseHandlers(stage),
      ...keyHandlers(stage),
    },
    h(
      "div",
      { class: "causal-diagram", style: { transform } },
      arrows(stage, id),
      state.factors.map((factor) =>
        factorBox(stage, factor, /** @type {Rect} */ (boxes.get(factor.name))),
      ),
    ),
    !state.factors.length &&
      h(
        "p",
        { class: "causal-empty causal-muted" },
        "Say what to change, pick one of the Scenes,\nor double-click here to add a factor, such as weather.",
      ),
    state.drawing &&
      !state.drawing.at &&
      h("p", { class: "causal-tip" }, `Choose what ${state.drawing.factor} ${other}. Esc cancels.`),
    state.naming && nameBox(stage, state.naming),
    state.camera &&
      button("Fit", () => session.set({ camera: null }), {
        class: "causal-fit",
        ...accessibleName("Fit the diagram (0)"),
      }),
  );
}
