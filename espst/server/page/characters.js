// The row of the model's special characters.

import { byId, element } from "./dom.js";

const TASKS = { transcript: "transcribe", translation: "translate" };

export class Characters {
  #bar = byId("characters");
  #model;
  #role;
  #place = null; // where the caret was, while the keyboard is in the row

  constructor(model, signal) {
    this.#model = model;
    const on = (target, name, handler) => target.addEventListener(name, handler, { signal });
    on(byId("rows"), "focusin", ({ target }) => target.dataset.role && this.#show(target.dataset.role));
    on(byId("rows"), "focusout", ({ target }) => {
      const selection = getSelection();
      const isTyping = target.dataset.role && selection.rangeCount;
      this.#place = isTyping ? { field: target, range: selection.getRangeAt(0).cloneRange() } : null;
    });
    on(this.#bar, "mousedown", (event) => event.preventDefault()); // the caret stays where it is
    on(this.#bar, "click", ({ target }) => target.value && this.#insert(target.value));
    on(this.#bar, "keydown", (event) => this.#onKey(event));
    this.#show("transcript");
  }

  focus() {
    this.#bar.querySelector("[tabindex='0']")?.focus();
  }

  /** A side that has none shows the other's, so that the page does not jump. */
  #show(role) {
    if (role === this.#role) return;
    this.#role = role;
    const every = this.#model?.characters ?? {};
    const own = [every[TASKS[role]], ...Object.values(every)].find((list) => list?.length) ?? [];
    this.#bar.replaceChildren(...own.map((value, index) => {
      const label = /\p{M}/u.test(value) ? `◌${value}` : value;
      return element("button", label, { value, tabIndex: index ? -1 : 0 });
    }));
  }

  #onKey(event) {
    const { target, key } = event;
    const next = { ArrowLeft: target.previousSibling, ArrowRight: target.nextSibling }[key];
    if (next) {
      [target.tabIndex, next.tabIndex] = [-1, 0];
      next.focus();
    }
    if (key === "Escape") this.#return();
    if (!event.ctrlKey && !event.metaKey) event.stopPropagation();
  }

  #return() {
    if (!this.#place || document.activeElement.dataset.role) return;
    const { field, range } = this.#place;
    field.focus();
    getSelection().setBaseAndExtent(range.startContainer, range.startOffset, range.endContainer, range.endOffset);
  }

  #insert(text) {
    this.#return();
    document.execCommand("insertText", false, text);
  }
}
