// The thumbnails beside the picture: the current run's variations, or the whole history.
/** @import { ListedTake, Take, ViewerState } from "../types.ts" */
/** @import { Takes } from "./takes.mjs" */
import { button } from "../controls.mjs";
import { h } from "../vendor/preact.mjs";
import { drawHistoryCleanup } from "./history_cleanup.mjs";
import { pictureUrl } from "./takes.mjs";

/** Formats a Unix time in seconds, with its date unless that is today.
 * @param {number} time */
export function formatTime(time) {
  const date = new Date(1000 * time);
  const isToday = date.toDateString() === new Date().toDateString();
  return date.toLocaleString([], { timeStyle: "short", ...(!isToday && { dateStyle: "medium" }) });
}

/** Renders a take's verdict, attempt and depth.
 * @param {ListedTake | Take} take */
export function drawStatus({ verdict, depth, attempt }) {
  const rest = [attempt > 1 && `attempt ${attempt}`, depth].filter(Boolean);
  const verdictText = h("b", { "data-verdict": verdict }, verdict);
  return h("span", { class: "causal-muted" }, verdictText, ...rest.map((each) => ` · ${each}`));
}

/** @param {ListedTake | Take} take @param {boolean} isChosen @param {() => void} onClick */
const card = (take, isChosen, onClick) =>
  h(
    "button",
    { key: take.id, type: "button", "aria-pressed": isChosen, title: take.caption, onClick },
    h("img", {
      src: pictureUrl(take.after, "thumbnail"),
      alt: "",
      loading: "lazy",
      draggable: false,
    }),
    h(
      "span",
      { class: "causal-caption" },
      h("b", null, `${take.starred ? "★ " : ""}${take.number} `),
      take.caption,
    ),
    drawStatus(take),
  );

/** Moves between thumbnails with the arrow keys.
 * @param {KeyboardEvent} event */
function stepThrough(event) {
  const step = { ArrowUp: -1, ArrowLeft: -1, ArrowDown: 1, ArrowRight: 1 }[event.key];
  const cards = [.../** @type {Element} */ (event.currentTarget).querySelectorAll("button")];
  const next = step && cards[cards.indexOf(/** @type {HTMLButtonElement} */ (event.target)) + step];
  if (!next) return;
  event.preventDefault();
  next.focus();
  next.click();
}

/** @param {string} name @param {unknown[]} cards */
const strip = (name, cards) =>
  h(
    "div",
    {
      key: name,
      class: "causal-thumbnails",
      role: "group",
      "aria-label": name,
      onKeyDown: stepThrough,
    },
    /** @type {never[]} */ (cards),
  );

/** Renders the current run's thumbnails, if it has more than one.
 * @param {Takes} takes @param {() => void} draw */
export function drawVariations(takes, draw) {
  const cards = takes.run?.takes.map((take) =>
    card(take, take === takes.take, () => {
      takes.number = take.number;
      draw();
    }),
  );
  return (
    cards && cards.length > 1 && h("div", { class: "causal-sidebar" }, strip("Variations", cards))
  );
}

/** Renders the history's thumbnails, grouped by run, with its filters and footer.
 * @param {Takes} takes @param {ViewerState} state
 * @param {(updates: Partial<ViewerState>) => void} set */
export function drawHistory(takes, state, set) {
  const isAll = takes.scope === "all";
  const listed = takes.listing?.takes.filter(({ starred }) => starred || !state.onlyStarred) ?? [];
  const cards = listed.flatMap((take, at) => [
    take.run !== listed[at - 1]?.run &&
      h("h4", { key: take.run }, `${formatTime(take.time)} · ${take.change}`),
    card(take, take.id === takes.take?.id, () => takes.show(take.run, take.number)),
  ]);
  return h(
    "div",
    { class: "causal-sidebar" },
    h(
      "div",
      { class: "causal-row" },
      button("Starred", () => set({ onlyStarred: !state.onlyStarred }), {
        "aria-pressed": state.onlyStarred,
      }),
      button("All workflows", () => takes.list(isAll ? "node" : "all"), { "aria-pressed": isAll }),
    ),
    strip("History", cards.length || !takes.listing ? cards : [h("p", null, "No takes.")]),
    takes.listing && drawHistoryCleanup(takes, state, set),
  );
}
