"""Distillation by sequence (Kim and Rush, 2016): train on a teacher's translations."""

from pathlib import Path

from espst.base.errors import InputError
from espst.base.writing import write_json
from espst.inference.hypotheses import relabel

_SUFFIX = "-distilled"


def distil(data: Path, decoding: Path, out: Path, keep_references: bool) -> None:
    """Write `data` with the best hypotheses in the folder `decoding` as its first outputs."""
    if out.resolve() == data.resolve():
        raise InputError(f"{out}: is the input, whose references would be lost; give another file")
    utts, usable = relabel(data, decoding)
    taught = {key + _SUFFIX * keep_references: own.entry for key, own in usable.items()}
    write_json(out, {"utts": utts | taught if keep_references else taught})
