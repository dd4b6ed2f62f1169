"""Put a model's segments on tiers of drafts, and tell later which drafts a person has checked.

A draft's confidence is followed by a short digest of each text. A text whose digest is not there
has been corrected, or has been accepted by deleting the confidence. A text that a person has erased
is marked there by its role, as in `no-transcript`.
"""

import re
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from espst.annotations.segments import Segment, Word
from espst.annotations.tiers import Annotation, NewTier, Tier, Timeline
from espst.text.normalise import normalise

TRANSCRIPT, TRANSLATION = "transcript", "translation"

_NAME = re.compile(
    r"draft(\d{0,4})-(transcript|translation|confidence|words|nearest)((?:@| \().*)?"
)


class DraftName(NamedTuple):
    """`round` counts the times that drafts were added to the file. `suffix` names the speaker."""

    round: int
    role: str
    suffix: str

    def __str__(self) -> str:
        return f"draft{self.round if self.round > 1 else ''}-{self.role}{self.suffix}"


@dataclass(frozen=True)
class CorrectedSegment(Segment):
    """`checked` has the roles whose texts a person has written or accepted."""

    checked: Collection[str] = ()


def draft_name(name: str) -> DraftName | None:
    match = _NAME.fullmatch(name)
    return DraftName(int(match[1] or 1), match[2], match[3] or "") if match else None


def _digest(text: str) -> str:
    return f"#{zlib.crc32(normalise(text).encode(errors='replace')) & 0xFFFFF:05x}"


def checked_drafts(tiers: Sequence[Tier], role: str) -> Iterator[tuple[int, Tier, int]]:
    """Yield each tier's round, the tier with only its checked drafts, and how many are not.

    A draft with no text there is one that a person has erased.
    """
    by_name = {tier.name: tier for tier in tiers}
    for tier in tiers:
        if (name := draft_name(tier.name)) and name.role == role:
            labels = by_name.get(str(name._replace(role="confidence")))
            marks = Timeline(notes := labels.annotations if labels else ())
            erased = [own._replace(text="") for own in notes if f"no-{role}" in own.text.split()]
            checked = [
                own
                for own in tier.annotations
                if own.text and not any(_digest(own.text) in m.text for m in marks.overlapping(own))
            ]
            unchecked = len(tier.texts) - len(checked)
            yield name.round, replace(tier, annotations=[*checked, *erased]), unchecked


def latest_drafts(tiers: Sequence[Tier]) -> list[Tier]:
    """Return each speaker's first tier of the last round, whose times may have been corrected."""
    named = [(name, tier) for tier in tiers if (name := draft_name(tier.name))]
    last = max((name.round for name, _ in named), default=0)
    return [*{name.suffix: tier for name, tier in named[::-1] if name.round == last}.values()]


def draft_tiers(segments: Sequence[Segment], task: str, present: Sequence[Tier]) -> list[NewTier]:
    """Return a set of tiers for each speaker, named unlike those that are `present`."""
    names = filter(None, (draft_name(tier.name) for tier in present))
    number = 1 + max((name.round for name in names), default=0)
    roles = [TRANSCRIPT] if task == "transcribe" else [TRANSLATION]
    if any(segment.transcript is not None for segment in segments):
        roles.insert(0, TRANSCRIPT)
    tiers: list[NewTier] = []
    for (speaker, suffix), own in (_lanes(segments) or {("", ""): []}).items():
        tiers += _tier_set(own, roles, DraftName(number, roles[0], suffix), speaker)
    return tiers


def _lanes(segments: Sequence[Segment]) -> dict[tuple[str, str], list[Segment]]:
    """Annotations cannot overlap on a tier, so a speaker's may need a second one."""
    by_speaker: dict[str, list[list[Segment]]] = defaultdict(list)
    for segment in sorted(segments, key=lambda own: own.start):
        lanes = by_speaker[segment.speaker or ""]
        if (free := next((own for own in lanes if own[-1].end <= segment.start), None)) is None:
            lanes.append(free := [])
        free.append(segment)
    return {
        (speaker, f"@{speaker}" * bool(speaker) + f" ({number})" * (number > 1)): own
        for speaker, lanes in by_speaker.items()
        for number, own in enumerate(lanes, 1)
    }


def _tier_set(
    segments: Sequence[Segment], roles: Sequence[str], top: DraftName, speaker: str
) -> Iterator[NewTier]:
    texts = [[own.transcript or "", own.text][-len(roles) :] for own in segments]
    columns = {role: [own[index] for own in texts] for index, role in enumerate(roles)}
    columns["confidence"] = [
        _confidence(segment, dict(zip(roles, own, strict=True)))
        for segment, own in zip(segments, texts, strict=True)
    ]
    if any(segment.nearest for segment in segments):
        columns["nearest"] = [segment.nearest or "" for segment in segments]
    for role, column in columns.items():
        labels = [Annotation(s.start, s.end, t) for s, t in zip(segments, column, strict=True)]
        parent = "" if role == top.role else str(top)
        yield NewTier(str(top._replace(role=role)), labels, speaker, parent, bool(parent))
    if words := as_annotations(word for segment in segments for word in segment.words):
        yield NewTier(str(top._replace(role="words")), words, speaker, str(top))


def _confidence(segment: Segment, texts: dict[str, str]) -> str:
    checked = segment.checked if isinstance(segment, CorrectedSegment) else ()
    digests = [_digest(text) for role, text in texts.items() if text and role not in checked]
    erased = [f"no-{role}" for role, text in texts.items() if not text and role in checked]
    return " ".join([f"{segment.confidence:.2f}"] * bool(digests or not checked) + digests + erased)


def as_annotations(words: Iterable[Word]) -> list[Annotation]:
    """An annotation must last a millisecond at least, so a word that does not joins the next."""
    annotations, held = list[Annotation](), ""
    for word in words:
        held = f"{held} {word.text}".strip()
        if round(1000 * word.end) > round(1000 * word.start):
            annotations.append(Annotation(word.start, word.end, held))
            held = ""
    return annotations
