"""The latest attention and CTC plots that a run drew."""

import re
from pathlib import Path
from typing import NamedTuple

from espst.report.runs import Run

_KINDS = {"att_ws": "Attention", "ctc_prob": "CTC posteriors", "spectra": "Spectrograms"}
_DATED = re.compile(r"(?P<utterance>.+?)\.(?P<unit>ep|iter)\.(?P<number>\d+)(?P<layer>.*)\.png")
_MOST = 2  # of each kind


class Picture(NamedTuple):
    caption: str
    png: bytes


def alignments(run: Run) -> list[Picture]:
    """They come from the last part that has any, and of an ensemble from its first member."""
    trainings = sorted(run.trainings, key=lambda training: training.part != "results")
    pictures = []
    for name, kind in _KINDS.items():
        plots = next(filter(None, (_latest(training.folder / name) for training in trainings)), [])
        pictures += [Picture(f"{kind}, {when}", path.read_bytes()) for when, path in plots[:_MOST]]
    return pictures


def _latest(folder: Path) -> list[tuple[str, Path]]:
    dated = [
        (match, p) for p in sorted(folder.glob("*.png")) if (match := _DATED.fullmatch(p.name))
    ]
    if not dated:
        return []
    # Epochs and iterations do not compare, so the files' times come first.
    last = max(dated, key=lambda pair: (int(pair[1].stat().st_mtime), int(pair[0]["number"])))[0]
    when = f"after {'epoch' if last['unit'] == 'ep' else 'iteration'} {last['number']}"
    return [
        (when, p) for m, p in dated if m.group("unit", "number") == last.group("unit", "number")
    ]
