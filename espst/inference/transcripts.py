"""The hypotheses and references of a result JSON, as lines of text."""

import subprocess
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from espst.base.errors import InputError
from espst.base.writing import write_text
from espst.text.dictionary import BLANK, END, join_tokens
from espst.text.normalise import normalise


class Transcript(NamedTuple):
    """An utterance's best hypothesis and its reference as tokens, and the reference's `text`."""

    id: str
    speaker: str
    hypothesis: list[str]
    reference: list[str]
    text: str

    @property
    def label(self) -> str:
        """What ends a line of a .trn file."""
        return f"({self.speaker}-{self.id})"


def read_transcripts(
    utts: Mapping[str, Any], source: Path, needed: Collection[str] = ("rec_token", "text")
) -> list[Transcript]:
    """Return them in the order of their ids; refuse an utterance that lacks a `needed` field."""
    transcripts = []
    for key in sorted(utts):
        match utts[key]:
            case {"output": [dict(best), *_]} if all(isinstance(best.get(f), str) for f in needed):
                tokens = (str(best.get(field, "")).split(" ") for field in ("rec_token", "token"))
                hypothesis, reference = (
                    [t for t in side if t not in ("", BLANK, END)] for side in tokens
                )
                speaker = str(utts[key].get("utt2spk", "unknown")).replace("-", "_")
                text = normalise(str(best.get("text", "")))
                transcripts.append(Transcript(key, speaker, hypothesis, reference, text))
            case _:
                raise InputError(f"{source}: {key} lacks {' or '.join(f'`{f}`' for f in needed)}")
    if not transcripts:
        raise InputError(f"{source}: holds no utterances")
    return transcripts


def words(tokens: Sequence[str]) -> str:
    return normalise(join_tokens(tokens))


def write_lines(path: Path, lines: Sequence[str]) -> None:
    write_text(path, "".join(f"{line}\n" for line in lines))


def write_trn(path: Path, transcripts: Sequence[Transcript], lines: Sequence[str]) -> None:
    write_lines(path, [f"{line} {t.label}" for line, t in zip(lines, transcripts, strict=True)])


LineFilter = Callable[[Sequence[str]], list[str]]


def line_filter(symbols: Collection[str], sed_script: Path | None) -> LineFilter:
    """Return what drops the words in `symbols` from lines, and then runs them through sed."""

    def apply(lines: Sequence[str]) -> list[str]:
        kept = [" ".join(word for word in line.split(" ") if word not in symbols) for line in lines]
        return _sed(kept, sed_script) if sed_script else kept

    return apply


def _sed(lines: Sequence[str], script: Path) -> list[str]:
    text = "".join(f"{line}\n" for line in lines)
    result = subprocess.run(
        ["sed", "-f", script], input=text, capture_output=True, encoding="utf-8"
    )
    edited = result.stdout.split("\n")[:-1]
    if result.returncode or len(edited) != len(lines):
        cause = result.stderr.strip() or "it adds or removes lines"
        raise InputError(f"{script}: does not work as --filter ({cause}); correct the sed script")
    return edited
