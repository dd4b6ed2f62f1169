// Calls to the server. A failure throws an Error with a message for the user.

const UNREACHABLE = "The server does not answer. Is espst serve still running?";

function failure(status, body) {
  return Object.assign(new Error(body?.error?.message ?? UNREACHABLE), { status });
}

export async function request(path, method = "GET", content = undefined) {
  const headers = { "Content-Type": "application/json" };
  // Half of a surrogate pair, which an editor may leave behind, is no text to the server.
  const body = JSON.stringify(content, (_, own) => own?.toWellFormed?.() ?? own);
  const response = await fetch(path, { method, headers, body }).catch(() => null);
  if (response?.ok) return response;
  throw failure(response?.status, await response?.json().catch(() => null));
}

export const json = async (...details) => (await request(...details)).json();

/** Resolve to null if it is cancelled. Unlike fetch, XMLHttpRequest tells how far it has got. */
export function upload(form, onProgress, signal) {
  const call = Object.assign(new XMLHttpRequest(), { responseType: "json" });
  return new Promise((resolve, reject) => {
    call.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    call.onabort = () => resolve(null);
    call.onload = call.onerror = () =>
      call.status === 200 ? resolve(call.response) : reject(failure(call.status, call.response));
    signal.onabort = () => call.abort();
    call.open("POST", "documents");
    call.send(form);
  });
}

export async function download(path) {
  const response = await request(path);
  const name = decodeURIComponent(response.headers.get("Content-Disposition").split("''")[1]);
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
