// Runs on the audio thread, and posts the microphone's sound as 16-bit samples, ten times a second.

class PcmProcessor extends AudioWorkletProcessor {
  #chunk = new Int16Array(Math.round(sampleRate / 10));
  #filled = 0;

  process([[samples = []]]) {
    for (const sample of samples) {
      this.#chunk[this.#filled++] = Math.max(Math.min(Math.round(32768 * sample), 32767), -32768);
      if (this.#filled < this.#chunk.length) continue;
      this.port.postMessage(this.#chunk);
      this.#filled = 0;
    }
    return true;
  }
}

registerProcessor("pcm", PcmProcessor);
