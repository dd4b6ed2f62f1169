// Save the edits to the server, and fetch its drafts. Calls take turns, so none brings back old text.

import { json, request } from "./api.js";

const AFTER_EDIT = 300; // milliseconds
const WHILE_DRAFTING = 400;
const WHILE_IDLE = 3000;

const storageKey = (id) => `espst-unsaved-${id}`;

export const forgetUnsaved = (id) => localStorage.removeItem(storageKey(id));

/** It sends a `state` event. What the server has not got yet waits in the browser's own storage. */
export class Sync extends EventTarget {
  #segments;
  #id;
  #signal;
  #unsaved;
  #revision = 0;
  #turn = Promise.resolve();
  #timer;
  state = {};
  failure = null;

  constructor(id, segments, signal) {
    super();
    [this.#id, this.#segments, this.#signal] = [id, segments, signal];
    this.path = `documents/${id}`;
    this.#unsaved = new Map(JSON.parse(localStorage.getItem(storageKey(id))));
    segments.receive(this.#unsaved);
    segments.addEventListener("change", ({ detail }) => detail.isEdit && this.#note(detail.ids));
  }

  get isSaved() { return !this.#unsaved.size; }

  /** Exchange changes at once. `between` runs when the edits are saved. */
  now(between = () => {}) {
    const turn = this.#turn.then(async () => {
      await this.#save();
      await between();
      await this.#fetch();
    });
    this.#turn = turn.then(() => null, (error) => error).then((failure) => {
      this.failure = failure;
      this.dispatchEvent(new Event("state"));
      if (!this.#signal.aborted) this.#soon(this.#pause());
    });
    return turn;
  }

  #pause() {
    if (this.failure) return WHILE_IDLE;
    if (!this.isSaved) return AFTER_EDIT;
    return this.state.drafting ? WHILE_DRAFTING : WHILE_IDLE;
  }

  #soon(milliseconds) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.now().catch(() => {}), milliseconds);
  }

  #note(ids) {
    for (const id of ids) this.#unsaved.set(id, this.#segments.get(id) ?? null);
    this.#soon(AFTER_EDIT);
    this.#store();
    this.dispatchEvent(new Event("state"));
  }

  #store() {
    if (this.isSaved) forgetUnsaved(this.#id);
    else localStorage.setItem(storageKey(this.#id), JSON.stringify([...this.#unsaved]));
  }

  async #save() {
    const sent = [...this.#unsaved];
    if (!sent.length) return;
    const changed = sent.map(([, row]) => row).filter(Boolean);
    const removed = sent.filter(([, row]) => !row).map(([id]) => id);
    await request(this.path, "PATCH", { changed, removed });
    for (const [id, row] of sent) if (this.#unsaved.get(id) === row) this.#unsaved.delete(id);
    this.#store();
  }

  async #fetch() {
    const { rows, revision, ...state } = await json(`${this.path}?since=${this.#revision}`);
    [this.#revision, this.state] = [revision, state];
    this.#segments.receive(new Map(Object.entries(rows).filter(([id]) => !this.#unsaved.has(id))));
  }
}
