"""Make one data directory from another: a subset, repaired, filtered, or at several speeds."""

import hashlib
import logging
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from espst.base.errors import InputError, first_few
from espst.base.options import option
from espst.base.writing import back_up
from espst.kaldi.datadir import FEATURE_TABLES, DataDir
from espst.kaldi.shuffling import shuffled
from espst.kaldi.tables import Table

logger = logging.getLogger(__name__)

_WORRYING_LOSS = 0.2

BY_COUNT = ("first", "last", "random", "shortest", "per_spk", "speakers")


def repair(data: DataDir) -> None:
    write_in_place(data, complete(data))


def complete(data: DataDir) -> DataDir:
    """Drop the utterances that any main table lacks, and name them."""
    dropped = set()
    for name, ids in data.gaps().items():
        logger.warning(
            "%s lacks %s; dropped from the other tables", data.path / name, first_few(ids)
        )
        dropped.update(ids)
    kept = data.subset(set(data.utterances) - dropped)
    if not kept.utterances:
        raise InputError(f"{data.path}: no utterance is in every table; check that the ids match")
    return kept


def write_in_place(data: DataDir, kept: DataDir) -> None:
    """Write the sorted tables of `kept` over `data`; if any lines go, back the old ones up.

    Side tables stay as they are.
    """
    old, new = data.main_tables(), kept.main_tables()
    if new != old:
        logger.info("the old tables are in %s", back_up([data.path / name for name in old]))
    DataDir(data.path, new).update(data.path)


@dataclass(frozen=True, kw_only=True)
class LengthLimits:
    """Length limits; all four are exclusive."""

    minframes: int = option("drop utterances with this many frames or fewer", 10)
    maxframes: int = option("drop utterances with this many frames or more", 2000)
    minchars: int = option("drop utterances with a text of this many characters or fewer", 0)
    maxchars: int = option("drop utterances with a text of this many characters or more", 200)
    no_feat: bool = option("there are no features: filter by text alone", False)


def filter_by_length(
    data: DataDir, limits: LengthLimits, characters: Callable[[str], Sequence[str]] = str
) -> DataDir:
    """Keep the utterances whose frames and `text`, or else every main text, are within limits."""
    texts = [
        table for name, table in data.main_tables().items() if name.partition(".")[0] == "text"
    ]
    texts = [data.tables["text"]] if "text" in data.tables else texts
    frames = None if limits.no_feat else data.frame_counts()

    def fits(key: str) -> bool:
        if frames is not None and not limits.minframes < frames.get(key, 0) < limits.maxframes:
            return False
        lengths = (len(characters(text.get(key, ""))) for text in texts)
        return all(limits.minchars < length < limits.maxchars for length in lengths)

    kept = [key for key in data.utterances if fits(key)]
    total = len(data.utterances)
    counts = f"{data.path}: the length filter keeps {len(kept)} of {total} utterances"
    advice = "check --minframes, --maxframes, --minchars and --maxchars"
    if not kept:
        raise InputError(f"{counts}; {advice}")
    if len(kept) < (1 - _WORRYING_LOSS) * total:
        logger.warning("%s and REMOVES %d; %s", counts, total - len(kept), advice)
    else:
        logger.info("%s", counts)
    return data.subset(kept)


def is_speed(text: str) -> bool:
    return text.replace(".", "", 1).isdecimal() and 0.1 <= float(text) <= 10


def at_speeds(data: DataDir, speeds: Sequence[str]) -> DataDir:
    """Copy each utterance once per speed, under ids such as `sp0.9-ID`.

    Kaldi puts a sox pipe in wav.scp. Here the table `utt2speed` asks feature extraction to
    resample, so that each recording is read once and no other program is needed.
    """
    if "utt2speed" in data.tables:
        raise InputError(f"{data.path}: is already speed-perturbed; give the original directory")
    if not speeds or not all(map(is_speed, speeds)):
        raise InputError(f"expected speeds from 0.1 to 10, such as 0.9, not {' '.join(speeds)!r}")
    tables: dict[str, Table] = {}
    for speed in speeds:
        prefix = f"sp{speed}-"
        source = {"utt2uniq": {key: key for key in data.utterances}} | data.tables
        source["utt2speed"] = dict.fromkeys(data.utterances, speed)
        for name in source.keys() - set(FEATURE_TABLES):
            key_prefix = "" if data.index_of(name) == "recording" else prefix
            value_prefix = prefix if name == "utt2spk" else ""
            copies = {key_prefix + key: value_prefix + value for key, value in source[name].items()}
            tables.setdefault(name, {}).update(copies)
    return DataDir(data.path, tables)


def _spread(ids: Sequence[str], count: int) -> list[str]:
    return [ids[n * len(ids) // count] for n in range(count)] if count < len(ids) else [*ids]


def counted(data: DataDir, count: int, way: str) -> DataDir:
    """`way` is one of BY_COUNT, or "spread"."""
    ids = data.utterances
    if way == "per_spk":
        return data.subset(key for own in data.speakers().values() for key in _spread(own, count))
    if count > len(ids):
        raise InputError(f"{data.path}: has {len(ids)} utterances, not {count}; ask for fewer")
    if way == "speakers":
        speakers, ids = data.speakers(), []
        for speaker in shuffled(sorted(speakers)):
            ids += speakers[speaker] if len(ids) < count else []
        return data.subset(ids)
    if way == "shortest":
        frames = data.frame_counts()
        ids = sorted(ids, key=lambda key: frames.get(key, 0))
    if way == "random":  # by the ids alone, so that it is the same on every machine
        ids = sorted(ids, key=lambda key: hashlib.sha256(key.encode()).digest())
    return data.subset({"last": ids[-count:], "spread": _spread(ids, count)}.get(way, ids[:count]))


def listed(data: DataDir, ids: Collection[str], by_speaker: bool = False) -> DataDir:
    speakers = data.table("utt2spk")
    chosen = [key for key in speakers if (speakers[key] if by_speaker else key) in ids]
    if not chosen:
        raise InputError(f"{data.path}: has none of the ids in the list; give this set's ids")
    return data.subset(chosen)
