// The list of segments, whose texts are edited in place. Only the rows that changed are drawn again.

import { byId, clock, fromTemplate } from "./dom.js";
import { isChecked, ROLES } from "./segments.js";

const fieldOf = (item, role) => item.querySelector(`[data-role=${role}]`);

// A segment has no line breaks, but pasted text may.
const textIn = (field) => field.textContent.replace(/\n+$/, "").replace(/[\r\n\t]/g, " ");

export class SegmentList {
  #list = byId("rows");
  #editor;
  #shown = new Map(); // by id: the item, and the row and state that it shows
  #typing = null;

  constructor(editor, signal) {
    this.#editor = editor;
    this.#list.replaceChildren();
    const on = (name, handler) =>
      this.#list.addEventListener(name, ({ target }) => {
        const row = editor.segments.get(target.closest("li")?.dataset.id);
        if (row) handler(row, target);
      }, { signal });
    on("focusin", (row) => editor.select(row, false));
    on("click", (row, target) => target.dataset.role || editor.play(row));
    on("input", (row, field) => {
      this.#typing ??= Symbol();
      editor.type(row, field.dataset.role, textIn(field), this.#typing);
    });
    on("focusout", (row, field) => {
      if (this.#typing && field.dataset.role === "transcript") editor.retranslate(row);
      this.endTyping();
    });
  }

  endTyping() {
    this.#typing = null;
  }

  update() {
    const { segments, selected } = this.#editor;
    for (const [id, { item }] of this.#shown) {
      if (!segments.get(id) && this.#shown.delete(id)) item.remove();
    }
    let next = this.#list.firstElementChild;
    for (const row of segments.ordered) {
      const item = this.#itemFor(row, this.#stateOf(row), row === selected);
      if (item === next) next = item.nextElementSibling;
      else this.#list.insertBefore(item, next);
    }
  }

  #stateOf(row) {
    if (row.pending) return "waiting";
    if (isChecked(row)) return "checked";
    return this.#editor.segments.isDoubtful(row) ? "doubtful" : "";
  }

  #itemFor(row, state, isSelected) {
    const shown = this.#shown.get(row.id);
    if (shown?.row === row && shown.state === state && shown.isSelected === isSelected) return shown.item;
    const item = shown?.item ?? fromTemplate("row");
    this.#shown.set(row.id, { item, row, state, isSelected });
    Object.assign(item, { className: state, tabIndex: isSelected ? 0 : -1, ariaCurrent: isSelected || null });
    item.dataset.id = row.id;
    const labels = { time: clock(row.start, 1), ".speaker": row.speaker, ".state": state, ".nearest": row.nearest };
    for (const [selector, text] of Object.entries(labels)) item.querySelector(selector).textContent = text;
    for (const role of ROLES) {
      const field = fieldOf(item, role);
      field.classList.toggle("own", row.checked.includes(role));
      if (textIn(field) !== row[role]) {
        field.textContent = row[role];
        if (field === document.activeElement) getSelection().collapse(field, field.childNodes.length);
      }
    }
    return item;
  }

  /** Put the keyboard on a row, or at the end of one of its texts. */
  focus(row, role) {
    const { item } = this.#shown.get(row.id);
    const target = role ? fieldOf(item, role) : item;
    target.focus({ preventScroll: true });
    if (role) getSelection().collapse(target, target.childNodes.length);
    else getSelection().removeAllRanges();
    item.scrollIntoView({ block: "nearest" });
  }

  /** The field that is being typed in, and the caret's place in it. */
  get caret() {
    const field = document.activeElement;
    if (!field.dataset.role) return null;
    const range = new Range();
    range.setStart(field, 0);
    range.setEnd(getSelection().focusNode, getSelection().focusOffset);
    return { role: field.dataset.role, offset: range.toString().length };
  }
}
