"""Score a decoding folder's translations."""

import re
from collections.abc import Sequence
from pathlib import Path

from espst.base.errors import InputError, first_few
from espst.base.writing import write_json
from espst.data.data_json import read_utts
from espst.inference.results import MERGED, gather
from espst.inference.transcripts import (
    LineFilter,
    Transcript,
    read_transcripts,
    words,
    write_lines,
    write_trn,
)
from espst.scoring.translation import Protocol, Score

_IN_BRACKETS = re.compile(r"\([^()]*\)")


def score_translations(
    folder: Path, protocol: Protocol, clean: LineFilter, remove_nonverbal: bool
) -> dict[str, Score]:
    """Write the merged result, the texts as they were scored, and `result.CASE.txt`."""
    utts = gather(folder)
    transcripts = read_transcripts(utts, folder)
    tokenised = {
        "hyp": [words(transcript.hypothesis) for transcript in transcripts],
        "ref": [transcript.text for transcript in transcripts],
        **_further_references(folder, transcripts),
    }
    if remove_nonverbal:
        tokenised = {k: [_IN_BRACKETS.sub("", line) for line in v] for k, v in tokenised.items()}
    plain = {
        name: clean([protocol.plain(line) for line in lines]) for name, lines in tokenised.items()
    }
    hypotheses, *references = plain.values()
    scores = protocol.scores(hypotheses, references)
    write_json(folder / MERGED, {"utts": utts})
    write_lines(folder / "utt_id", [transcript.id for transcript in transcripts])
    write_trn(folder / "hyp.trn.org", transcripts, [" ".join(t.hypothesis) for t in transcripts])
    write_trn(folder / "ref.trn.org", transcripts, [" ".join(t.reference) for t in transcripts])
    for name in plain:
        write_lines(folder / f"{name}.wrd.trn", tokenised[name])
        write_lines(folder / f"{name}.wrd.trn.detok", plain[name])
    write_lines(folder / f"result.{protocol.case}.txt", [score.line for score in scores.values()])
    return scores


def _further_references(folder: Path, transcripts: Sequence[Transcript]) -> dict[str, list[str]]:
    """Read `data_ref1.json` and so on, where ESPnet1's recipes put them."""
    references = {}
    for path in sorted(folder.glob("data_ref[0-9]*.json")):
        texts = {t.id: t.text for t in read_transcripts(read_utts(path)["utts"], path, ["text"])}
        if missing := [t.id for t in transcripts if t.id not in texts]:
            raise InputError(
                f"{path}: lacks {first_few(missing)}; give every utterance a reference"
            )
        references[path.stem.removeprefix("data_")] = [texts[t.id] for t in transcripts]
    return references
