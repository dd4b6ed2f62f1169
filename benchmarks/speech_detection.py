"""Compare the two VADs on Mboshi: clean, in noise, over music, and with a quiet second speaker.

python speech_detection.py CORPUS MUSIC_FILE...
"""

import argparse
import itertools
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from joined_speech import RATE, joined, mboshi_recordings
from measuring import print_heading, print_row

from espst.audio.energy_vad import FRAME
from espst.audio.recordings import Recording, read_file, resample
from espst.audio.segmentation import DurationPrior, find_spans
from espst.audio.sound import BLOCK, Samples
from espst.audio.vad import detect_speech
from espst.decoding.options import VADS

SNR, QUIET = 10, 30  # dB

Condition = tuple[str, Samples, list[float], list[Recording]]  # with the utterances' starts


def segments(samples: Samples, vad: str, prior: DurationPrior) -> np.ndarray:
    """Return their starts and ends (segments, 2), in seconds."""
    blocks = (samples[at : at + BLOCK].astype(np.float32) for at in range(0, len(samples), BLOCK))
    spans = find_spans(detect_speech(blocks, RATE, vad), prior)
    return FRAME * np.array([span[1:3] for span in spans]).reshape(-1, 2)


def with_background(speech: Samples, background: Samples) -> Samples:
    background = np.resize(background, len(speech))
    level = speech[speech != 0].std() / background.std() * 10 ** (-SNR / 20)
    return speech + level * background


def trimmed(clip: Recording) -> Recording:
    regions = detect_speech([clip.samples], clip.rate, "energy").regions or [(0, 50)]
    first, last = (round(frame * FRAME * clip.rate) for frame in (regions[0][0], regions[-1][1]))
    return Recording(clip.samples[first:last], clip.rate)


def conditions(clips: list[Recording], music: Samples) -> Iterator[Condition]:
    speech, starts = joined(clips)
    noise = np.random.default_rng(0).normal(size=len(speech))
    yield "Clean", speech, starts, clips
    yield f"White noise at {SNR} dB", with_background(speech, noise), starts, clips
    yield f"Music at {SNR} dB", with_background(speech, music), starts, clips
    pairs = zip(map(trimmed, clips), itertools.cycle([1, 10 ** (-QUIET / 20)]))
    turns, starts = joined(clips := [Recording(own.samples * by, own.rate) for own, by in pairs])
    yield (
        f"Quick turns, every second {QUIET} dB down",
        turns + 3 * noise[: len(turns)],
        starts,
        clips,
    )


def outcome(found: np.ndarray, starts: list[float], clips: list[Recording]) -> str:
    """Count the utterances with just one segment's midpoint, and those whose middle has none."""
    counts = np.histogram(found.mean(axis=1), starts)[0]
    middles = np.array(starts[:-1])[:, None] + np.outer([own.seconds for own in clips], [0.3, 0.7])
    touched = ((found[:, 0] < middles[:, 1:]) & (found[:, 1] > middles[:, :1])).any(axis=1)
    return f"{(counts == 1).sum()} whole, {(~touched).sum()} missed"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("music", type=Path, nargs="+", help="instrumental music")
    parser.add_argument("--tuning", action="store_true", help="use a part of train, and not dev")
    arguments = parser.parse_args()
    train = mboshi_recordings(arguments.corpus, "train")
    prior = DurationPrior.of(np.array([read_file(path).seconds for path in train[:100]]))
    paths = train[100::9] if arguments.tuning else mboshi_recordings(arguments.corpus, "dev")
    clips = list(map(read_file, paths))
    music = np.concatenate([resample(*read_file(path), RATE) for path in arguments.music])
    took = dict.fromkeys(VADS, 0.0)
    print_heading(f"Input ({len(clips)} utterances)", *VADS)
    for name, samples, starts, spoken in conditions(clips, music):
        cells = []
        for vad in VADS:
            started = time.process_time()
            cells.append(outcome(segments(samples, vad, prior), starts, spoken))
            took[vad] = (time.process_time() - started) * 3600 / starts[-1]
        print_row(name, *cells)
    heard = (np.diff(segments(music, vad, prior)).sum() for vad in VADS)
    print_row(f"{len(music) / RATE:.0f} s of music", *(f"{own:.1f} s of segments" for own in heard))
    print_row("CPU time for an hour", *(f"{own:.1f} s" for own in took.values()))


if __name__ == "__main__":
    main()
