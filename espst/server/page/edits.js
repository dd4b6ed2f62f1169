// The rows that an edit makes of others. These functions change nothing themselves.

import { clamp } from "./dom.js";
import { isOwn, ROLES } from "./segments.js";

const SHORTEST = 0.05; // seconds
const NEW_SECONDS = 2;

const rounded = (seconds) => Math.round(1000 * seconds) / 1000;

// Not crypto.randomUUID, which a page that is served on a network lacks.
const newId = () => crypto.getRandomValues(new BigUint64Array(1))[0].toString(16);

function timed(row, start, end) {
  [start, end] = [rounded(start), rounded(end)];
  return { ...row, start, end, pending: row.pending && [start, end] };
}

export const withText = (row, role, text) =>
  ({ ...row, [role]: text, checked: [...new Set([...row.checked, role])] });

/** A row with no text at all is accepted as having none. */
export function accepted(row) {
  const filled = ROLES.filter((role) => row[role] || row.checked.includes(role));
  return { ...row, checked: filled.length ? filled : ROLES };
}

const writtenIn = (...rows) => ROLES.filter((role) => rows.some((row) => row[role] && isOwn(row, role)));

/** The texts that are checked stay. If both are, the user must mean them too. */
export function toDraft(row) {
  const kept = row.checked.filter((role) => row[role]);
  return { ...row, checked: kept.length === ROLES.length ? [] : kept, written: [], pending: [row.start, row.end] };
}

/** Return the space nearest to a share of the text, or in a script without spaces, a word's start. */
function wordEdge(text, share) {
  const spaces = [...text.matchAll(/\s/g)];
  const words = spaces.length ? spaces : [...new Intl.Segmenter([], { granularity: "word" }).segment(text)];
  const distance = (index) => Math.abs(index - share * text.length);
  const edges = [...words.map(({ index }) => index), 0, text.length];
  return edges.reduce((best, own) => (distance(own) < distance(best) ? own : best));
}

/** Cut at the playhead and the caret, and guess whichever of them is not in the row. */
export function split(row, playhead, caret) {
  const length = row.end - row.start;
  if (length < 2 * SHORTEST) return [];
  const isInside = row.start + SHORTEST <= playhead && playhead <= row.end - SHORTEST;
  const guess = row.start + length * (caret ? caret.offset / (row[caret.role].length || 1) : 0.5);
  const time = isInside ? playhead : clamp(guess, row.start + SHORTEST, row.end - SHORTEST);
  const own = { ...row, nearest: "", written: writtenIn(row) };
  const halves = [timed(own, row.start, time), timed({ ...own, id: newId() }, time, row.end)];
  for (const role of ROLES) {
    const text = row[role];
    const at = role === caret?.role ? caret.offset : wordEdge(text, (time - row.start) / length);
    [halves[0][role], halves[1][role]] = [text.slice(0, at).trim(), text.slice(at).trim()];
  }
  // A text or a time that is cut by a guess must be checked again before it is trained on.
  const isExact = (role) => role === caret?.role && isInside && halves.every((half) => half[role]);
  const checked = row.checked.filter(isExact);
  return halves.map((half) => ({ ...half, checked }));
}

export function merged(first, second) {
  const both = [first, second];
  const row = { ...first, nearest: "", confidence: Math.min(first.confidence, second.confidence) };
  for (const role of ROLES) row[role] = both.map((own) => own[role]).filter(Boolean).join(" ");
  row.checked = first.checked.filter((role) => second.checked.includes(role));
  row.written = writtenIn(first, second);
  row.pending = first.pending ?? second.pending;
  return timed(row, first.start, Math.max(first.end, second.end));
}

/** Move a row's `edge`, "start" or "end". A neighbour that it touches or runs into moves too. */
export function moved(row, edge, time, neighbour, duration) {
  const [sign, facing] = edge === "end" ? [1, "start"] : [-1, "end"];
  const gap = neighbour?.speaker === row.speaker ? sign * (neighbour[facing] - row[edge]) : -1;
  const limits = [row[facing] + sign * SHORTEST, gap >= 0 ? neighbour[edge] - sign * SHORTEST : sign * duration];
  time = clamp(time, Math.max(Math.min(...limits), 0), Math.max(...limits));
  const at = (own, name) => (name === "end" ? timed(own, own.start, time) : timed(own, time, own.end));
  const follows = gap === 0 || (gap > 0 && sign * (time - neighbour[facing]) > 0);
  return [at(row, edge), ...(follows ? [at(neighbour, facing)] : [])].filter((own) => own.end > own.start);
}

/** Return a new row in the first gap from `time` on, if there is one. */
export function inserted(ordered, time, duration) {
  let [start, end] = [time, duration];
  for (const row of ordered) {
    if (row.start >= start + SHORTEST) {
      end = row.start;
      break;
    }
    start = Math.max(start, row.end);
  }
  const texts = { transcript: "", translation: "", nearest: "", speaker: "" };
  const row = { ...texts, id: newId(), confidence: 1, checked: [], written: [], pending: null };
  return end - start >= SHORTEST && timed(row, start, Math.min(start + NEW_SECONDS, end));
}
