// What every part of the page shows in the same way. Text is only ever set as textContent.

export const byId = (id) => document.getElementById(id);

export const fromTemplate = (id) => byId(id).content.firstElementChild.cloneNode(true);

export function element(tag, text, properties = {}) {
  return Object.assign(document.createElement(tag), { textContent: text }, properties);
}

export function notify(message) {
  byId("notice").querySelector("p").textContent = message;
  byId("notice").hidden = !message;
}

/** Format seconds as 1:02:03 or 2:03, with `digits` decimals. */
export function clock(seconds, digits = 0) {
  const time = Math.floor(seconds * 10 ** digits + 1e-6) / 10 ** digits;
  const [hours, minutes] = [Math.floor(time / 3600), Math.floor(time / 60) % 60];
  const rest = (time % 60).toFixed(digits).padStart(digits ? digits + 3 : 2, "0");
  return hours ? `${hours}:${String(minutes).padStart(2, "0")}:${rest}` : `${minutes}:${rest}`;
}

export const clamp = (value, lowest, highest) => Math.max(Math.min(value, highest), lowest);
