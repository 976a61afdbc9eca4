// The script of review.html. It shows one page of pairs at a time, and sets only text.
/** @typedef {{edit: string, source: string, changes: string[], faults: string,
 *   cells: Record<string, string>}} Pair */

const PAGE = 60;
const MOST_CHOICES = 40;

/** @param {string} selector */
const find = (selector) => /** @type {HTMLInputElement} */ (document.querySelector(selector));

/** @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {(Node | string)[]} children */
function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

/** @type {Pair[]} */
const pairs = JSON.parse(find("#pairs").textContent);
const texts = pairs.map((pair) =>
  [pair.edit, ...Object.values(pair.cells)].join("\n").toLowerCase(),
);
/** @type {Map<string, HTMLSelectElement>} */
const filters = new Map();
let first = 0;

function addFilters() {
  const values = new Map([["verdict", /** @type {Set<string>} */ (new Set())]]);
  for (const [key, cell] of pairs.flatMap((pair) => Object.entries(pair.cells))) {
    values.set(key, (values.get(key) ?? new Set()).add(cell));
  }
  for (const [key, { size }] of values) {
    if (key !== "verdict" && (size < 2 || size > MOST_CHOICES || size === pairs.length)) continue;
    const choices = [...(values.get(key) ?? [])].sort().map((value) => new Option(value, value));
    const menu = element("select", new Option("any"), ...choices);
    menu.name = key;
    filters.set(key, menu);
    find("form").append(element("label", key, menu));
  }
}

/** @param {string} path @param {string} what */
function picture(path, what) {
  const [image, address] = [
    element("img"),
    `./${path.split("/").map(encodeURIComponent).join("/")}`,
  ];
  Object.assign(image, { loading: "lazy", alt: what, title: what, src: address });
  return Object.assign(element("a", image), { href: address, target: "_blank" });
}

/** @param {Pair} pair */
function card({ edit, source, changes, faults, cells }) {
  const lines = Object.entries(cells).map(([key, cell]) => element("p", `${key}: ${cell}`));
  const made = element(
    "article",
    picture(source, "Source"),
    picture(edit, "Edit"),
    element("p", element("strong", cells.verdict), faults ? `: ${faults}` : ""),
    element("p", changes.join(", ")),
    element("details", element("summary", edit), ...lines),
  );
  made.dataset.verdict = cells.verdict;
  return made;
}

/** @param {number} from */
function show(from) {
  const sought = find("[type=search]").value.toLowerCase();
  const chosen = [...filters].filter(([, menu]) => menu.selectedIndex > 0);
  const found = pairs.filter(
    ({ cells }, at) =>
      texts[at].includes(sought) && chosen.every(([key, menu]) => cells[key] === menu.value),
  );
  const shown = found.slice(from, from + PAGE);
  first = from;
  find("main").replaceChildren(...shown.map(card));
  find("output").textContent = found.length
    ? `${from + 1} to ${from + shown.length} of ${found.length} pairs. The source is on the left.`
    : "No pair matches.";
  find("#back").disabled = from === 0;
  find("#on").disabled = from + PAGE >= found.length;
  scrollTo(0, 0);
}

addFilters();
find("form").addEventListener("input", () => show(0));
find("form").addEventListener("submit", (event) => event.preventDefault());
find("#back").addEventListener("click", () => show(first - PAGE));
find("#on").addEventListener("click", () => show(first + PAGE));
show(0);
