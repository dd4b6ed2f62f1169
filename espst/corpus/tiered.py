"""A corpus as ELAN files or TextGrids."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from espst.annotations.drafts import TRANSCRIPT, TRANSLATION, checked_drafts, draft_name
from espst.annotations.tier_choice import Chosen, choose_texts
from espst.annotations.tiers import Annotation, Tier, TierFile, Timeline
from espst.base.errors import ErrorHandler, InputError, first_few
from espst.base.paths import relative
from espst.corpus.entries import Entry, audio_source, split_named
from espst.corpus.folders import TierFileReader, recording_of
from espst.corpus.options import ReadingOptions
from espst.corpus.pairing import Track, paired
from espst.text.normalise import normalise

logger = logging.getLogger(__name__)

_REMARKS = {
    "unchecked": "drafts are as the model wrote them, and are left out (delete the confidence of "
    "those that are right)",
    "untimed": "annotations have no times, and are left out",
    "replaced": "texts are replaced by later corrections",
}


class _Layer(NamedTuple):
    """A tier of a file. `round` is that of a draft, and 0 for the user's own tier."""

    tier: Tier
    file: TierFile
    round: int

    @property
    def rank(self) -> tuple[int, int]:
        """A file with more rounds of drafts was made from one with fewer."""
        names = filter(None, (draft_name(tier.name) for tier in self.file.tiers))
        return self.round, max((name.round for name in names), default=0)


def read_tier_files(
    paths: Sequence[Path],
    corpus: Path,
    reader: TierFileReader,
    options: ReadingOptions,
    report: ErrorHandler,
) -> list[Entry]:
    """The files of one recording are read together, as one may be a corrected copy of another."""
    files = []
    for path in paths:
        try:
            recording_of(file := reader.read(path))
            files.append(file)
        except InputError as error:
            report(str(error))
    if not files:
        return []
    patterns = options.transcript_tier, options.translation_tier
    by_recording = defaultdict(list)
    for file, chosen in zip(files, choose_texts(files, *patterns, options.translates), strict=True):
        by_recording[recording_of(file).resolve()].append((file, chosen))
    merger = _Merger(report, options.translates)
    entries = [entry for own in by_recording.values() for entry in merger.entries(own, corpus)]
    merger.remark(corpus)
    return entries


class _Merger:
    def __init__(self, report: ErrorHandler, translates: bool) -> None:
        self._report = report
        self._roles = (TRANSCRIPT, TRANSLATION)[: 1 + translates]
        self._counts: dict[str, Counter[Path]] = defaultdict(Counter)
        self._used: dict[str, dict[str, None]] = defaultdict(dict)
        self._barren: list[Path] = []

    def entries(self, files: Sequence[tuple[TierFile, Chosen]], corpus: Path) -> Iterator[Entry]:
        sides = [self._tracks([*self._layers(files, role)]) for role in self._roles]
        first = files[0][0]
        split = split_named(relative(first.path, corpus).partition("/")[0])
        try:
            audio = audio_source(recording_of(first))
        except ValueError as error:
            self._report(f"{first.path}: {error}")
            return
        if not (rows := paired(*sides)):
            self._barren.append(first.path)
        for row in rows:
            yield Entry(
                where=f"{row.source} at {row.start:.1f} s",
                audio=audio,
                transcript=row.transcript,
                translation=row.translation,
                speaker=row.speaker,
                start=max(row.start, 0.0),
                end=row.end,
                split=split,
            )

    def _layers(self, files: Sequence[tuple[TierFile, Chosen]], role: str) -> Iterator[_Layer]:
        for file, chosen in files:
            for tier in chosen[self._roles.index(role)]:
                self._used[role][tier.name] = None
                self._counts["untimed"][file.path] += tier.untimed
                yield _Layer(tier, file, 0)
            for number, tier, unchecked in checked_drafts(file.tiers, role):
                self._counts["unchecked"][file.path] += unchecked
                yield _Layer(tier, file, number)

    def _tracks(self, layers: Sequence[_Layer]) -> list[Track]:
        """Where two layers have text for the same speech, keep the later one's."""
        kept: list[tuple[_Layer, Timeline]] = []
        tracks = []
        for layer in sorted(layers, key=lambda own: own.rank, reverse=True):
            tier = layer.tier
            rivals = [own for own in kept if _may_be_one_speaker(own[0].tier, tier)]
            own = [a for a in tier.annotations if a.text and not self._is_covered(a, layer, rivals)]
            erased = [a for a in tier.annotations if layer.round and not a.text]
            kept.append((layer, Timeline(own + erased)))
            is_words = tier.has_words and not tier.has_parent
            tracks.append(Track(own, tier.speaker, str(layer.file.path), is_words))
        return tracks

    def _is_covered(
        self, own: Annotation, layer: _Layer, rivals: Sequence[tuple[_Layer, Timeline]]
    ) -> bool:
        for later, timeline in rivals:
            if not (found := timeline.same_speech(own)):
                continue
            if normalise(" ".join(other.text for other in found)) == normalise(own.text):
                return True
            if _is_later(later, layer):
                self._counts["replaced"][layer.file.path] += 1
            else:
                self._report(_conflict(own, layer, later))
            return True
        return False

    def remark(self, corpus: Path) -> None:
        for role, names in self._used.items():
            logger.info("%s: the %ss are on %s", corpus, role, first_few(names))
        for kind, remark in _REMARKS.items():
            if counts := +self._counts[kind]:
                logger.warning("%d %s: %s", counts.total(), remark, first_few(counts, 3))
        if barren := self._barren:
            logger.warning(
                "%d files have no text to learn from: %s", len(barren), first_few(barren)
            )


def _may_be_one_speaker(first: Tier, second: Tier) -> bool:
    return first.speaker == second.speaker or not (first.speaker and second.speaker)


def _is_later(first: _Layer, second: _Layer) -> bool:
    """The original of a copy with drafts may have been edited since, as well."""
    if first.round != second.round:
        return True
    saved = [own.file.path.stat().st_mtime for own in (first, second)]
    return first.rank > second.rank and saved[0] >= saved[1]


def _conflict(own: Annotation, layer: _Layer, other: _Layer) -> str:
    place = f"{layer.file.path} at {own.start:.1f} s"
    if layer.file is other.file:
        return (
            f"{place}: the tiers {layer.tier.name} and {other.tier.name} have different texts for "
            "one speaker; choose only one of them, or give each its own participant"
        )
    return (
        f"{place}: {other.file.path} has another text for this speech; keep only one of the files"
    )
