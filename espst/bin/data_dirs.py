"""Commands on Kaldi data directories."""

import math
from dataclasses import dataclass
from pathlib import Path

from espst.base.errors import InputError
from espst.base.options import argument, option
from espst.kaldi import selection
from espst.kaldi.datadir import FEATURE_TABLES, DataDir


@dataclass(frozen=True, kw_only=True)
class DirectoryOptions:
    """Arguments"""

    datadir: Path = argument("the data directory")


def validate_data_dir(options: DirectoryOptions) -> None:
    DataDir.read(options.datadir).validate(ignore=FEATURE_TABLES)


def fix_data_dir(options: DirectoryOptions) -> None:
    selection.repair(DataDir.read(options.datadir))


def _write_copy(data: DataDir, destination: Path) -> None:
    if destination.resolve() == data.path.resolve():
        raise InputError(f"{destination}: is the source directory; give a new one")
    data.write(destination)


@dataclass(frozen=True, kw_only=True)
class SubsetOptions:
    """Arguments"""

    first: Path | None = option("the directory whose first utterances to take", None)
    last: Path | None = option("the directory whose last utterances to take", None)
    count: int = argument("how many", low=1)
    destdir: Path = argument("the directory to write")


def subset_data_dir(options: SubsetOptions) -> None:
    source = options.first or options.last
    if source is None or (options.first and options.last):
        raise InputError("give one of --first DIR and --last DIR")
    data = DataDir.read(source)
    ids, count = data.utterances, options.count
    if count > len(ids):
        raise InputError(f"{source}: has {len(ids)} utterances, not {count}; ask for fewer")
    _write_copy(data.subset(ids[:count] if options.first else ids[-count:]), options.destdir)


@dataclass(frozen=True, kw_only=True)
class FilterOptions(DirectoryOptions):
    """Arguments"""

    destdir: Path = argument("the directory to write")
    limits: selection.LengthLimits


def remove_longshortdata(options: FilterOptions) -> None:
    data = DataDir.read(options.datadir)
    _write_copy(selection.filter_by_length(data, options.limits), options.destdir)


@dataclass(frozen=True, kw_only=True)
class SpeedOptions(DirectoryOptions):
    """Arguments"""

    destdir: Path = argument("the directory to write")
    speeds: str = option("factors from 0.1 to 10, separated by spaces", "0.9 1.0 1.1")


def perturb_speed(options: SpeedOptions) -> None:
    try:
        speeds = [float(word) for word in options.speeds.split()]
    except ValueError:
        speeds = [math.nan]
    if not speeds or not all(0.1 <= speed <= 10 for speed in speeds):
        raise InputError(
            f'--speeds: expected factors such as "0.9 1.0 1.1", not {options.speeds!r}'
        )
    _write_copy(selection.at_speeds(DataDir.read(options.datadir), speeds), options.destdir)
