"""Rename, regroup, thin out and measure the utterances of a data directory, as Kaldi does."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

from espst.audio.recordings import read_source
from espst.base.errors import InputError
from espst.kaldi.datadir import DataDir, Segment
from espst.kaldi.tables import Table

# Kaldi's pseudo-random sequence, so that the same utterances stay in a training set.
_STEP, _PERIOD = 103349, 71147

Affixes = tuple[str, str]


def renamed(data: DataDir, utterance: Affixes, speaker: Affixes) -> DataDir:
    """Put a prefix and a suffix around each id. Recordings that have segments keep theirs."""
    affixes = {"utterance": utterance, "speaker": speaker, "recording": ("", "")}
    tables = dict(data.tables)
    tables["utt2spk"] = {key: own.join(speaker) for key, own in data.table("utt2spk").items()}
    if any(utterance):
        tables.setdefault("utt2uniq", {key: key for key in data.utterances})
    for name, table in tables.items():
        tables[name] = {key.join(affixes[data.index_of(name)]): v for key, v in table.items()}
    return DataDir(data.path, tables)


def without_repeats(data: DataDir, most: int) -> DataDir:
    """Keep about `most` of the utterances that share a text."""
    texts = {key: tuple(text.split()) for key, text in data.table("text").items()}
    counts, state, kept = Counter(texts.values()), 0, []
    for key, text in texts.items():
        if counts[text] >= most:
            state = (state + _STEP) % _PERIOD
        if state / _PERIOD < most / counts[text]:
            kept.append(key)
    return data.subset(kept)


def recording_seconds(data: DataDir, key: str) -> float:
    if key not in data.table("wav.scp"):
        raise InputError(f"{data.path / 'wav.scp'} lacks {key}; run fix_data_dir.sh")
    try:
        return read_source(data.tables["wav.scp"][key]).seconds
    except InputError as error:
        raise InputError(f"{data.path / 'wav.scp'}: {key}: {error}") from None


def durations(data: DataDir) -> dict[str, float]:
    """Return each utterance's seconds. Audio is read only where no segment gives the end."""
    speeds = data.tables.get("utt2speed", {})

    def seconds(key: str, segment: Segment) -> float:
        end = recording_seconds(data, segment.recording) if segment.end is None else segment.end
        return (end - segment.start) / float(speeds.get(key, 1))

    # Rounded as utt2dur is, since Kaldi's tools work from that file.
    return {key: float(f"{seconds(key, at):.7g}") for key, at in data.segments().items()}


def with_short_speakers(
    data: DataDir, speakers: Mapping[str, Sequence[str]], utterances: float, seconds: float
) -> DataDir:
    """Cut each of `speakers` into `NAME-1`, `NAME-2` and so on, within both limits."""
    lengths = durations(data) if seconds < math.inf else {}
    utt2spk: Table = {}
    for speaker, keys in speakers.items():
        groups: list[list[str]] = [[]]
        total = 0.0
        for key in keys:
            total += (length := lengths.get(key, 0))
            if groups[-1] and (len(groups[-1]) >= utterances or total > seconds):
                groups.append([])
                total = length
            groups[-1].append(key)
        for number, group in enumerate(groups, 1):
            utt2spk |= dict.fromkeys(group, f"{speaker}-{number:0{len(str(len(groups)))}}")
    tables = {name: own for name, own in data.tables.items() if data.index_of(name) != "speaker"}
    return DataDir(data.path, tables | {"utt2spk": utt2spk})
