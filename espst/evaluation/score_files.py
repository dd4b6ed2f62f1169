"""Write the files of scoring: lines of text, .trn files, and the merged result with its record."""

import subprocess
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from espst.base.errors import InputError
from espst.base.origin import Origin, changed_files
from espst.base.paths import relative
from espst.base.writing import write_json, write_text
from espst.decoding.results import MERGED_RESULT, result_files
from espst.decoding.transcripts import Transcript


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
    result = subprocess.run(["sed", "-f", script], input=text, capture_output=True, encoding="utf8")
    edited = result.stdout.split("\n")[:-1]
    if result.returncode or len(edited) != len(lines):
        cause = result.stderr.strip() or "it adds or removes lines"
        raise InputError(f"{script}: does not work as --filter ({cause}); correct the sed script")
    return edited


def write_merged(
    folder: Path, utts: Mapping[str, Any], settings: Mapping[str, Any] | None = None
) -> None:
    """Write the parts of a decoding as one file, and record that the scores are of them."""
    folder = Path(relative(folder))
    if (results := result_files(folder)) != [folder / MERGED_RESULT]:
        write_json(folder / MERGED_RESULT, {"utts": utts})
    Origin.of(folder / "scores", settings or {}, results).write()


def scored_models(folder: Path) -> dict[Path, str]:
    """Return the digests of the models behind a folder's scores, if they were recorded.

    Raises InputError if the scores are no longer those of its results, or of those models.
    """
    scores, results = Origin.read(folder / "scores"), result_files(folder)
    scored = {path.name for path in scores.inputs} if scores else None
    if scores and (changed_files(scores.inputs) or scored != {path.name for path in results}):
        raise InputError(f"{folder}: was decoded again after it was scored; score it again")
    origins = filter(None, map(Origin.read, results))
    models = {path: own for origin in origins for path, own in origin.inputs.items()}
    for model, now in changed_files(models).items():
        if now or any(model.parent.glob("snapshot.*")):  # a deleted run has no other model
            raise InputError(f"{folder}: is of an earlier {model}; decode and score it again")
    return models
