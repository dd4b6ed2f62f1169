// What surrounds the editor: the name, the state of saving and drafting, and the downloads.

import { download } from "./api.js";
import { buttonOf } from "./commands.js";
import { byId } from "./dom.js";
import { isChecked } from "./segments.js";

function setText(element, text) {
  if (element.textContent !== text) element.textContent = text; // or a screen reader repeats it
}

function summary({ ordered }, doubtful, { drafting, document: { is_segmented: isSegmented } }) {
  if (!isSegmented) return drafting ? "Looking for speech…" : "No segments yet";
  if (!ordered.length) return "No speech was heard. You can add segments yourself.";
  const counts = { checked: ordered.filter(isChecked).length, doubtful };
  const parts = Object.entries(counts).map(([name, count]) => `${count} ${name}`);
  return [`${ordered.length} segment${ordered.length === 1 ? "" : "s"}`, ...parts].join(" · ");
}

export function showStatus({ segments, sync }) {
  const { state, failure, isSaved } = sync;
  const { ordered } = segments;
  const waiting = ordered.filter((row) => row.pending).length;
  const doubtful = ordered.filter((row) => segments.isDoubtful(row)).length;
  setText(byId("name"), state.document.name);
  document.title = `${state.document.name} · espst`;
  setText(byId("saved"), isSaved ? "Saved" : failure ? "Not saved yet" : "Saving…");
  byId("saved").classList.toggle("failed", Boolean(failure) && !isSaved);
  setText(byId("counts"), failure?.message || state.error || summary(segments, doubtful, state));
  byId("progress").hidden = buttonOf("cancel").hidden = !state.drafting;
  if (ordered.length) byId("progress").value = 1 - waiting / ordered.length;
  else byId("progress").removeAttribute("value");
  buttonOf("resume").hidden = state.drafting || (!waiting && state.document.is_segmented);
  const enabled = { undo: segments.canUndo, redo: segments.canRedo, doubtful };
  for (const [name, isOn] of Object.entries(enabled)) buttonOf(name).disabled = !isOn;
}

export function bindDownloads(sync, signal) {
  byId("wav").href = `${sync.path}/sound`;
  byId("downloads").addEventListener("click", async ({ target }) => {
    if (!target.dataset.query) return;
    byId("downloads").close();
    await sync.now();
    await download(`${sync.path}/download?${target.dataset.query}`);
  }, { signal });
}
