// The controls for the current take: remake, star, compare, save, or continue editing from it.
/** @import { HostNode, Switch, Take } from "../types.ts" */
/** @import { Brush } from "./brush.mjs" */
/** @import { Takes } from "./takes.mjs" */
import { accessibleName, button } from "../controls.mjs";
import { h } from "../vendor/preact.mjs";
import { drawBrushButton, drawBrushTools } from "./brush.mjs";
import { drawViewTools } from "./compare_view.mjs";
import { continueFromTake } from "./continue_editing.mjs";
import { drawLookButton } from "./look.mjs";
import { remake, requestsOf } from "./remake.mjs";
import { FORMATS } from "./takes.mjs";
import { drawStatus, formatTime } from "./thumbnails.mjs";

const REMAKE_BUTTONS = {
  Again: "Make only this one again, with other noise",
  Stronger: "Make only this one again, and let it redraw more",
  Gentler: "Make only this one again, and let it redraw less",
};

/** Renders a yes/no consequence as a switch, and any other as a menu.
 * @param {Switch} consequence @param {(request: string) => void} remakeWith */
function drawSwitch({ name, value, asks }, remakeWith) {
  const requests = new Map(asks);
  const title = `Make only this one again, with ${name}`;
  if (requests.size === 2 && requests.has("yes") && requests.has("no")) {
    const isOn = value === "yes";
    return button(
      `${isOn ? "✓" : "✗"} ${name}`,
      () => remakeWith(requests.get(isOn ? "no" : "yes") ?? ""),
      {
        role: "switch",
        "aria-checked": isOn,
        "aria-label": name,
        title: `${title} switched ${isOn ? "off" : "on"}`,
      },
    );
  }
  const onChange = (/** @type {Event} */ { target }) =>
    remakeWith(requests.get(/** @type {HTMLSelectElement} */ (target).value) ?? "");
  return h(
    "select",
    { value: value ?? "", onChange, "aria-label": name, title: `${title} as you choose` },
    value === null && h("option", { value: "", disabled: true }, `${name}?`),
    asks.map(([each]) => h("option", { value: each }, `${name}: ${each}`)),
  );
}

/** Renders Save, which waits for the brush, and the menu of what it writes.
 * @param {Takes} takes @param {Brush} brush */
function drawSave(takes, brush) {
  const { state, set } = brush.view;
  const [format, captions] = /** @type {[keyof typeof FORMATS, string?]} */ (
    state.format.split(" ")
  );
  const save = async () => {
    set({ isSaving: true });
    await takes.save(format, Boolean(captions));
    set({ isSaving: false });
  };
  const onChange = (/** @type {Event} */ { target }) =>
    set({ format: /** @type {HTMLSelectElement} */ (target).value });
  const options = (/** @type {string} */ more, /** @type {string} */ label) =>
    Object.keys(FORMATS).map((name) =>
      h("option", { value: name + more }, name.toUpperCase() + label),
    );
  return [
    button("Save", save, {
      disabled: brush.isBusy || state.isSaving,
      title: `Save ${takes.take?.stem}${FORMATS[format]} and its mask`,
    }),
    h(
      "select",
      { class: "causal-format", value: state.format, onChange, ...accessibleName("File format") },
      options("", ""),
      h(
        "optgroup",
        { label: "With title, caption, keywords and dates" },
        options(" captions", "+"),
      ),
    ),
  ];
}

/** Renders the current take's summary, its buttons and its consequences.
 * @param {HostNode} node @param {Takes} takes @param {Brush} brush */
export function drawActions(node, takes, brush) {
  const compareView = brush.view;
  const [{ pinned }, set] = [compareView.state, compareView.set];
  const { run, take } = takes;
  if (!run || !take) return null;
  const remakeWith = (/** @type {string | null} */ request) => remake(node, takes, request);
  const pin = () => {
    const label = `${take.number} of ${formatTime(run.time)}${take.depth && `, ${take.depth}`}`;
    const notice = pinned ? "" : "This take stays on the left. Choose another, here or in History.";
    set({ pinned: pinned ? null : { picture: take.after, label }, split: 50, notice });
  };
  const next = () =>
    continueFromTake(node, takes).then(
      (notice) => set(notice),
      (/** @type {Error} */ error) => set({ notice: error.message }),
    );
  return [
    h(
      "p",
      { class: "causal-take-summary", title: [take.caption, take.summary].join("\n") },
      h("b", null, `${take.number} `),
      takes.asked.has(take.tag) ? "Making it again… " : drawStatus(take),
      `: ${take.summary || take.caption}`,
    ),
    h(
      "div",
      { class: "causal-row causal-actions" },
      Object.entries(REMAKE_BUTTONS).map(([step, title]) =>
        button(step, () => remakeWith(take.steps[step.toLowerCase()]), { title }),
      ),
      requestsOf(takes, take) &&
        button("Reset", () => remakeWith(null), {
          title: "Go back to this variation's first take",
        }),
      h("span", { class: "causal-grow" }),
      button(
        take.starred ? "★" : "☆",
        () => takes.change("star", { take: take.id, starred: !take.starred }),
        {
          ...accessibleName("Star"),
          title: "A starred take is never cleared",
          "aria-pressed": take.starred,
        },
      ),
      button("Compare", pin, {
        "aria-pressed": Boolean(pinned),
        title: "Put this take in place of Before, to compare it with any other",
      }),
      drawSave(takes, brush),
      button("Go on from here", next, {
        disabled: brush.isBusy,
        title: "Make this take the photograph of the next edit",
      }),
    ),
    h(
      "div",
      { class: "causal-row causal-options" },
      h(
        "div",
        {
          class: "causal-row causal-grow causal-switches",
          role: "group",
          ...accessibleName("Consequences"),
        },
        take.switches.map((each) => drawSwitch(each, remakeWith)),
      ),
      drawLookButton(node, takes, set),
      drawBrushButton(brush),
      drawViewTools(compareView, take),
    ),
    drawBrushTools(brush, take),
  ];
}
