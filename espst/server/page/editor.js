// The editor of one recording: what is selected, and what each command does to it.

import { json, request } from "./api.js";
import { Characters } from "./characters.js";
import { bindCommands, buttonOf } from "./commands.js";
import * as edits from "./edits.js";
import { SegmentList } from "./list.js";
import { Player } from "./player.js";
import { isOwn, Segments } from "./segments.js";
import { bindDownloads, showStatus } from "./status.js";
import { Sync } from "./sync.js";
import { Waveform } from "./waveform.js";

export async function openEditor(id, models, signal) {
  const segments = new Segments();
  const sync = new Sync(id, segments, signal);
  await sync.now();
  if (signal.aborted) return;
  const model = models.find((own) => own.id === sync.state.document.model);
  const { waveform } = new Editor(segments, sync, model, signal);
  waveform.peaks = new Uint8Array(await (await request(`${sync.path}/peaks`)).arrayBuffer());
  if (!signal.aborted) waveform.redraw();
}

class Editor {
  #selectedId;
  #isPlayingOn = false;
  #outdated = new Set(); // the ids of rows whose new translation has not come

  constructor(segments, sync, model, signal) {
    Object.assign(this, { segments, sync, model });
    this.player = new Player(`${sync.path}/sound`, signal);
    this.waveform = new Waveform(this, signal);
    this.list = new SegmentList(this, signal);
    this.characters = new Characters(model, signal);
    bindCommands(this, signal);
    bindDownloads(sync, signal);
    segments.addEventListener("change", () => this.#show(), { signal });
    sync.addEventListener("state", () => showStatus(this), { signal });
    this.player.addEventListener("time", () => this.#onTime(), { signal });
    this.#show();
  }

  get duration() { return this.sync.state.document.seconds; }

  get selected() { return this.segments.get(this.#selectedId); }

  #show() {
    const isFirst = !this.#selectedId;
    this.#selectedId ??= this.segments.ordered[0]?.id;
    this.list.update();
    this.waveform.redraw();
    showStatus(this);
    if (isFirst && this.selected) this.list.focus(this.selected);
  }

  #onTime() {
    const { time, isPlaying } = this.player;
    const heard = isPlaying && this.#isPlayingOn && !this.list.caret && this.#rowAt(time);
    if (heard && heard !== this.selected) this.select(heard);
    isPlaying ? this.waveform.reveal(time) : this.waveform.redraw();
    buttonOf("play").textContent = isPlaying ? "Pause" : "Play";
  }

  #rowAt(time) {
    return [this.selected, ...this.segments.ordered].find((row) => row && row.start <= time && time < row.end);
  }

  /** `focus` is the text to type in, or true for the row itself, or false to leave the keyboard. */
  select(row, focus = true) {
    if (!row) return;
    this.#selectedId = row.id;
    this.list.update();
    this.waveform.reveal(row.start, row.end);
    if (focus) this.list.focus(row, focus === true ? null : focus);
  }

  play(row, from = row.start) {
    this.#isPlayingOn = false;
    return this.player.play(from, row.end);
  }

  toggle(playsOn = false) {
    const { player, selected } = this;
    if (player.isPlaying) return player.pause();
    const from = !selected || this.#rowAt(player.time + 0.05) === selected ? player.time : selected.start;
    if (selected && !playsOn) return this.play(selected, Math.max(from, selected.start));
    this.#isPlayingOn = true;
    return player.play(from);
  }

  /** A click plays a segment whole. Within the selected one or between two, it plays from there. */
  listenAt(time) {
    const row = this.#rowAt(time);
    const from = row && row !== this.selected ? row.start : time;
    this.select(row);
    const next = this.segments.ordered.find((own) => own.start > time);
    return this.play(row ?? { end: next?.start ?? Infinity }, from);
  }

  step(offset) {
    this.select(this.selected ? this.segments.neighbour(this.selected, offset) : this.segments.ordered[0]);
  }

  #goAndListen(row, role = this.list.caret && "transcript") {
    this.select(row, role ?? true);
    if (row) this.play(row);
  }

  nextDoubtful() {
    const { ordered } = this.segments;
    const at = ordered.indexOf(this.selected) + 1;
    this.#goAndListen([...ordered.slice(at), ...ordered.slice(0, at)].find((row) => this.segments.isDoubtful(row)));
  }

  type(row, role, text, gesture) {
    this.segments.edit([edits.withText(row, role, text)], { gesture });
  }

  /** A translation of the user's stays, and so does one whose transcript has moved on. */
  async retranslate({ id, transcript }) {
    const isWanted = (row) => row?.transcript === transcript && !isOwn(row, "translation");
    if (!this.model?.translates_text || !isWanted(this.segments.get(id))) return;
    this.#outdated.add(id);
    const draft = await json(`${this.sync.path}/translation`, "POST", { transcript });
    const row = this.segments.get(id);
    this.#outdated.delete(id);
    if (isWanted(row)) this.segments.amend({ ...row, ...draft });
  }

  /** Only the transcript is accepted while the translation may be about to change. */
  accept() {
    const { selected: row, list, segments } = this;
    if (!row) return;
    const isAlone = (list.caret?.role === "transcript" || this.#outdated.has(row.id)) && !row.checked.includes("translation");
    const own = isAlone ? edits.withText(row, "transcript", row.transcript) : edits.accepted(row);
    if (!row.pending && own.checked.join() !== row.checked.join()) segments.edit([own]);
    const next = segments.neighbour(this.selected, 1);
    next ? this.#goAndListen(next) : this.select(this.selected);
  }

  split() {
    const { caret } = this.list;
    const halves = this.selected ? edits.split(this.selected, this.player.time, caret) : [];
    if (!halves.length) return;
    this.segments.edit(halves);
    this.select(halves[1], caret?.role ?? true);
    if (caret?.role === "transcript") for (const half of halves) this.retranslate(half);
  }

  merge() {
    const { selected: row, segments } = this;
    const later = row ? segments.ordered.slice(segments.ordered.indexOf(row) + 1) : [];
    const next = later.find((own) => own.speaker === row.speaker);
    if (next) segments.edit([edits.merged(row, next)], { removed: [next.id] });
  }

  insert() {
    const { time } = this.player;
    const from = time && !this.#rowAt(time) ? time : this.selected?.end ?? 0;
    const row = edits.inserted(this.segments.ordered, from, this.duration);
    if (row) this.segments.edit([row]);
    this.select(row);
  }

  remove() {
    const { selected: row, segments } = this;
    if (!row) return;
    const other = segments.neighbour(row, 1) ?? segments.neighbour(row, -1);
    segments.edit([], { removed: [row.id] });
    this.select(other);
  }

  move(id, edge, time, gesture) {
    const row = this.segments.get(id);
    const neighbour = this.segments.neighbour(row, edge === "end" ? 1 : -1);
    this.#selectedId = id;
    this.segments.edit(edits.moved(row, edge, time, neighbour, this.duration), { gesture });
  }

  nudge(edge, seconds) {
    const row = this.selected;
    if (row) this.move(row.id, edge, row[edge] + seconds, `${row.id} ${edge}`);
    this.select(this.selected);
  }

  travel(direction) {
    const role = this.list.caret?.role;
    this.list.endTyping();
    this.select(this.segments[direction]() ?? this.selected ?? this.segments.ordered[0], role ?? true);
  }

  redraft() {
    if (this.selected) this.segments.edit([edits.toDraft(this.selected)]);
    return this.setDrafting(true);
  }

  setDrafting(isOn) {
    return this.sync.now(() => request(`${this.sync.path}/drafting`, isOn ? "PUT" : "DELETE"));
  }
}
