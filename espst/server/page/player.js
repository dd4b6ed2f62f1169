// Play a stretch of the recording. It sends a `time` event whenever the playhead moves.

export class Player extends EventTarget {
  #audio = new Audio();
  #end = Infinity;

  constructor(url, signal) {
    super();
    this.#audio.src = url;
    this.#audio.onplay = () => this.#follow();
    // A tab in the background gets no animation frames.
    this.#audio.ontimeupdate = this.#audio.onpause = () => this.#check();
    signal.addEventListener("abort", () => this.pause());
  }

  get time() { return this.#audio.currentTime; }

  get isPlaying() { return !this.#audio.paused; }

  play(start, end = Infinity) {
    this.#end = end;
    this.#audio.currentTime = start;
    return this.#audio.play().catch((error) => {
      if (error.name !== "AbortError") throw new Error(`The sound cannot be played: ${error.message}`);
    });
  }

  pause() {
    this.#audio.pause();
  }

  #check() {
    if (this.time >= this.#end) this.pause();
    this.dispatchEvent(new Event("time"));
  }

  #follow() {
    this.#check();
    if (this.isPlaying) requestAnimationFrame(() => this.#follow());
  }
}
