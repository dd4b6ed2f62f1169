// Shows the library, or the recording whose id follows the # of the address.

import { json } from "./api.js";
import { byId, notify } from "./dom.js";
import { openEditor } from "./editor.js";
import { prepareLibrary, showLibrary } from "./library.js";

addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  notify(event.reason.message);
});
byId("notice").querySelector("button").onclick = () => notify("");

const models = (await json("v1/models")).data;
let leaving = new AbortController();

async function route() {
  leaving.abort();
  leaving = new AbortController();
  const id = location.hash.match(/^#([0-9a-f]+)$/)?.[1];
  byId("library").hidden = Boolean(id);
  byId("editor").hidden = !id;
  document.title = "espst";
  if (!id) return showLibrary();
  notify("");
  try {
    await openEditor(id, models, leaving.signal);
  } catch (error) {
    location.replace("#");
    throw error;
  }
}

prepareLibrary(models);
addEventListener("hashchange", route);
route();
