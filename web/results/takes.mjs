// The client for the server's history. A take is one stored result of one variation.
/** @import { HostNode, Listing, Picture, StoredRun } from "../types.ts" */
import { api, fetchRoute } from "../host/comfy.mjs";
import { historyKey } from "../host/history_key.mjs";

const ROUTE = "/causal_edit/history";
/** The formats that a take can be saved in, with their endings. */
export const FORMATS = { png: ".png", psd: ".psd", tiff: ".tif", jpeg: ".jpg" };
const DOWNLOAD_URL_LIFETIME_MS = 300_000;

/** @type {Map<string, Takes>} */
const all = new Map();
/** Changes are sent in order, so that Clear never overtakes a star. @type {Promise<unknown>} */
let changing = Promise.resolve();

/** @param {string} route @param {Record<string, string>} query */
const routeUrl = (route, query) =>
  `${ROUTE}/${route}?${new URLSearchParams({ ...query, user: api.user ?? "" })}`;

/** Returns the URL of a stored picture at one of its sizes.
 * @param {Picture} picture @param {"thumbnail" | "preview" | "full"} size */
export const pictureUrl = ({ name }, size) => api.apiURL(routeUrl("picture", { name, size }));

/** One node's history, and which take is shown. The server sends an event when it changes. */
export class Takes {
  /** The run that is shown. Undefined until the server answers.
   * @type {StoredRun | null | undefined} */
  run;
  /** The number of the take that is shown. */
  number = 1;
  /** @type {Listing | null} */
  listing = null;
  /** @type {"" | "node" | "all"} Whose takes are listed. */
  scope = "";
  /** Why the history could not be read. */
  problem = "";
  /** Why the artist's last action failed. */
  failure = "";
  /** @type {{again: string, before: string, request: string | null}[]} Remakes that failed. */
  failedRemakes = [];
  /** @type {Map<string, string>} By tag, the requests of takes that are being made again. */
  asked = new Map();
  #wanted = { id: "", number: 0 };
  #requestCounts = { run: 0, listing: 0 };

  /** Returns the history of a node, which is created on first use.
   * @param {HostNode} node */
  static of(node) {
    const key = historyKey(node);
    return all.get(key) ?? new Takes(key);
  }

  /** @param {string} key */
  constructor(key) {
    this.key = key;
    all.set(key, this);
    this.show();
  }

  /** The take that is shown. */
  get take() {
    return this.run?.takes.find(({ number }) => number === this.number) ?? this.run?.takes[0];
  }

  /** Fetches and shows a run, or the newest if no id is given.
   * @param {string} [id] @param {number} [number] */
  async show(id = "", number = 0) {
    this.#wanted = { id, number };
    const answer = await this.#latest("run", routeUrl("run", { node: this.key, id }));
    if (!answer) return;
    this.#wanted = { id: answer.run?.id ?? "", number: 0 };
    Object.assign(this, { run: answer.run, number: number || this.number });
  }

  /** Fetches the list of this node's takes or of all takes. "" closes the list.
   * @param {Takes["scope"]} scope */
  async list(scope) {
    this.scope = scope;
    const query = routeUrl("takes", scope === "all" ? {} : { node: this.key });
    this.listing = scope ? ((await this.#latest("listing", query)) ?? this.listing) : null;
  }

  /** Fetches the current run and the list again. */
  refresh() {
    return Promise.all([this.show(this.#wanted.id, this.#wanted.number), this.list(this.scope)]);
  }

  /** Posts a change to the history. Resolves to the answer, or sets `failure`.
   * @param {string} route @param {object} sent */
  change(route, sent) {
    const done = changing.then(() =>
      this.#answer(fetchRoute(`${ROUTE}/${route}`, sent), "failure"),
    );
    changing = done;
    return done;
  }

  /** Asks a route about the current take. Resolves to the answer, or sets `failure`.
   * @param {string} route */
  ask(route) {
    const query = { run: this.run?.id ?? "", number: String(this.take?.number) };
    return this.#answer(fetchRoute(routeUrl(route, query)), "failure");
  }

  /** Downloads the current take, with its mask unless that is in its layers.
   * @param {keyof typeof FORMATS} format @param {boolean} captions */
  async save(format, captions) {
    const { run, take } = this;
    if (!run || !take) return;
    const parts = { after: FORMATS[format], ...(format !== "psd" && { mask: "_mask.png" }) };
    const asked = {
      run: run.id,
      number: String(take.number),
      format,
      captions: captions ? "1" : "",
    };
    const files = Object.entries(parts).map(async ([part, ending]) => {
      const file = await fetchRoute(routeUrl("file", { ...asked, part }));
      return { download: take.stem + ending, file };
    });
    for (const { download, file } of (await this.#answer(Promise.all(files), "failure")) ?? []) {
      const href = URL.createObjectURL(file);
      Object.assign(document.createElement("a"), { href, download }).click();
      setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_URL_LIFETIME_MS);
    }
  }

  /** Fetches a route. Resolves to undefined if a newer request of that kind has been made.
   * @param {"run" | "listing"} kind @param {string} route */
  async #latest(kind, route) {
    const count = ++this.#requestCounts[kind];
    const answer = await this.#answer(fetchRoute(route));
    return count === this.#requestCounts[kind] ? answer : undefined;
  }

  /** @template T @param {Promise<T>} question @param {"problem" | "failure"} [said] */
  async #answer(question, said = "problem") {
    try {
      const answer = await question;
      this[said] = "";
      return answer;
    } catch (error) {
      this[said] = /** @type {Error} */ (error).message;
      return undefined;
    }
  }
}

api.addEventListener("causal_history", (/** @type {CustomEvent} */ { detail }) => {
  const { user, node, run } = detail;
  if (user && user !== api.user) return;
  all.get(node)?.show(run);
  for (const takes of all.values()) {
    if (node) takes.list(takes.scope);
    else takes.refresh();
  }
});
api.addEventListener("reconnected", () => {
  for (const takes of all.values()) takes.refresh();
});
