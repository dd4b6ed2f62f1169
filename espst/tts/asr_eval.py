"""Evaluate synthesised speech by the word error rate of a recogniser on it."""

import re
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path

from tqdm import tqdm

from espst.audio.recordings import Recording, read_source
from espst.base.errors import InputError, first_few
from espst.decoding.transcripts import Transcript
from espst.evaluation.recognition import AsrResults, Level
from espst.kaldi.datadir import DataDir
from espst.kaldi.tables import read_table
from espst.text.normalise import normalise
from espst.translate.clips import Clip
from espst.translate.engine import Engine
from espst.tts.synthesise_json import real_time_factor
from espst.tts.text import is_punctuation

_AT_ONCE = 64
_DIGITS = "zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"


def plain_words(text: str, spell_digits: bool) -> list[str]:
    """Lower-case, drop punctuation, and spell digits if asked, so that 314 matches 3-1-4."""
    if spell_digits:
        text = re.sub("[0-9]", lambda digit: f" {_DIGITS[int(digit[0])]} ", text)
    bare = re.sub("['\u2019]", "", normalise(text).lower())
    return "".join(" " if is_punctuation(c) else c for c in bare).split()


def _recordings(data: DataDir) -> Iterator[tuple[str, Recording]]:
    sources = data.table("wav.scp")
    for key, segment in data.segments().items():
        try:
            yield key, read_source(sources.get(segment.recording, ""), segment.channel).cut(segment)
        except (InputError, ValueError) as error:
            raise InputError(f"{data.path}: {key}: {error}") from None


def _transcribe(engine: Engine, data: DataDir) -> dict[str, str]:
    found: dict[str, str] = {}
    recordings = _recordings(data)
    with tqdm(total=len(data.segments()), unit="utterance", disable=None, leave=False) as bar:
        while some := list(islice(recordings, _AT_ONCE)):
            for index, (segment,) in engine([Clip.whole(own) for _, own in some], "transcribe"):
                found[some[index][0]] = segment.text
                bar.update()
    return found


def references_for(data: DataDir, path: Path) -> dict[str, str]:
    texts = read_table(path)
    if lacking := sorted(data.segments().keys() - texts.keys()):
        raise InputError(f"{path} lacks {first_few(lacking)}; give the texts that were spoken")
    if not data.segments():
        raise InputError(f"{data.path / 'wav.scp'}: lists no recordings")
    return texts


def asr_eval(
    engine: Engine, data: DataDir, texts: Mapping[str, str], spell_digits: bool, out: Path
) -> tuple[Path, dict[str, float]]:
    """Write sclite's files into `out`. Return the report, and `wer` with any `rtf`."""
    transcripts = []
    for key, text in sorted(_transcribe(engine, data).items()):
        found, expected = (plain_words(own, spell_digits) for own in (text, texts[key]))
        transcripts.append(Transcript(key, "all", found, expected, texts[key]))
    path, report = AsrResults(out, transcripts).write(Level(".wrd", lambda words: words))
    rtf = real_time_factor(data.path)
    return path, {"wer": round(report.error_rate, 2)} | ({} if rtf is None else {"rtf": rtf})
