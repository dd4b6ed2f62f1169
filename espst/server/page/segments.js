// A recording's segments, with the history of their edits. A row is never changed, only replaced.

export const ROLES = ["transcript", "translation"];

const MOST_STEPS = 1000;
const DOUBTFUL_SHARE = 0.2;
const SURE = 0.9;

/** The model never replaces such a text. */
export const isOwn = (row, role) => row.checked.includes(role) || row.written.includes(role);

export const isChecked = (row) =>
  row.checked.length > 0 && ROLES.every((role) => !row[role] || row.checked.includes(role));

/** It sends a `change` event, whose detail has the `ids` and whether the user made it. */
export class Segments extends EventTarget {
  #rows = new Map();
  #done = [];
  #undone = [];
  #doubt = 0;
  ordered = [];

  get = (id) => this.#rows.get(id);

  neighbour = (row, offset) => this.ordered[this.ordered.indexOf(row) + offset];

  /** Models differ too much for one threshold, so it is the recording's least sure fifth. */
  isDoubtful(row) {
    if (row.pending || isChecked(row)) return false;
    return row.confidence <= this.#doubt || ROLES.every((role) => !row[role]);
  }

  /** Take rows by id from the server. Null stands for a row that is removed. */
  receive(changes) {
    if (changes.size) this.#apply(changes, false);
  }

  /** Edits in a row that have the same `gesture`, such as typing in one field, are undone as one. */
  edit(changed, { removed = [], gesture = Symbol() } = {}) {
    const changes = new Map([...changed.map((row) => [row.id, row]), ...removed.map((id) => [id, null])]);
    if (this.#done.at(-1)?.gesture !== gesture) this.#done.push({ gesture, before: new Map() });
    const { before } = this.#done.at(-1);
    for (const id of changes.keys()) if (!before.has(id)) before.set(id, this.get(id) ?? null);
    this.#done = this.#done.slice(-MOST_STEPS);
    this.#undone = [];
    this.#apply(changes, true);
  }

  /** Store the model's answer to an edit, which is no step of its own. */
  amend(row) {
    this.#apply(new Map([[row.id, row]]), true);
  }

  get canUndo() { return this.#done.length > 0; }

  get canRedo() { return this.#undone.length > 0; }

  /** Each returns a row that it has brought back, if there is one. */
  undo = () => this.#travel(this.#done, this.#undone);

  redo = () => this.#travel(this.#undone, this.#done);

  #travel(from, to) {
    const changes = from.pop()?.before ?? new Map();
    if (!changes.size) return undefined;
    to.push({ before: new Map([...changes.keys()].map((id) => [id, this.get(id) ?? null])) });
    this.#apply(changes, true);
    return [...changes.values()].find(Boolean);
  }

  #apply(changes, isEdit) {
    for (const [id, row] of changes) row ? this.#rows.set(id, row) : this.#rows.delete(id);
    this.ordered = [...this.#rows.values()].sort((a, b) => a.start - b.start || a.end - b.end);
    const drafted = this.ordered.filter((row) => !row.pending && row.confidence < 1);
    const confidences = Float64Array.from(drafted, (row) => row.confidence).sort();
    this.#doubt = Math.min(confidences[Math.ceil(DOUBTFUL_SHARE * drafted.length) - 1] ?? 0, SURE);
    this.dispatchEvent(new CustomEvent("change", { detail: { ids: [...changes.keys()], isEdit } }));
  }
}
