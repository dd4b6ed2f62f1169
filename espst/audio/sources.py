"""Group a data directory's utterances by their sound, so that each recording is read once."""

from pathlib import Path
from typing import NamedTuple

from espst.audio.recordings import Recording, read_source
from espst.base.errors import InputError
from espst.kaldi.datadir import FEATURE_TABLES, DataDir, Segment


class Source(NamedTuple):
    """One channel of a value of wav.scp, and its utterances."""

    place: str
    channel: int
    segments: dict[str, Segment]

    def read(self, folder: Path) -> Recording:
        try:
            return read_source(self.place, self.channel)
        except InputError as error:
            name = next(iter(self.segments.values())).recording
            raise InputError(f"{folder / 'wav.scp'}: {name}: {error}") from None


def sources_of(data: DataDir, channel: int) -> list[Source]:
    """`channel` is for the segments that name none."""
    data.validate(ignore=FEATURE_TABLES)
    groups: dict[tuple[str, int], dict[str, Segment]] = {}
    for key, own in sorted(data.segments().items()):
        place = data.table("wav.scp")[own.recording]
        groups.setdefault((place, channel if own.channel < 0 else own.channel), {})[key] = own
    return [Source(*source, segments) for source, segments in groups.items()]
