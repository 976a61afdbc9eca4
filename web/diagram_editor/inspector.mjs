// The form that edits the selected factor: its values and their words, its chances and its arrows.
/** @import { Arrow, Chance, Factor, Link, Scale, Value } from "../types.ts" */
/** @import { Stage } from "./stage.mjs" */
import { accessibleName, button } from "../controls.mjs";
import { h } from "../vendor/preact.mjs";
import { linkText } from "./diagram.mjs";

/** @typedef {(kind: string, more?: Record<string, string>) => Promise<boolean>} Act */

/** By verb, the outcome in a slider's label: for the value yes, and for any other value.
 * @type {Record<string, string[]>} */
const OUTCOME_LABELS = {
  brings: ["comes", "becomes {}"],
  ends: ["goes", "stops being {}"],
  "may bring": ["may come", "may become {}"],
};

/** Returns a ref that sets an input to `value`, unless the artist is editing it.
 * @param {string} value */
const syncValue = (value) => (/** @type {HTMLInputElement | null} */ input) => {
  if (input && !(input.matches(":focus") && input.dataset.isTouched)) input.value = value;
};

/** Renders an input that calls `onDone` on change. Text that is refused stays, to be corrected.
 * @param {string} value @param {(value: string) => Promise<boolean>} onDone
 * @param {object} more */
export function inputField(value, onDone, more) {
  return h("input", {
    type: "text",
    spellcheck: false,
    ref: syncValue(value),
    onInput(/** @type {Event} */ { target }) {
      const input = /** @type {HTMLInputElement} */ (target);
      input.dataset.isTouched = "yes";
      const shown = /** @type {Element} */ (input.nextElementSibling);
      if (input.type !== "range") return;
      if (shown instanceof HTMLInputElement) shown.value = input.value;
      else shown.setAttribute("data-percent", `${input.value}%`);
    },
    async onChange(/** @type {Event} */ { target }) {
      const input = /** @type {HTMLInputElement} */ (target);
      const sent = input.value;
      const isApplied = await onDone(sent);
      if (input.value !== sent || (!isApplied && input.type === "text")) return;
      input.dataset.isTouched = "";
      input.nextElementSibling?.removeAttribute("data-percent");
      input.dispatchEvent(new Event("settled", { bubbles: true }));
    },
    ...more,
  });
}

/** @param {Factor} factor @param {Value} value @param {Act} act @param {boolean} plans */
function valueRow(factor, { name, words, usual, negative }, act, plans) {
  /** @param {string} text @param {string} kind @param {string | null} chosen
   * @param {string} role */
  const toggle = (text, kind, chosen, role) =>
    button(text, () => act(kind, { value: chosen === name ? "" : name }), {
      "aria-pressed": chosen === name,
      "aria-label": `${text} ${name}`,
      "data-role": role,
    });
  return h(
    "div",
    { class: "causal-row causal-value" },
    inputField(
      name,
      (to) => act("replace_value", { value: name, name: to }),
      accessibleName(`The value ${name}`),
    ),
    plans && toggle("now", "now", factor.now, "stays"),
    plans && toggle("change to", "change_to", factor.to, "set"),
    inputField(words, (to) => act("words", { value: name, words: to }), {
      ...accessibleName(`Words for ${name}`),
      placeholder: usual || "no words",
    }),
    inputField(negative, (to) => act("words", { value: name, negative: to }), {
      ...accessibleName(`Words to avoid for ${name}`),
      placeholder: "avoid",
    }),
    button(
      "×",
      () => act("replace_value", { value: name }),
      accessibleName(`Delete the value ${name}`),
    ),
  );
}

/** Renders a numeric factor's range, bin boundaries, and current and target values.
 * @param {Factor} factor @param {Scale} scale @param {Act} act @param {boolean} plans */
function numberRows({ name, now, to }, { range, words, usual, min, max, step, cuts }, act, plans) {
  /** @param {string} text @param {string} kind @param {string | null} number
   * @param {string} role */
  const slider = (text, kind, number, role) => {
    const state = (/** @type {string} */ value) => act(kind, { value: value.trim() });
    return h(
      "div",
      { class: "causal-row causal-number", "data-role": role, "data-is-set": number !== null },
      h("span", null, text),
      inputField(number ?? String(min), state, {
        type: "range",
        min,
        max,
        step,
        "aria-label": `${name} ${text}`,
      }),
      inputField(number ?? "", state, {
        placeholder: "not set",
        ...accessibleName(`Type ${name} ${text}`),
      }),
    );
  };
  return [
    h(
      "div",
      { class: "causal-row causal-value" },
      inputField(
        range,
        (text) => act("numbers", { name: text }),
        accessibleName(`The range of ${name}`),
      ),
      inputField(words, (text) => act("numbers", { name: range, words: text }), {
        ...accessibleName(`Words for ${name}, with {} for the number`),
        placeholder: usual,
      }),
      button(
        "×",
        () => act("numbers", { name: "" }),
        accessibleName(`Remove the range of ${name}`),
      ),
    ),
    cuts.map((cut, at) => {
      const move = (/** @type {string} */ to) => act("cut", { value: cut, name: to.trim() });
      const what = `cut ${at + 1} of ${name}`;
      return h(
        "div",
        { class: "causal-row causal-number", title: "Its chances move with it" },
        h("span", null, "cut at"),
        inputField(cut, move, { type: "range", min, max, step, "aria-label": what }),
        inputField(cut, move, accessibleName(`Type ${what}`)),
      );
    }),
    plans && slider("now", "now", now, "stays"),
    plans && slider("change to", "change_to", to, "set"),
  ];
}

/** @param {Chance} chance @param {Act} act */
function chanceRow({ rule, value, verb, situation, percent }, act) {
  const [yes, other] = OUTCOME_LABELS[verb] ?? [value, value];
  const outcome = value === "yes" ? yes : other.replace("{}", () => value);
  const text = situation ? `${outcome} if ${situation}` : outcome;
  const slider = { type: "range", min: 0, max: 100, "aria-label": `Chance of ${text}` };
  return h(
    "div",
    { key: rule, class: "causal-row causal-chance", "data-is-set": percent !== null },
    h("span", { class: "causal-grow" }, text),
    inputField(String(percent ?? 0), (to) => act("chance", { rule, percent: to }), slider),
    h("output", null, h("span", null, percent === null ? "not set" : `${percent}%`)),
    button("×", () => act("chance", { rule, percent: "" }), {
      ...accessibleName(`Unset the chance of ${text}`),
      disabled: percent === null,
    }),
  );
}

/** Renders an input for each value with its own question for the judge or, if there are none, for
 * the value that an edit is most likely to ask for.
 * @param {Factor} factor @param {Act} act */
function questionRows({ values, to }, act) {
  const asked = values.filter(({ question }) => question);
  const offered = values.find(({ name }) => name === to) ?? values.find(({ usual }) => usual);
  return (asked.length ? asked : offered ? [offered] : []).map(({ name, question }) =>
    inputField(question, (text) => act("words", { value: name, question: text }), {
      key: name,
      placeholder: `your own question for the judge${name === "yes" ? "" : `, where yes means ${name}`}`,
      ...accessibleName(`The judge's question. Yes means ${name}`),
    }),
  );
}

/** @param {Stage} stage @param {Factor} factor */
function linksRow(stage, { name, causes, partners }) {
  /** @param {string} text @param {Link} link */
  const chip = (text, link) =>
    button(
      `${text} ×`,
      () => stage.session.applyGesture({ kind: "unjoin", ...link }),
      accessibleName(`Remove: ${linkText(link)}`),
    );
  /** @param {string} text @param {Arrow} arrow @param {string} title */
  const draws = (text, arrow, title) =>
    button(text, () => stage.startArrow(name, arrow), { title });
  return h(
    "div",
    { class: "causal-row causal-links" },
    causes.map((cause) => chip(`caused by ${cause}`, { factor: cause, arrow: "->", other: name })),
    partners.map((other) => chip(`goes with ${other}`, { factor: name, arrow: "<->", other })),
    draws("Causes…", "->", "Draw an arrow to what this causes (C)"),
    draws("Goes together with…", "<->", "They are seen together, but neither causes the other (G)"),
  );
}

/** Renders the form for the selected factor or arrow, if there is one.
 * @param {Stage} stage */
export function drawInspector(stage) {
  const { session, state } = stage;
  if (state.selectedLink) {
    const text = h("b", { class: "causal-grow" }, linkText(state.selectedLink));
    return h(
      "div",
      { class: "causal-inspector causal-row" },
      text,
      button("Remove", () => stage.remove()),
    );
  }
  const factor = state.view.factors?.find(({ name }) => name === state.selected);
  if (!factor) return null;
  /** @type {Act} */
  const act = (kind, more) => session.applyGesture({ kind, factor: factor.name, ...more });
  const plans = Boolean(session.binding.planNode) && !factor.hidden;
  return h(
    "div",
    {
      key: state.firstNames.get(factor.name) ?? factor.name,
      class: "causal-inspector",
      role: "group",
      "aria-label": factor.name,
      onsettled: session.draw,
    },
    h(
      "div",
      { class: "causal-row" },
      inputField(factor.name, (name) => act("rename", { name }), {
        class: "causal-grow causal-name",
        ...accessibleName("Name"),
      }),
      !factor.scale &&
        inputField("", (name) => act("add_value", { name }), {
          placeholder: "+ value or 0..9",
          size: 12,
          ...accessibleName("Add a value"),
          title:
            "Add a value, or several with commas. A range such as 18..90 makes the factor a number.",
        }),
      button("Hidden", () => act("hide"), {
        "aria-pressed": factor.hidden,
        title: "No picture shows it (H)",
      }),
      button("Delete", () => stage.remove(), { title: "Delete this factor (Delete)" }),
    ),
    factor.values.map((value) => valueRow(factor, value, act, plans)),
    factor.scale && numberRows(factor, factor.scale, act, plans),
    factor.chances.map((chance) => chanceRow(chance, act)),
    factor.why && h("p", { class: "causal-muted causal-why" }, factor.why),
    linksRow(stage, factor),
    !factor.hidden && questionRows(factor, act),
  );
}
