// All that can be said of the selected factor: its values, their words, its chances and arrows.
/** @import { Arrow, Chance, Factor, Link, Scale, Value } from "../types.ts" */
/** @import { Stage } from "./stage.mjs" */
import { button, named } from "../parts.mjs";
import { h } from "../vendor/preact.mjs";
import { linkText } from "./diagram.mjs";

/** @typedef {(kind: string, more?: Record<string, string>) => Promise<boolean>} Act */

/** What a verb's chance is the chance of, for a yes and for another value.
 * @type {Record<string, string[]>} */
const CHANCE_OF = {
  brings: ["comes", "becomes {}"],
  ends: ["goes", "stops being {}"],
  "may bring": ["may come", "may become {}"],
};

/** Shows `value` unless the artist is at work in it. @param {string} value */
const keptAt = (value) => (/** @type {HTMLInputElement | null} */ input) => {
  if (input && !(input.matches(":focus") && input.dataset.isTouched)) input.value = value;
};

/** An input that reports when the artist has finished with it.
 * @param {string} value @param {(value: string) => Promise<boolean>} onDone @param {object} more */
export function field(value, onDone, more) {
  return h("input", {
    type: "text",
    spellcheck: false,
    ref: keptAt(value),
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
  /** @param {string} text @param {string} kind @param {string | null} chosen @param {string} role */
  const toggle = (text, kind, chosen, role) =>
    button(text, () => act(kind, { value: chosen === name ? "" : name }), {
      "aria-pressed": chosen === name,
      "aria-label": `${text} ${name}`,
      "data-role": role,
    });
  return h(
    "div",
    { class: "causal-row causal-value" },
    field(
      name,
      (to) => act("replace_value", { value: name, name: to }),
      named(`The value ${name}`),
    ),
    plans && toggle("now", "now", factor.now, "stays"),
    plans && toggle("change to", "change_to", factor.to, "set"),
    field(words, (to) => act("words", { value: name, words: to }), {
      ...named(`Words for ${name}`),
      placeholder: usual || "no words",
    }),
    field(negative, (to) => act("words", { value: name, negative: to }), {
      ...named(`Words to avoid for ${name}`),
      placeholder: "avoid",
    }),
    button("×", () => act("replace_value", { value: name }), named(`Delete the value ${name}`)),
  );
}

/** @param {Factor} factor @param {Scale} scale @param {Act} act @param {boolean} plans */
function numberRows({ name, now, to }, { range, words, usual, min, max, step, cuts }, act, plans) {
  /** @param {string} text @param {string} kind @param {string | null} number @param {string} role */
  const slider = (text, kind, number, role) => {
    const state = (/** @type {string} */ value) => act(kind, { value: value.trim() });
    return h(
      "div",
      { class: "causal-row causal-number", "data-role": role, "data-is-set": number !== null },
      h("span", null, text),
      field(number ?? String(min), state, {
        type: "range",
        min,
        max,
        step,
        "aria-label": `${name} ${text}`,
      }),
      field(number ?? "", state, { placeholder: "not set", ...named(`Type ${name} ${text}`) }),
    );
  };
  return [
    h(
      "div",
      { class: "causal-row causal-value" },
      field(range, (text) => act("numbers", { name: text }), named(`The range of ${name}`)),
      field(words, (text) => act("numbers", { name: range, words: text }), {
        ...named(`Words for ${name}, with {} for the number`),
        placeholder: usual,
      }),
      button("×", () => act("numbers", { name: "" }), named(`Remove the range of ${name}`)),
    ),
    cuts.map((cut, at) => {
      const move = (/** @type {string} */ to) => act("cut", { value: cut, name: to.trim() });
      const what = `cut ${at + 1} of ${name}`;
      return h(
        "div",
        { class: "causal-row causal-number", title: "Its chances move with it" },
        h("span", null, "cut at"),
        field(cut, move, { type: "range", min, max, step, "aria-label": what }),
        field(cut, move, named(`Type ${what}`)),
      );
    }),
    plans && slider("now", "now", now, "stays"),
    plans && slider("change to", "change_to", to, "set"),
  ];
}

/** @param {Chance} chance @param {Act} act */
function chanceRow({ rule, value, verb, situation, percent }, act) {
  const [yes, other] = CHANCE_OF[verb] ?? [value, value];
  const outcome = value === "yes" ? yes : other.replace("{}", () => value);
  const text = situation ? `${outcome} if ${situation}` : outcome;
  const slider = { type: "range", min: 0, max: 100, "aria-label": `Chance of ${text}` };
  return h(
    "div",
    { key: rule, class: "causal-row causal-chance", "data-is-set": percent !== null },
    h("span", { class: "causal-grow" }, text),
    field(String(percent ?? 0), (to) => act("chance", { rule, percent: to }), slider),
    h("output", null, h("span", null, percent === null ? "not set" : `${percent}%`)),
    button("×", () => act("chance", { rule, percent: "" }), {
      ...named(`Unset the chance of ${text}`),
      disabled: percent === null,
    }),
  );
}

/** Rows for the values that have a question, or else for the one that an edit is likeliest to want.
 * @param {Factor} factor @param {Act} act */
function questionRows({ values, to }, act) {
  const asked = values.filter(({ question }) => question);
  const offered = values.find(({ name }) => name === to) ?? values.find(({ usual }) => usual);
  return (asked.length ? asked : offered ? [offered] : []).map(({ name, question }) =>
    field(question, (text) => act("words", { value: name, question: text }), {
      key: name,
      placeholder: `your own question for the judge${name === "yes" ? "" : `, where yes means ${name}`}`,
      ...named(`The judge's question. Yes means ${name}`),
    }),
  );
}

/** @param {Stage} stage @param {Factor} factor */
function linksRow(stage, { name, causes, partners }) {
  /** @param {string} text @param {Link} link */
  const chip = (text, link) =>
    button(
      `${text} ×`,
      () => stage.session.act({ kind: "unjoin", ...link }),
      named(`Remove: ${linkText(link)}`),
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

/** @param {Stage} stage */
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
  const act = (kind, more) => session.act({ kind, factor: factor.name, ...more });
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
      field(factor.name, (name) => act("rename", { name }), {
        class: "causal-grow causal-name",
        ...named("Name"),
      }),
      !factor.scale &&
        field("", (name) => act("add_value", { name }), {
          placeholder: "+ value or 0..9",
          size: 12,
          ...named("Add a value"),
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
    factor.why && h("p", { class: "causal-faint causal-why" }, factor.why),
    linksRow(stage, factor),
    !factor.hidden && questionRows(factor, act),
  );
}
