"""Give finished work a name of its own, `NAME.previous.N`, before other work takes its place."""

import os
import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from espst.base.paths import previous
from espst.base.reading import read_text
from espst.base.writing import write_text
from espst.evaluation.summary import LATEST_SUMMARY, SUMMARY, withdraw

LATEST_PACK = Path("exp/model.espst")

_RESULTS = "decode_*", "*.espst", SUMMARY, "results*/model.*.avg.best"


def has_results(run: Path) -> bool:
    return any(any(run.glob(pattern)) for pattern in _RESULTS)


def move_run_aside(run: Path, kept: Collection[Path]) -> Path:
    """Move an experiment whole, and leave behind a copy of each entry that holds any of `kept`.

    The copy is made first and the two are renamed last, so that a kill loses nothing.
    """
    aside, successor = previous(run), run.with_name(f".{run.name}.next")
    names = {path.relative_to(run).parts[0] for path in kept if run in path.parents}
    shutil.rmtree(successor, ignore_errors=True)
    successor.mkdir()
    for entry in filter(Path.exists, (run / name for name in names)):
        _copy(entry, successor / entry.name)
    withdraw(run, LATEST_SUMMARY)
    _rename(run, aside)
    _follow_with_link(run / LATEST_PACK.name, aside / LATEST_PACK.name)
    successor.rename(run)
    _move_board_aside(run, aside, names)
    return aside


def copy_training(source: Path, destination: Path) -> None:
    partial = destination.with_name(f".{destination.name}.next")
    shutil.rmtree(partial, ignore_errors=True)
    partial.parent.mkdir(parents=True, exist_ok=True)
    _copy(source, partial)
    partial.rename(destination)


def _copy(source: Path, destination: Path) -> None:
    """Weights are never changed in place, so they are linked. An average is of the earlier run."""
    if source.is_dir():
        destination.mkdir()
        for entry in source.iterdir():
            is_average = source.name.startswith("results") and entry.name.endswith(".avg.best")
            if not (is_average or entry.name == ".lock" or entry.name.startswith("previous.")):
                _copy(entry, destination / entry.name)
        return
    with suppress(OSError):  # some file systems have no links
        if source.name.startswith("snapshot.") or source.name.endswith(".best"):
            os.link(source, destination)
            return
    shutil.copy2(source, destination)


def board_of(training: Path) -> Path:
    """Return the folder of a training's TensorBoard files."""
    return Path("tensorboard", str(training.relative_to("exp")).removesuffix("/results"))


def _move_board_aside(run: Path, aside: Path, kept: Collection[str]) -> None:
    if not (run.is_relative_to("exp") and (board := board_of(run)).is_dir()):
        return
    shutil.copytree(board, board_of(aside), dirs_exist_ok=True)
    for entry in board.iterdir():
        if entry.is_dir() and entry.name not in kept:
            shutil.rmtree(entry)
        elif entry.is_file() and "results" not in kept:
            entry.unlink()


def move_pack_aside(pack: Path) -> Path:
    aside = pack.rename(previous(pack, pack.suffix))
    _follow_with_link(pack, aside)
    return aside


def _follow_with_link(pack: Path, moved: Path) -> None:
    if LATEST_PACK.is_symlink() and LATEST_PACK.parent / LATEST_PACK.readlink() == pack:
        LATEST_PACK.unlink()
        LATEST_PACK.symlink_to(moved.relative_to(LATEST_PACK.parent))


def move_decoding_aside(folder: Path) -> Path:
    withdraw(folder, LATEST_SUMMARY)
    withdraw(folder, folder.with_name(SUMMARY), folder.parent)
    return _rename(folder, previous(folder))


def _rename(folder: Path, aside: Path) -> Path:
    """Synthesised speech is listed by its paths, which would lead to the next run's."""
    folder.rename(aside)
    for table in (*aside.glob("wav.scp"), *aside.glob("decode_*/wav.scp")):
        for path in filter(Path.exists, (table, table.with_name("data.json"))):
            write_text(path, read_text(path).replace(f"{folder}/", f"{aside}/"))
    return aside
