"""Join utterances into one recording, as the benchmarks of long recordings need."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import soundfile

from espst.audio.recordings import Recording, resample
from espst.audio.sound import Samples

RATE = 16_000
PAUSES = 0.5, 1.5  # seconds


def joined(clips: Iterable[Recording]) -> tuple[Samples, list[float]]:
    """Return them with digital silence after each, and the times of their starts and of the end."""
    random, parts, starts = np.random.default_rng(0), [], [0.0]
    for clip in clips:
        pause = np.zeros(round(random.uniform(*PAUSES) * RATE), np.float32)
        parts += [resample(*clip, RATE), pause]
        starts.append(starts[-1] + (len(parts[-2]) + len(pause)) / RATE)
    return np.concatenate(parts), starts


def write_wav(path: Path, samples: Samples) -> Path:
    soundfile.write(path, samples.clip(-32768, 32767).astype(np.int16), RATE)
    return path


def mboshi_recordings(corpus: Path, name: str) -> list[Path]:
    return sorted((corpus / "full_corpus_newsplit" / name).glob("*.wav"), key=lambda own: own.stem)
