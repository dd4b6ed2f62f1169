"""Choose the VAD for a corpus, by listening to a few of its utterances."""

import functools
from collections.abc import Iterable
from itertools import islice

from espst.audio.recordings import read_source
from espst.audio.vad import suitable_vad
from espst.kaldi.datadir import Segment

_SAMPLE = 20


def vad_for_utterances(utterances: Iterable[tuple[str, int, Segment]]) -> str:
    """Each is a value of wav.scp, a channel and a segment. Give a recording's in one run."""
    read, first = functools.lru_cache(1)(read_source), islice(utterances, _SAMPLE)
    return suitable_vad([read(audio, channel).cut(segment) for audio, channel, segment in first])
