"""Write noise sets and noisy copies of a data directory, and score a copy against the clean."""

import functools
import io
import logging
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile

from espst.audio.preprocess import Waveform
from espst.audio.recordings import read_source
from espst.audio.sound import Samples
from espst.base.errors import InputError, first_few
from espst.base.writing import atomic_open, safe_file_name
from espst.enhancement.noise import SHARES, Noises, share, synthetic_noises
from espst.enhancement.scores import si_sdr, stoi
from espst.kaldi.datadir import FEATURE_TABLES, DataDir
from espst.kaldi.matrices import Matrix

logger = logging.getLogger(__name__)

_LEAST_VOICES, _MOST_VOICES = 10, 2000
_SLACK = Waveform.fs // 100  # resamplers disagree by a few samples


def _utterances(data: DataDir) -> Iterator[tuple[str, Samples]]:
    """Yield each utterance's id and samples (16 kHz, full scale 1), sorted by id."""
    data.validate(ignore=FEATURE_TABLES)
    if "utt2speed" in data.tables:
        raise InputError(f"{data.path}: is speed-perturbed; give the original directory")
    read = functools.lru_cache(1)(read_source)
    for key, segment in sorted(data.segments().items()):
        try:
            clip = read(data.table("wav.scp")[segment.recording], segment.channel).cut(segment)
        except (InputError, ValueError) as error:
            raise InputError(f"{data.path}: {key}: {error}") from None
        yield key, Waveform.samples_of(clip)


def _write(path: Path, samples: Matrix) -> Path:
    # A loud mixture is stored as float, since scaling it down would mismatch its clean copy.
    subtype = "FLOAT" if np.abs(samples).max(initial=0) > 1 else "PCM_16"
    soundfile.write(wav := io.BytesIO(), samples, Waveform.fs, subtype, format="WAV")
    with atomic_open(path) as file:
        file.write(wav.getbuffer())
    return path


def write_synthetic_noise(speech: DataDir, folder: Path, seed: int) -> None:
    step = -(-len(speech.utterances) // _MOST_VOICES)
    sample = _utterances(speech.subset(speech.utterances[::step]))
    voices = [samples for _, samples in sample if samples.size and samples.std()]
    if len(voices) < _LEAST_VOICES:
        raise InputError(f"{speech.path}: babble takes {_LEAST_VOICES} utterances; give more")
    for name in SHARES:
        for stem, samples in synthetic_noises(voices, name, seed):
            _write(folder / name / f"{stem}.wav", samples)


def write_divided_noise(noises: Noises, folder: Path) -> None:
    """Divide every noise recording in time among the train, valid and test sets."""
    for number, samples in enumerate(noises.recordings):
        for name in SHARES:
            if (part := samples[share(samples, name)]).any():
                _write(folder / name / f"{number:05}.wav", part / np.abs(part).max())


def write_noisy(clean: DataDir, folder: Path, noises: Noises, seed: int) -> None:
    sources = {}
    for key, samples in _utterances(clean):
        noisy = noises.added_to(samples, np.random.default_rng([seed, zlib.crc32(key.encode())]))
        sources[key] = str(_write(folder / "wav" / f"{safe_file_name(key)}.wav", noisy))
    kept = (
        n
        for n in clean.tables
        if clean.index_of(n) != "recording" and n not in ("segments", *FEATURE_TABLES)
    )
    tables = {name: clean.tables[name] for name in kept} | {"wav.scp": sources}
    DataDir(folder, tables).write(folder)


def sound_scores(clean: DataDir, other: DataDir) -> dict[str, float]:
    """Return SI-SDR and STOI of `other` against `clean`, averaged over utterances."""
    if unmatched := sorted(set(clean.utterances) ^ set(other.utterances)):
        raise InputError(f"{other.path} and {clean.path} do not both have {first_few(unmatched)}")
    ratios, intelligibility = [], {}
    for (key, expected), (_, found) in zip(_utterances(clean), _utterances(other), strict=True):
        if abs(len(expected) - len(found)) > _SLACK or not expected.any():
            raise InputError(f"{other.path}: {key} differs in length from the clean, or is silent")
        expected, found = expected[: len(found)], found[: len(expected)]
        ratios.append(si_sdr(found, expected))
        intelligibility[key] = stoi(found, expected, Waveform.fs)
    if brief := [key for key, value in intelligibility.items() if value is None]:
        logger.warning(
            "%s: STOI leaves out %s, with too little speech", clean.path, first_few(brief)
        )
    known = [value for value in intelligibility.values() if value is not None]
    return {"si_sdr": float(np.mean(ratios))} | ({"stoi": float(np.mean(known))} if known else {})
