// The script of review.html. It shows one page of pairs at a time, and sets only text.
/** @typedef {[key: string, texts: string[], indices: number[]]} Column */
/** @typedef {{count: number, shown: Column[], cells: Column[]}} Block */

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

/** @type {Block[]} */
const blocks = [...document.querySelectorAll("[type='application/json']")].map((script) => {
  script.remove();
  return JSON.parse(script.textContent);
});
const total = blocks.reduce((sum, { count }) => sum + count, 0);
/** @param {string} text */
const plain = (text) => text.normalize().toLowerCase().replaceAll("->", "→").replace(/\s+/g, " ");
/** Each column's texts as they are searched. @type {Map<string[], string[]>} */
const searchable = new Map();
/** @type {Map<string, HTMLSelectElement>} */
const filters = new Map();
let first = 0;

function addFilters() {
  const values = new Map([["verdict", /** @type {Set<string>} */ (new Set())]]);
  for (const [key, texts] of blocks.flatMap((block) => block.cells)) {
    const known = values.get(key) ?? new Set();
    for (const text of texts.slice(0, MOST_CHOICES + 1)) known.add(text);
    values.set(key, known);
  }
  for (const [key, { size }] of values) {
    if (key !== "verdict" && (size < 2 || size > MOST_CHOICES || size === total)) continue;
    const choices = [...(values.get(key) ?? [])].sort().map((value) => new Option(value, value));
    const menu = element("select", new Option("any"), ...choices);
    menu.name = key;
    filters.set(key, menu);
    find("form").append(element("label", key, menu));
  }
}

/** A test of whether a pair's line in this column holds the words.
 * @param {Column} column @param {string} prefix @param {string} sought */
function holding([, texts, indices], prefix, sought) {
  const lines = searchable.get(texts) ?? texts.map((text) => plain(prefix + text));
  searchable.set(texts, lines);
  const holds = lines.map((line) => line.includes(sought));
  return (/** @type {number} */ at) => indices[at] >= 0 && holds[indices[at]];
}

/** The positions of a block's pairs that pass the menus and the search.
 * @param {Block} block @param {string} sought */
function matches({ count, shown, cells }, sought) {
  let found = [...Array(count).keys()];
  for (const [key, menu] of [...filters].filter(([, each]) => each.selectedIndex > 0)) {
    const [, texts, indices] = cells.find(([name]) => name === key) ?? [key, [], []];
    const wanted = texts.indexOf(menu.value);
    found = wanted < 0 ? [] : found.filter((at) => indices[at] === wanted);
  }
  if (!sought) return found;
  const tests = [
    ...shown.filter(([key]) => key !== "source").map((column) => holding(column, "", sought)),
    ...cells.map((column) => holding(column, `${column[0]}: `, sought)),
  ];
  return found.filter((at) => tests.some((test) => test(at)));
}

/** One pair's texts, by their keys. @param {Column[]} columns @param {number} at */
const textsOf = (columns, at) =>
  Object.fromEntries(
    columns
      .filter(([, , indices]) => indices[at] >= 0)
      .map(([key, texts, indices]) => [key, texts[indices[at]]]),
  );

/** @param {string} path @param {string} what */
function picture(path, what) {
  const [image, address] = [
    element("img"),
    `./${path.split("/").map(encodeURIComponent).join("/")}`,
  ];
  Object.assign(image, { loading: "lazy", alt: what, title: what, src: address });
  return Object.assign(element("a", image), { href: address, target: "_blank" });
}

/** @param {Block} block @param {number} at */
function card(block, at) {
  const { edit, source, headline, changes } = textsOf(block.shown, at);
  const cells = textsOf(block.cells, at);
  const lines = Object.entries(cells).map(([key, cell]) => element("p", `${key}: ${cell}`));
  const made = element(
    "article",
    picture(source, "Source"),
    picture(edit, "Edit"),
    element("p", headline),
    element("p", changes),
    element("details", element("summary", edit), ...lines),
  );
  made.dataset.verdict = cells.verdict;
  return made;
}

/** @param {number} wanted */
function show(wanted) {
  const sought = plain(find("[type=search]").value).trim();
  const found = blocks.map((block) => matches(block, sought));
  const count = found.reduce((sum, { length }) => sum + length, 0);
  const from = wanted < count ? wanted : 0;
  const shown = [];
  let skipped = from;
  for (const [number, positions] of found.entries()) {
    for (const at of positions.slice(skipped, skipped + PAGE - shown.length)) {
      shown.push(card(blocks[number], at));
    }
    skipped = Math.max(0, skipped - positions.length);
  }
  first = from;
  const menus = [...filters.values()].map((menu) => menu.selectedIndex);
  history.replaceState({ first, menus, search: find("[type=search]").value }, "");
  find("main").replaceChildren(...shown);
  find("output").textContent = count
    ? `${from + 1} to ${from + shown.length} of ${count} pairs. The source is on the left.`
    : "No pair matches.";
  find("#back").disabled = from === 0;
  find("#on").disabled = from + PAGE >= count;
  scrollTo(0, 0);
}

addFilters();
find("form").addEventListener("input", () => show(0));
find("form").addEventListener("submit", (event) => event.preventDefault());
find("#back").addEventListener("click", () => show(first - PAGE));
find("#on").addEventListener("click", () => show(first + PAGE));
// After Back or a reload. The form's own restoring is off, since it would come after the list.
const { menus = [], search = "", first: from = 0 } = history.state ?? {};
for (const [at, menu] of [...filters.values()].entries()) menu.selectedIndex = menus[at] ?? 0;
find("[type=search]").value = search;
show(from);
