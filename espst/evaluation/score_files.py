"""Write the files of scoring: lines of text, .trn files, and a recipe's summary.json."""

import subprocess
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path

from espst.base.errors import InputError
from espst.base.json_stream import read_json
from espst.base.writing import write_json, write_text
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


def update_summary(
    path: Path, name: str, figures: Mapping[str, float], result: Path, digits: int = 2
) -> None:
    """Set one test set's entry, and leave the others."""
    summary = read_json(path) if path.exists() else {}
    if not isinstance(summary, dict):
        raise InputError(f"{path}: is not a summary of scores; remove it")
    rounded = {metric: round(value, digits) for metric, value in figures.items()}
    write_json(path, summary | {name: rounded | {"result": str(result)}})
