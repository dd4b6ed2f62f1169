"""Find the recordings of decoded utterances, and make them small enough for a page."""

import contextlib
import functools
import io
import logging
from collections.abc import Collection
from pathlib import Path

import numpy as np
import soundfile

from espst.audio.recordings import Recording, is_command, read_source, resample
from espst.base.errors import InputError, error_message
from espst.evaluation.plain_texts import data_of
from espst.kaldi.datadir import DataDir

logger = logging.getLogger(__name__)

_RATE, _LONGEST = 16_000, 60  # Hz, and seconds


def example_audio(decoding: Path, ids: Collection[str], pipes: bool) -> dict[str, bytes]:
    """Return MP3s by id, and warn of those that cannot be had."""
    is_synthesised = (decoding / "wav.scp").is_file()
    data = DataDir.read(decoding) if is_synthesised else data_of(decoding, ids)
    if not (data and "wav.scp" in data.tables):
        logger.warning(
            "%s: no data/SET above it has these utterances, so they do not play", decoding
        )
        return {}
    segments, sources, found, problems = data.segments(), data.table("wav.scp"), {}, []
    read = functools.lru_cache(1)(read_source)
    with contextlib.chdir(data.path.parents[1]):  # wav.scp's paths count from the recipe
        for key in sorted(ids, key=lambda key: segments[key].recording):
            segment = segments[key]
            try:
                if is_command(source := sources.get(segment.recording, "")) and not pipes:
                    raise InputError("wav.scp holds commands; give --pipes true to run them")
                found[key] = _mp3(read(source, segment.channel).cut(segment))
            except (InputError, OSError, ValueError) as error:
                problems.append(error_message(error))
    if problems:
        logger.warning("%s: %d utterances do not play: %s", data.path, len(problems), problems[0])
    return found


def _mp3(clip: Recording) -> bytes:
    samples = np.nan_to_num(resample(clip.samples[: _LONGEST * clip.rate], clip.rate, _RATE))
    samples = np.pad(samples, (0, _RATE // 10)) * 0.9 / max(np.abs(samples).max(initial=0), 1)
    soundfile.write(file := io.BytesIO(), samples, _RATE, format="MP3")
    return file.getvalue()
