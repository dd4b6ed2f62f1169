"""Check a Kaldi data directory: its tables, and every recording and feature that they name."""

import functools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from espst.audio.recordings import Recording, is_command, read_source
from espst.base.errors import InputError, error_message, first_few
from espst.base.reading import read_symbols
from espst.base.system import usable_cores
from espst.checking import findings
from espst.checking.content import FRAMES_A_SECOND, UtteranceChecker
from espst.checking.options import CheckOptions
from espst.kaldi.datadir import FEATURE_TABLES, DataDir, Segment
from espst.kaldi.matrices import read_matrix
from espst.text.dictionary import Dictionary
from espst.text.normalise import normalise
from espst.text.tokenisers import load_tokeniser

_MOST_READERS = 8


def check_directory(options: CheckOptions) -> findings.Findings:
    checker = UtteranceChecker(options)
    found = checker.found
    data = DataDir.read(options.data, report=functools.partial(found.add, findings.MALFORMED))
    segments = _check_tables(data, found)
    _check_audio(data, segments, checker)
    _check_features(data, checker)
    _check_texts(data, checker)
    return checker.finish(len(data.tables.get("utt2spk", ())))


def _check_tables(data: DataDir, found: findings.Findings) -> dict[str, Segment]:
    if not data.tables.get("utt2spk"):
        found.add(findings.MALFORMED, f"{data.path / 'utt2spk'}: list each utterance's speaker")
    for name in ("utt2spk", "wav.scp", "feats.scp"):
        for key in (key for key, value in data.tables.get(name, {}).items() if not value):
            found.add(findings.MALFORMED, f"{data.path / name}: {key} has no value; give it one")
    report = functools.partial(found.add, findings.MALFORMED)
    segments = data.segments(report) if data.tables.keys() & {"wav.scp", "segments"} else {}
    for name, ids in data.gaps(segments).items():
        kind = findings.EMPTY_INPUTS if name in FEATURE_TABLES else findings.MISMATCHED
        for key in ids:
            found.add(kind, f"{data.path / name} lacks {key}")
    return segments


class _AudioCheck(NamedTuple):
    """One recording's sampling rate (0 if unknown), frames per utterance, and problems."""

    rate: int
    frames: dict[str, int]
    problems: list[tuple[findings.Kind, str]]


def _check_audio(data: DataDir, segments: Mapping[str, Segment], checker: UtteranceChecker) -> None:
    sources, parts = data.tables.get("wav.scp", {}), defaultdict(list)
    for key, segment in sorted(segments.items()):
        source = sources.get(segment.recording)
        if source and (checker.options.pipes or not is_command(source)):
            parts[source, segment.channel].append((key, segment))
    if not checker.options.pipes and (commands := list(filter(is_command, sources.values()))):
        checker.found.facts.append(
            f"  {len(commands)} recordings come from commands, which only --pipes true runs and "
            f"checks, such as {commands[0]!r}"
        )
    rates = defaultdict(list)
    with ThreadPoolExecutor(min(usable_cores(), _MOST_READERS)) as pool:
        outcomes = pool.map(lambda item: _check_recording(item[0][0], item[1]), parts.items())
        for own, checked in zip(parts.values(), outcomes, strict=True):
            rates[checked.rate].append(own[0][1].recording)
            for key, frames in checked.frames.items():
                checker.length(key, frames)
            for problem in checked.problems:
                checker.found.add(*problem)
    rates.pop(0, None)
    for rate, names in sorted(rates.items()) if len(rates) > 1 else ():
        checker.found.add(findings.RATES, f"{rate} Hz: {first_few(names)}")
    if len(rates) == 1:
        checker.found.facts.append(f"  audio at {min(rates)} Hz")


def _check_recording(source: str, segments: Sequence[tuple[str, Segment]]) -> _AudioCheck:
    first = segments[0][1]
    try:
        recording = read_source(source, first.channel)
    except InputError as error:
        return _AudioCheck(0, {}, [(findings.UNREADABLE, f"wav.scp: {first.recording}: {error}")])
    checked = _AudioCheck(recording.rate if recording.seconds else 0, {}, [])
    for key, segment in segments:
        try:
            _check_clip(key, recording.cut(segment), checked)
        except ValueError as error:
            checked.problems.append((findings.OVERSHOOTS, f"segments: {key} {error}"))
    return checked


def _check_clip(key: str, clip: Recording, checked: _AudioCheck) -> None:
    checked.frames[key] = int(clip.seconds * FRAMES_A_SECOND)
    if not np.isfinite(clip.samples).all():
        checked.problems.append((findings.NOT_FINITE, key))
    elif clip.seconds and not clip.samples.any():
        checked.problems.append((findings.EMPTY_INPUTS, f"{key}: every sample is zero"))


def _check_features(data: DataDir, checker: UtteranceChecker) -> None:
    for key, location in data.tables.get("feats.scp", {}).items():
        try:
            features = read_matrix(location)
        except (InputError, OSError) as error:
            checker.found.add(findings.UNREADABLE, f"feats.scp: {key}: {error_message(error)}")
            continue
        checker.features(key, features)
        if key not in checker.frames:
            checker.length(key, len(features))


def _check_texts(data: DataDir, checker: UtteranceChecker) -> None:
    options = checker.options
    dictionary = Dictionary.read(options.dict) if options.dict else None
    tokenise = load_tokeniser(options.bpecode, read_symbols(options.nlsyms))
    for name in (name for name in data.tables if name.partition(".")[0] == "text"):
        for key, line in data.tables[name].items():
            checker.text(name, key, text := normalise(line))
            if dictionary:
                tokens = tokenise(text)
                checker.tokens(name, len(tokens), [t for t in tokens if t not in dictionary.ids])
                if name == options.ctc_text:
                    checker.transcript(key, dictionary.encode(tokens))
