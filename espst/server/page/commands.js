// Everything that the user can do in the editor, with its keys and its button.

import { byId, element } from "./dom.js";

const NUDGE = 0.05; // seconds
const IS_MAC = /Mac|iP/.test(navigator.platform);

// `keys` work on a segment, and `typing` also within a text. Mod is Ctrl, or Command on a Mac.
const COMMANDS = {
  play: { about: "Play or pause the segment", button: "Play", keys: ["Space"], typing: ["Mod+Enter"], run: (e) => e.toggle() },
  playOn: { about: "Play on from it", keys: ["Shift+Space"], run: (e) => e.toggle(true) },
  doubtful: { about: "Go to the next doubtful segment", button: "Next doubtful", keys: ["N"], typing: ["F8"], run: (e) => e.nextDoubtful() },
  accept: { about: "Accept it, and hear the next", button: "Accept", apart: true, keys: ["A"], typing: ["Enter"], run: (e) => e.accept() },
  previous: { about: "Go to the previous segment", keys: ["ArrowUp"], run: (e) => e.step(-1) },
  next: { about: "Go to the next", keys: ["ArrowDown"], run: (e) => e.step(1) },
  type: { about: "Type in it; Tab goes on to the translation", keys: ["Enter"], run: (e) => e.select(e.selected, "transcript") },
  leave: { about: "Stop typing", typing: ["Escape"], run: (e) => e.select(e.selected) },
  characters: { about: "Choose a special character", typing: ["Mod+K"], run: (e) => e.characters.focus() },
  split: { about: "Split it at the playhead and the caret", button: "Split", keys: ["S"], typing: ["Shift+Enter"], run: (e) => e.split() },
  merge: { about: "Merge it with its speaker's next", button: "Merge", keys: ["M"], run: (e) => e.merge() },
  insert: { about: "Add a segment after it", button: "Add", keys: ["I"], run: (e) => e.insert() },
  remove: { about: "Remove it", button: "Remove", keys: ["Delete", "Backspace"], run: (e) => e.remove() },
  draft: { about: "Have the model draft it again", button: "Redraft", apart: true, keys: ["R"], run: (e) => e.redraft() },
  startEarlier: { about: "Start it earlier", keys: ["ArrowLeft"], run: (e) => e.nudge("start", -NUDGE) },
  startLater: { about: "Start it later", keys: ["ArrowRight"], run: (e) => e.nudge("start", NUDGE) },
  endEarlier: { about: "End it earlier", keys: ["Shift+ArrowLeft"], run: (e) => e.nudge("end", -NUDGE) },
  endLater: { about: "End it later", keys: ["Shift+ArrowRight"], run: (e) => e.nudge("end", NUDGE) },
  undo: { about: "Undo", button: "Undo", typing: ["Mod+Z"], run: (e) => e.travel("undo") },
  redo: { about: "Redo", button: "Redo", apart: true, typing: ["Mod+Shift+Z", "Mod+Y"], run: (e) => e.travel("redo") },
  zoomOut: { about: "Zoom out", button: "−", keys: ["-"], run: (e) => e.waveform.zoom(0.5) },
  zoomIn: { about: "Zoom in", button: "+", keys: ["+", "="], run: (e) => e.waveform.zoom(2) },
  download: { about: "Download", keys: ["D"], run: () => byId("downloads").showModal() },
  help: { about: "Show these keys", keys: ["?"], run: () => byId("keys").showModal() },
  cancel: { about: "Stop drafting", keys: ["C"], run: (e) => e.setDrafting(false) },
  resume: { about: "Draft the rest", keys: ["Shift+R"], run: (e) => e.setDrafting(true) },
};

const SHOWN = { Mod: IS_MAC ? "⌘" : "Ctrl", ArrowUp: "↑", ArrowDown: "↓", ArrowLeft: "←", ArrowRight: "→", Escape: "Esc" };

const shown = ([key = ""] = []) => key.replace(/\w+/g, (word) => SHOWN[word] ?? word);

/** On a keyboard of another script, a letter goes by its place. */
function nameOf({ key, code, ctrlKey, metaKey, shiftKey, altKey }) {
  const letter = /^[^\0-\x7f]+$/.test(key) && code.startsWith("Key") ? code.slice(3) : key;
  const name = key === " " ? "Space" : letter.length === 1 ? letter.toUpperCase() : letter;
  const parts = [(ctrlKey || metaKey) && "Mod", altKey && "Alt", shiftKey && /^[A-Z]/.test(name) && "Shift", name];
  return parts.filter(Boolean).join("+");
}

function commandFor(event) {
  const { target } = event;
  const name = nameOf(event);
  const isOwnKey = target.matches("button, a, input") && /^(Enter|Space|Arrow)/.test(name);
  if (event.isComposing || isOwnKey || document.querySelector("dialog[open]")) return undefined;
  const having = (kind) => Object.values(COMMANDS).find((own) => own[kind]?.includes(name));
  return (!target.dataset.role && having("keys")) || having("typing");
}

function fillToolbarAndHelp() {
  const listed = Object.entries(COMMANDS);
  byId("tools").replaceChildren(...listed.filter(([, own]) => own.button).map(([name, own]) => {
    const title = `${own.about} (${shown(own.keys ?? own.typing)})`;
    const button = element("button", own.button, { title, className: own.apart ? "apart" : "" });
    button.dataset.command = name;
    return button;
  }));
  byId("keys").querySelector("tbody").replaceChildren(...listed.map(([, own]) => {
    const row = element("tr", "");
    row.append(...[own.about, shown(own.keys ?? own.typing), shown(own.typing)].map((text) => element("td", text)));
    return row;
  }));
}

export const buttonOf = (name) => document.querySelector(`[data-command=${name}]`);

export function bindCommands(editor, signal) {
  const on = (target, name, handler) => target.addEventListener(name, handler, { signal });
  fillToolbarAndHelp();
  on(byId("tools"), "mousedown", (event) => event.preventDefault()); // the caret stays where it is
  on(byId("editor"), "click", ({ target }) => COMMANDS[target.dataset.command]?.run(editor));
  on(document, "keydown", (event) => {
    const command = commandFor(event);
    if (command) event.preventDefault();
    command?.run(editor);
  });
}
