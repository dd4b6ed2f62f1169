// The first screen: add a recording, or open one that is kept.

import { json, request, upload } from "./api.js";
import { byId, clock, element, fromTemplate, notify } from "./dom.js";
import { record } from "./live.js";
import { forgetUnsaved } from "./sync.js";

const TIERS = /\.(eaf|textgrid)$/i;
const SUBTITLES = /\.(srt|vtt)$/i;

let chosen = {};

export function prepareLibrary(models) {
  byId("model").append(...models.map(({ id }) => element("option", id, { value: id })));
  byId("choose").onclick = () => byId("files").click();
  byId("record").onclick = ({ target }) => {
    target.disabled = true; // the microphone takes a moment to open
    return record(models[byId("model").selectedIndex]).finally(() => {
      target.disabled = false;
      return showLibrary();
    });
  };
  byId("files").onchange = ({ target }) => {
    const files = [...target.files];
    target.value = "";
    return take(files);
  };
  byId("reading").onsubmit = (event) => {
    event.preventDefault();
    return send();
  };
  // Anywhere on the page, since a browser would otherwise leave it to open the file.
  for (const name of ["dragover", "dragleave", "drop"]) addEventListener(name, onDrag);
}

function onDrag(event) {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  byId("drop").classList.toggle("over", event.type === "dragover");
  const isFree = byId("live").hidden && byId("upload").hidden;
  if (event.type !== "drop" || !isFree) return;
  location.hash = "";
  take([...event.dataTransfer.files]);
}

/** The annotations may come before their recording, since they often lie in another folder. */
async function take(files) {
  const annotations = files.filter(({ name }) => TIERS.test(name) || SUBTITLES.test(name));
  const recordings = files.filter((file) => !annotations.includes(file));
  if (annotations.length > 1 || recordings.length > 1) {
    return notify("Give one recording at a time, with at most one file of annotations.");
  }
  const waiting = chosen.recording ? undefined : chosen.annotations;
  chosen = { recording: recordings[0], annotations: annotations[0] ?? waiting };
  notify("");
  byId("reading").reset();
  if (!chosen.recording) return ask(`Now add the recording of ${chosen.annotations.name}.`);
  if (!SUBTITLES.test(chosen.annotations?.name)) return send();
  return ask(`What do the subtitles in ${chosen.annotations.name} hold?`, "subtitles");
}

function ask(question, fields) {
  const form = byId("reading");
  byId("reading-question").textContent = question;
  for (const own of form.querySelectorAll("fieldset")) own.hidden = own.id !== fields;
  form.querySelector("button").hidden = !fields;
  form.hidden = false;
  if (fields) byId(fields).querySelector("input").focus();
}

async function send() {
  const form = new FormData(byId("reading"));
  form.set("model", byId("model").value);
  for (const [name, file] of Object.entries(chosen)) if (file) form.set(name, file);
  const [bar, cancel] = byId("upload").children;
  const cancelling = new AbortController();
  const show = (share) => (share < 1 ? (bar.value = share) : bar.removeAttribute("value"));
  cancel.onclick = () => cancelling.abort();
  setBusy(true);
  try {
    const added = await upload(form, show, cancelling.signal);
    chosen = {};
    if (added) location.hash = added.id;
  } catch (error) {
    if (!TIERS.test(chosen.annotations?.name) || !error.message.includes(" tier")) throw error;
    ask(error.message, "tiers");
  } finally {
    setBusy(false);
  }
}

function setBusy(isBusy) {
  byId("upload").hidden = !isBusy;
  byId("choose").disabled = byId("record").disabled = isBusy;
  byId("reading").hidden ||= isBusy;
}

export async function showLibrary() {
  const documents = await json("documents");
  byId("documents").replaceChildren(...documents.map(listed));
  byId("kept").hidden = !documents.length;
}

function listed({ id, name, seconds, created }) {
  const item = fromTemplate("document");
  const [link, details, remove] = item.children;
  Object.assign(link, { href: `#${id}`, textContent: name });
  details.textContent = `${clock(seconds)} · ${new Date(1000 * created).toLocaleDateString()}`;
  remove.onclick = async () => {
    if (!confirm(`Delete the server's copy of ${name}, with your corrections?`)) return;
    await request(`documents/${id}`, "DELETE");
    forgetUnsaved(id);
    await showLibrary();
  };
  return item;
}
