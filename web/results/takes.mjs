// One node's history as this page knows it. The server holds it, and says when it changes.
/** @import { HostNode, Listing, Picture, StoredRun } from "../types.ts" */
import { api, ask } from "../host/comfy.mjs";
import { historyKey } from "../host/history_key.mjs";

const ROUTE = "/causal_edit/history";

/** @type {Map<string, Takes>} */
const all = new Map();
/** In order, so that a star is never overtaken by a Clear. @type {Promise<unknown>} */
let changing = Promise.resolve();

/** @param {string} route @param {Record<string, string>} query */
const at = (route, query) => `${ROUTE}/${route}?${new URLSearchParams(query)}`;

/** @param {Picture} picture @param {"thumbnail" | "preview" | "full"} size */
export const urlOf = ({ name }, size) => api.apiURL(at("picture", { name, size }));

/** @param {string} run @param {number} number @param {"after" | "mask"} part */
export const fileUrl = (run, number, part) =>
  api.apiURL(at("file", { run, number: String(number), part }));

export class Takes {
  /** @type {StoredRun | null | undefined} The one on show. Undefined until the server answers. */
  run;
  /** Which of its takes is on show. */
  number = 1;
  /** @type {Listing | null} */
  listing = null;
  /** @type {"" | "node" | "all"} Whose takes are listed. */
  scope = "";
  problem = "";
  /** @type {Map<string, string>} By tag, the requests of takes that are being made again. */
  asked = new Map();
  #wanted = { id: "", number: 0 };
  #turns = { run: 0, listing: 0 };

  /** @param {HostNode} node */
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

  get take() {
    return this.run?.takes.find(({ number }) => number === this.number) ?? this.run?.takes[0];
  }

  /** With no id, the newest run. @param {string} [id] @param {number} [number] */
  async show(id = "", number = 0) {
    this.#wanted = { id, number };
    const answer = await this.#latest("run", at("run", { node: this.key, id }));
    if (!answer) return;
    this.#wanted = { id: answer.run?.id ?? "", number: 0 };
    Object.assign(this, { run: answer.run, number: number || this.number });
  }

  /** @param {Takes["scope"]} scope */
  async list(scope) {
    this.scope = scope;
    const query = at("takes", scope === "all" ? {} : { node: this.key });
    this.listing = scope ? ((await this.#latest("listing", query)) ?? this.listing) : null;
  }

  refresh() {
    return Promise.all([this.show(this.#wanted.id, this.#wanted.number), this.list(this.scope)]);
  }

  /** Gives the answer, or says what went wrong. @param {string} route @param {object} sent */
  change(route, sent) {
    const done = changing.then(() => this.#answer(ask(`${ROUTE}/${route}`, sent)));
    changing = done;
    return done;
  }

  /** Nothing, if a later question has been asked. @param {"run" | "listing"} kind @param {string} route */
  async #latest(kind, route) {
    const turn = ++this.#turns[kind];
    const answer = await this.#answer(ask(route));
    return turn === this.#turns[kind] ? answer : undefined;
  }

  /** @template T @param {Promise<T>} question */
  async #answer(question) {
    try {
      const answer = await question;
      this.problem = "";
      return answer;
    } catch (error) {
      this.problem = /** @type {Error} */ (error).message;
      return undefined;
    }
  }
}

api.addEventListener("causal_history", (/** @type {CustomEvent} */ { detail: { node, run } }) => {
  all.get(node)?.show(run);
  for (const takes of all.values()) {
    if (node) takes.list(takes.scope);
    else takes.refresh();
  }
});
api.addEventListener("reconnected", () => {
  for (const takes of all.values()) takes.refresh();
});
