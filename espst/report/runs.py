"""Find the trainings and the decodings of an experiment."""

import logging
import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from espst.base.errors import InputError
from espst.base.json_stream import read_json
from espst.report.scored import ScoredDecoding, scored_decodings
from espst.tasks.history import Log

logger = logging.getLogger(__name__)

# A recipe's folders, to which an ensemble's further members add a number.
PARTS = {"asr": "Recogniser", "mt": "Text translator"}
PARTS |= {"results": "Main model", "lm": "Language model"}

_PART = re.compile(rf"({'|'.join(PARTS)})\d*")
_SCORED = "hyp.wrd.trn.detok", "hyp.wrd.trn", "hyp.trn"


class Training(NamedTuple):
    part: str
    folder: Path
    log: Log


@dataclass(frozen=True)
class Run:
    name: str
    trainings: Sequence[Training]
    decodings: Sequence[Path]

    @cached_property
    def scored(self) -> list[ScoredDecoding]:
        return list(scored_decodings(self.decodings))


def find_runs(given: Sequence[Path], strictly: Collection[Path] = ()) -> list[Run]:
    """A recipe's folder, or its exp, stands for all its experiments.

    `exp/*` also names logs and packs. Those are passed over, unless they are in `strictly`.
    """
    found, problems = [], []
    for path in given:
        try:
            found += _experiments(path)
        except InputError as error:
            if path in strictly or not os.path.lexists(path):
                raise
            problems.append(error)
    if not found:
        raise problems[0]
    folders = list(dict.fromkeys(Path(os.path.abspath(own)) for own in found))  # noqa: PTH100
    return list(map(_run, _names(folders), folders))


def _trainings(folder: Path) -> list[Path]:
    own = [folder, *sorted(path for path in folder.iterdir() if _PART.fullmatch(path.name))]
    return [path for path in own if _has_log(path)]


def _has_log(folder: Path) -> bool:
    """A user's `./run.sh >log` is no training's."""
    if not (folder / "log").is_file():
        return False
    with (folder / "log").open("rb") as file:
        return (folder / "model.json").exists() or bool(re.match(rb"\s*\[\s*[{\]]", file.read(99)))


def _decodings(folder: Path) -> list[Path]:
    own = [folder, *sorted(folder.iterdir())]
    return [path for path in own if any((path / name).is_file() for name in _SCORED)]


def _experiments(path: Path) -> list[Path]:
    if not path.is_dir():
        raise InputError(f"{path}: no such folder; give an experiment's, such as exp/NAME")
    if _trainings(path) or _decodings(path):
        return [path]
    within = sorted((path / "exp" if (path / "exp").is_dir() else path).iterdir())
    if found := [own for own in within if own.is_dir() and _trainings(own)]:
        return found
    raise InputError(f"{path}: holds no training's log or scored decoding; give a folder exp/NAME")


def _names(folders: Sequence[Path]) -> list[str]:
    """Name each by as few of its path's last parts as tell them apart."""
    for count in range(1, max(len(folder.parts) for folder in folders) + 1):
        names = [str(Path(*folder.parts[-count:])) for folder in folders]
        if len(set(names)) == len(names):
            break
    return names


def _run(name: str, folder: Path) -> Run:
    trainings = []
    for own in _trainings(folder):
        part = match[1] if (match := _PART.fullmatch(own.name)) else "results"
        try:
            log = _log(own)
        except InputError as error:
            logger.warning("a training is left out: %s", error)
        else:
            part = "lm" if (own / "rnnlm.model.best").exists() else part
            trainings.append(Training(part, own, log))
    return Run(name, trainings, _decodings(folder))


def _log(folder: Path) -> Log:
    records = read_json(folder / "log")
    if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
        raise InputError(f"{folder / 'log'}: is not a trainer's log; move it away")
    numbers = ({k: v for k, v in r.items() if isinstance(v, int | float)} for r in records)
    return [record for record in numbers if record.keys() >= {"epoch", "iteration"}]
