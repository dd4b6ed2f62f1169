"""What a score rests on: how many utterances, and how many of them training had seen."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from espst.base.origin import Origin
from espst.base.paths import relative
from espst.decoding.results import result_files
from espst.decoding.transcripts import Transcript
from espst.models.run_inputs import RunInputs, sentence_digests


class Coverage(NamedTuple):
    """Of the utterances, `scored` have a reference. Of those, `empty` got no text."""

    utterances: int
    scored: int
    empty: int
    seen_in_training: int

    @classmethod
    def of(cls, folder: Path, utts: Mapping[str, Any], scored: Sequence[Transcript]) -> "Coverage":
        references = [str(utts[own.id]["output"][0].get("tokenid", "")) for own in scored]
        seen = np.isin(sentence_digests(references), _training_sentences(folder))
        return cls(
            len(utts), len(scored), sum(not own.hypothesis for own in scored), int(seen.sum())
        )

    def __str__(self) -> str:
        if not self.scored:
            return f"{self.utterances} utterances were decoded; none has a reference to score it by"
        remarks = {
            "have no reference": self.utterances - self.scored,
            "got no text from the model, and count as empty": self.empty,
            "have a reference that is also in the training set": self.seen_in_training,
        }
        said = (f"; {count} {remark}" for remark, count in remarks.items() if count)
        return f"scored on {self.scored} of {self.utterances} utterances{''.join(said)}"

    def for_summary(self) -> dict[str, float]:
        """Return the counts, unless the score is plainly of a whole, unseen set."""
        is_plain = self == (self.utterances, self.utterances, 0, 0)
        return {} if is_plain else self._asdict()


def _training_sentences(folder: Path) -> Any:
    """Return their digests, if the decoding's record leads to a run that holds them."""
    origin = Origin.read(result_files(Path(relative(folder)))[0])
    runs = filter(None, map(RunInputs.beside, origin.inputs if origin else ()))
    return next((own for run in runs if len(own := run.sentences())), [])
