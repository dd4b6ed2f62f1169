// The waveform with the segments on it. Only the stretch in view is drawn.

import { byId, clamp, clock } from "./dom.js";
import { isChecked } from "./segments.js";

const PEAKS_A_SECOND = 100;
const PIXELS_A_SECOND = 50;
const SPANS = [1, 600]; // seconds in view
const RULER = 16; // pixels
const TICKS = [0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300];
const GRIP = { mouse: 6, touch: 14, pen: 8 }; // pixels

export class Waveform {
  #canvas = byId("waveform");
  #editor;
  #from = 0;
  #span;
  #isDue = false;
  peaks = new Uint8Array();

  constructor(editor, signal) {
    this.#editor = editor;
    this.#span = clamp(this.#canvas.clientWidth / PIXELS_A_SECOND, 1, editor.duration);
    const resizing = new ResizeObserver(() => this.redraw());
    resizing.observe(this.#canvas);
    signal.addEventListener("abort", () => resizing.disconnect());
    const on = (target, name, handler) => target.addEventListener(name, handler, { signal });
    on(matchMedia("(prefers-color-scheme: dark)"), "change", () => this.redraw());
    on(byId("scroll"), "input", ({ target }) => this.#scrollTo(target.valueAsNumber));
    on(this.#canvas, "wheel", (event) => this.#onWheel(event));
    on(this.#canvas, "pointerdown", (event) => this.#onPress(event));
    on(this.#canvas, "pointermove", (event) => {
      this.#canvas.style.cursor = this.#edgeAt(event) ? "col-resize" : "pointer";
    });
  }

  get #scale() { return this.#canvas.clientWidth / this.#span; }

  #timeAt = ({ clientX }) => this.#from + (clientX - this.#canvas.getBoundingClientRect().left) / this.#scale;

  #inView = () => this.#editor.segments.ordered.filter((row) => row.end > this.#from && row.start < this.#from + this.#span);

  #scrollTo(from) {
    this.#from = clamp(from, 0, this.#editor.duration - this.#span);
    this.redraw();
  }

  reveal(start, end = start) {
    const isShown = this.#from <= start && Math.min(end, start + 0.8 * this.#span) <= this.#from + this.#span;
    isShown ? this.redraw() : this.#scrollTo(start - 0.1 * this.#span);
  }

  zoom(factor, time = this.#editor.selected?.start ?? this.#from) {
    const share = clamp((time - this.#from) / this.#span, 0, 1);
    this.#span = clamp(this.#span / factor, SPANS[0], Math.min(SPANS[1], this.#editor.duration));
    this.#scrollTo(time - share * this.#span);
  }

  #onWheel(event) {
    event.preventDefault();
    if (event.ctrlKey) this.zoom(Math.exp(-clamp(event.deltaY, -30, 30) / 100), this.#timeAt(event));
    else this.#scrollTo(this.#from + (event.deltaX + event.deltaY) / this.#scale);
  }

  #edgeAt(event) {
    const time = this.#timeAt(event);
    const { selected } = this.#editor;
    const rows = [...(selected ? [selected] : []), ...this.#inView()];
    const edges = rows.flatMap((row) => ["start", "end"].map((edge) => ({ row, edge })));
    return edges.find(({ row, edge }) => Math.abs(row[edge] - time) * this.#scale <= (GRIP[event.pointerType] ?? GRIP.mouse));
  }

  /** A drag moves a boundary, or else the view. A click plays. */
  #onPress(press) {
    if (press.button) return;
    const [grip, from, gesture] = [this.#edgeAt(press), this.#from, Symbol()];
    let hasMoved = false;
    press.preventDefault();
    this.#canvas.setPointerCapture(press.pointerId);
    this.#canvas.onpointermove = (event) => {
      hasMoved ||= Math.abs(event.clientX - press.clientX) > 3;
      if (hasMoved && grip) this.#editor.move(grip.row.id, grip.edge, this.#timeAt(event), gesture);
      else if (hasMoved) this.#scrollTo(from - (event.clientX - press.clientX) / this.#scale);
    };
    this.#canvas.onlostpointercapture = () => {
      this.#canvas.onpointermove = null;
      if (!hasMoved) this.#editor.listenAt(this.#timeAt(press));
    };
  }

  redraw() {
    if (this.#isDue) return;
    this.#isDue = true;
    requestAnimationFrame(() => {
      this.#isDue = false;
      if (this.#canvas.clientWidth) this.#draw();
    });
  }

  #draw() {
    const { clientWidth: width, clientHeight: height } = this.#canvas;
    Object.assign(this.#canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    const style = getComputedStyle(this.#canvas);
    const pen = this.#canvas.getContext("2d");
    const use = (colour, alpha = 1) =>
      Object.assign(pen, { fillStyle: style.getPropertyValue(`--${colour}`), globalAlpha: alpha });
    const x = (time) => Math.round((time - this.#from) * this.#scale);
    pen.scale(devicePixelRatio, devicePixelRatio);
    this.#drawSegments(use, x, height - RULER);
    this.#drawPeaks(use("wave"), width, height - RULER);
    this.#drawRuler(use("faint"), x, height);
    use("alarm").fillRect(x(this.#editor.player.time) - 1, 0, 1.5, height - RULER);
    const max = Math.max(this.#editor.duration - this.#span, 0);
    Object.assign(byId("scroll"), { max, value: this.#from }).style.visibility = max > 0.01 ? "" : "hidden";
  }

  #drawSegments(use, x, height) {
    const { segments, selected } = this.#editor;
    for (const row of this.#inView()) {
      const drafted = segments.isDoubtful(row) ? "doubt" : row.pending ? "wave" : "accent";
      const colour = isChecked(row) ? "checked" : drafted;
      const [left, right, edge] = [x(row.start), x(row.end), row === selected ? 2 : 1];
      use(colour, row === selected ? 0.28 : 0.1).fillRect(left, 0, right - left, height);
      const pen = use(colour, row === selected ? 1 : 0.5);
      for (const at of [left, right - edge]) pen.fillRect(at, 0, edge, height);
    }
  }

  #drawPeaks(pen, width, height) {
    const index = (pixel) => Math.floor((this.#from + pixel / this.#scale) * PEAKS_A_SECOND);
    for (let pixel = 0; pixel < width; pixel++) {
      const own = this.peaks.subarray(index(pixel), Math.max(index(pixel + 1), index(pixel) + 1));
      const size = Math.max((Math.max(0, ...own) / 255) * (height - 8), 1);
      pen.rect(pixel, (height - size) / 2, 1, size);
    }
    pen.fill();
  }

  #drawRuler(pen, x, height) {
    const step = TICKS.find((own) => own * this.#scale >= 70) ?? TICKS.at(-1);
    pen.font = "11px system-ui, sans-serif";
    for (let tick = Math.floor(this.#from / step); tick * step < this.#from + this.#span; tick++) {
      pen.fillRect(x(tick * step), height - RULER, 1, 5);
      pen.fillText(clock(tick * step, Number(step < 1)), x(tick * step) + 4, height - 4);
    }
  }
}
