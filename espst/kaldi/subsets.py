"""Choose some of a data directory's utterances."""

import hashlib
from collections.abc import Collection, Sequence

from espst.base.errors import InputError
from espst.kaldi.datadir import DataDir

BY_COUNT = ("first", "last", "random", "shortest", "per_spk")


def _spread(ids: Sequence[str], count: int) -> list[str]:
    return (
        [ids[index * len(ids) // count] for index in range(count)] if count < len(ids) else [*ids]
    )


def counted(data: DataDir, count: int, way: str) -> DataDir:
    """`way` is one of BY_COUNT, or "spread"."""
    ids = data.utterances
    if way == "per_spk":
        return data.subset(key for own in data.speakers().values() for key in _spread(own, count))
    if count > len(ids):
        raise InputError(f"{data.path}: has {len(ids)} utterances, not {count}; ask for fewer")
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
