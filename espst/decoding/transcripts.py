"""The hypotheses and references of a result JSON, as lines of text."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from espst.base.errors import InputError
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
