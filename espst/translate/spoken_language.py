"""Have Whisper decide a recording's language once, from its first half minute of speech."""

import itertools
from collections.abc import Iterator

import numpy as np
import torch

from espst.audio.recordings import Recording
from espst.base.errors import InputError, first_few
from espst.data.batch import Padded
from espst.devices.precision import Precision
from espst.models.seq2seq import Seq2Seq
from espst.packs.features import FeaturePipeline
from espst.pretrained.vocabulary import find_language
from espst.pretrained.whisper import Whisper
from espst.pretrained.whisper_encoder import WINDOW
from espst.translate.clips import Clip

_MOST_CLIPS = 10


def named_language(model: Seq2Seq, code: str) -> int | None:
    """Return the token for a language, unless the model has no choice of languages."""
    whisper = model.parts.encoder
    if not (isinstance(whisper, Whisper) and whisper.is_guessing):
        return None
    known = whisper.settings["languages"]
    if not (found := find_language(code, known, "Whisper")):
        raise InputError(f"Whisper does not know {code!r}; give one of {first_few(known, 100)}")
    return int(known[found] + len(whisper.settings["rows"]))


def with_language(
    model: Seq2Seq, precision: Precision, features: FeaturePipeline, clips: Iterator[Clip]
) -> Iterator[Clip]:
    """A recording of one clip is left to the decoder, which has its encoding anyway."""
    whisper = model.parts.encoder
    if not (isinstance(whisper, Whisper) and whisper.is_guessing):
        return clips
    first = list(itertools.islice(clips, _MOST_CLIPS))
    if not first[1:]:
        return iter(first)
    joined = np.concatenate([clip.recording.samples for clip in first])
    (waveform,) = features([Recording(joined, first[0].recording.rate)])
    if len(waveform) < whisper.min_frames:
        return itertools.chain(first, clips)
    with torch.inference_mode(), precision.autocast():
        encoded = whisper(*precision.place(Padded.of([waveform[:WINDOW]], np.float32)))
        language = int(whisper.detect_languages(encoded))
    return (clip._replace(language=language) for clip in itertools.chain(first, clips))
