"""A language of tones, which a tiny model learns from sound. Each letter means a colour."""

import itertools

import numpy as np
import soundfile

from toy import CHECKOUT

PACK = CHECKOUT / "test/fixtures/format1/tones.espst"
RATE = 16_000
TONE, MARGIN = 0.25, 0.2  # seconds
PITCHES = {"a": 400, "b": 800, "c": 1400, "d": 2300}
COLOURS = {"a": "rouge", "b": "vert", "c": "bleu", "d": "doré"}


def translation(letters):
    return " ".join(COLOURS[letter] for letter in letters).capitalize() + "."


def hiss(seconds, level=1e-3, rate=RATE):
    return np.random.default_rng(0).normal(0, level, round(seconds * rate))


def _tones(letters, rate):
    time = np.arange(round(TONE * rate)) / rate
    swell = 0.3 * np.sin(np.pi * time / TONE)
    return np.concatenate([swell * np.sin(2 * np.pi * PITCHES[own] * time) for own in letters])


def say(letters, rate=RATE):
    samples = np.pad(_tones(letters, rate), round(MARGIN * rate))
    return samples + hiss(len(samples) / rate, rate=rate)


def talk(sentences, pause=1.0, rate=RATE):
    """Return the samples, and when each sentence's tones start and end."""
    parts, times, now = [], [], 0
    for letters in sentences:
        times.append((now + MARGIN, now + MARGIN + TONE * len(letters)))
        parts += [say(letters, rate), hiss(pause, rate=rate)]
        now = times[-1][1] + MARGIN + pause
    return np.concatenate(parts), times


def write(path, samples, rate=RATE, **details):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate, **details)
    return path


def letters_in(path):
    """Hear speech at 8 kHz: name the pitch of each 25 ms that is loud, and keep those that last."""
    samples, rate = soundfile.read(path)
    spectra = abs(np.fft.rfft(samples[: len(samples) // 200 * 200].reshape(-1, 200)))
    peaks = spectra.argmax(axis=1)[spectra.max(axis=1) > 0.05 * spectra.max()] * rate / 200
    heard = (min(PITCHES, key=lambda own: abs(PITCHES[own] - peak)) for peak in peaks)
    return "".join(letter for letter, run in itertools.groupby(heard) if len(list(run)) > 2)


def encoded(stream, samples, delay=0):
    """Return the packets of mono samples, which start `delay` seconds in."""
    import av  # which `make check-gpu` does without

    frame = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), "fltp", "mono")
    frame.sample_rate, frame.pts = stream.rate, delay * stream.rate
    return [*stream.encode(frame), *stream.encode()]


def write_video(path, samples, delay):
    """The sound starts `delay` seconds after the picture."""
    import av

    with av.open(path, "w") as container:
        picture = container.add_stream("mpeg4", rate=1, width=16, height=16)
        sound = container.add_stream("aac", rate=48_000, layout="mono") if len(samples) else None
        container.mux([*picture.encode(av.VideoFrame(16, 16, "yuv420p")), *picture.encode()])
        if sound:
            container.mux(encoded(sound, samples, delay))
    return path


def sentences(count):
    """Return distinct ones."""
    random, found = np.random.default_rng(0), {}
    while len(found) < count:
        found["".join(random.choice(list(PITCHES), random.integers(2, 7)))] = None
    return list(found)


def write_table(path, count, transcripts=True):
    rows = ["audio,translation,transcript"]
    random = np.random.default_rng(0)
    for letters in sentences(count):
        rate = int(random.choice([8000, RATE, RATE, 48_000]))
        samples = np.pad(_tones(letters, rate), random.integers(rate // 20, rate * 0.7, 2))
        samples += hiss(len(samples) / rate, 10 ** random.uniform(-4, -2.5), rate)
        write(path.parent / f"sounds/{letters}.wav", samples, rate)
        heard = " ".join(letters) if transcripts else ""
        rows.append(f"sounds/{letters}.wav,{translation(letters)},{heard}")
    path.write_text("\n".join(rows) + "\n", encoding="utf-8")
    return path
