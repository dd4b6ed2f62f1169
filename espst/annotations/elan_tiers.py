"""Give the annotations of an ELAN document their times, which most take from other tiers."""

import graphlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element

from espst.annotations.tiers import Annotation, Tier, Timeline, are_words, speaker_in

_ALIGNED, _REFERRING = "ANNOTATION/ALIGNABLE_ANNOTATION", "ANNOTATION/REF_ANNOTATION"


class _Place(NamedTuple):
    """The phrase that an annotation belongs to, which has no text, and its position in that."""

    phrase: Annotation
    position: tuple[float, ...]


def read_tiers(root: Element, origin: int) -> list[Tier]:
    """Return the tiers in the file's order. Raises ValueError if they do not hold together.

    Args:
        origin: the millisecond of the recording at which the document's times start.
    """
    elements = {tier.get("TIER_ID", ""): tier for tier in root.iterfind("TIER")}
    if len(elements) < len(root.findall("TIER")):
        raise ValueError("two tiers have the same name")
    parents = {name: {tier.get("PARENT_REF")} & {*elements} for name, tier in elements.items()}
    reader = _Reader(root, origin)
    try:
        for name in graphlib.TopologicalSorter(parents).static_order():
            reader.add(elements[str(name)])
    except graphlib.CycleError as error:
        raise ValueError(f"the tier {error.args[1][0]} depends on itself") from None
    return [reader.tiers[name] for name in elements]


def _text(annotation: Element) -> str:
    return annotation.findtext("ANNOTATION_VALUE", "").strip()


def _id(annotation: Element) -> str:
    return annotation.get("ANNOTATION_ID", "")


class _Reader:
    def __init__(self, root: Element, origin: int) -> None:
        self.tiers: dict[str, Tier] = {}
        self._places: dict[str, _Place] = {}
        self._seconds = {}
        for slot in root.iterfind("TIME_ORDER/TIME_SLOT[@TIME_VALUE]"):
            if not (value := slot.get("TIME_VALUE", "").strip()).isdecimal() or len(value) > 12:
                raise ValueError(f"the time slot {slot.get('TIME_SLOT_ID')} is at {value[:20]!r}")
            self._seconds[slot.get("TIME_SLOT_ID")] = (int(value) + origin) / 1000
        self._labels = defaultdict(set)
        for tier in root.iterfind("TIER"):
            self._labels[_person(tier)].add(speaker_in(tier.get("TIER_ID", "")))

    def add(self, tier: Element) -> None:
        """Its parent has been added."""
        name, parent = tier.get("TIER_ID", ""), self.tiers.get(tier.get("PARENT_REF", ""))
        aligned, referring = tier.findall(_ALIGNED), tier.findall(_REFERRING)
        places = dict(self._aligned(aligned)) | dict(self._referring(referring))
        texts = {_id(own): _text(own) for own in (*aligned, *referring)}
        has_words = _are_words(places, texts)
        takes_times = parent and (has_words or not aligned)
        if parent and has_words and aligned:
            places = _in_phrases(places, Timeline(parent.annotations))
        self._places |= places
        phrases = defaultdict[Annotation, list[str]](list)
        for key in sorted(places, key=places.__getitem__):
            phrases[places[key].phrase] += [texts[key]] * bool(texts[key])
        self.tiers[name] = Tier(
            name=name,
            annotations=[own._replace(text=" ".join(words)) for own, words in phrases.items()],
            timed_by=parent.timed_by if parent and takes_times else name,
            kind=tier.get("LINGUISTIC_TYPE_REF", ""),
            speaker=(parent.speaker if parent else "") or self._speaker(tier),
            has_parent=bool(parent),
            has_words=has_words,
            untimed=sum(bool(texts[key]) for key in texts.keys() - places.keys()),
        )

    def _speaker(self, tier: Element) -> str:
        """Tiers that were copied for another speaker often keep the first one's name."""
        participant = _person(tier)[1] if len(self._labels[_person(tier)]) == 1 else ""
        return participant or speaker_in(tier.get("TIER_ID", ""))

    def _aligned(self, annotations: Sequence[Element]) -> Iterator[tuple[str, _Place]]:
        """Neighbours whose boundary has no time form one phrase, as ELAN only guesses at it."""
        following = {own.get("TIME_SLOT_REF1"): own for own in annotations}
        for first in annotations:
            if (start := self._seconds.get(first.get("TIME_SLOT_REF1"))) is None:
                continue
            run = [first]
            while (slot := run[-1].get("TIME_SLOT_REF2")) not in self._seconds:
                if (after := following.pop(slot, None)) is None:
                    break
                run.append(after)
            if (end := self._seconds.get(slot, start)) > start:
                phrase = Annotation(start, end, "")
                yield from ((_id(own), _Place(phrase, (start, n))) for n, own in enumerate(run))

    def _referring(self, annotations: Sequence[Element]) -> Iterator[tuple[str, _Place]]:
        """The parts of a subdivision name their predecessors, and may be stored in any order."""
        known = {_id(own) for own in annotations}
        following = {own.get("PREVIOUS_ANNOTATION"): own for own in annotations}
        firsts = (own for own in annotations if own.get("PREVIOUS_ANNOTATION") not in known)
        ordered = []
        for first in firsts:
            ordered.append(first)
            while (after := following.pop(_id(ordered[-1]), None)) is not None:
                ordered.append(after)
        for number, own in enumerate(ordered):
            if above := self._places.get(own.get("ANNOTATION_REF", "")):
                yield _id(own), _Place(above.phrase, (*above.position, number))


def _person(tier: Element) -> tuple[str, str]:
    """Return the `tx` of `tx@A`, and the participant."""
    return tier.get("TIER_ID", "").partition("@")[0], tier.get("PARTICIPANT", "").strip()


def _are_words(places: dict[str, _Place], texts: dict[str, str]) -> bool:
    sharing = defaultdict[Annotation, list[str]](list)
    for key, place in places.items():
        sharing[place.phrase] += [texts[key]] * bool(texts[key])
    seconds = [(own.end - own.start) / len(words) for own, words in sharing.items() for _ in words]
    return are_words([word for words in sharing.values() for word in words], seconds)


def _in_phrases(words: dict[str, _Place], phrases: Timeline) -> dict[str, _Place]:
    def moved(place: _Place) -> _Place:
        around = [*phrases.same_speech(place.phrase), place.phrase][0]
        return place._replace(phrase=around._replace(text=""))

    return {key: moved(place) for key, place in words.items()}
