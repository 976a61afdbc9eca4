// The controls for the current take: remake, star, compare, save, or continue editing from it.
/** @import { HostNode, Switch, Take } from "../types.ts" */
/** @import { CompareView } from "./compare_view.mjs" */
/** @import { Takes } from "./takes.mjs" */
import { accessibleName, button } from "../controls.mjs";
import { h } from "../vendor/preact.mjs";
import { drawViewTools } from "./compare_view.mjs";
import { continueFromTake } from "./continue_editing.mjs";
import { remake, requestsOf } from "./remake.mjs";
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

/** Renders the current take's summary, its buttons and its consequences.
 * @param {HostNode} node @param {Takes} takes @param {CompareView} compareView */
export function drawActions(node, takes, compareView) {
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
      button("Save", () => takes.save(), { title: `Save ${take.stem}.png and its mask` }),
      button("Go on from here", next, { title: "Make this take the photograph of the next edit" }),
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
      drawViewTools(compareView, take),
    ),
  ];
}
