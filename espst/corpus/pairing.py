"""Pair the transcripts of a recording with its translations, by their times."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from espst.annotations.tiers import Annotation, Timeline, joined

_WITHIN, _SLACK = 0.75, 0.3  # a share of an annotation, and seconds

_PAUSE, _LONGEST_PHRASE = 0.15, 15.0  # seconds


class Track(NamedTuple):
    """One speaker's texts from the file `source`. They may be single words that form no phrases."""

    annotations: Sequence[Annotation]
    speaker: str
    source: str
    is_words: bool = False


class Pair(NamedTuple):
    start: float
    end: float
    transcript: str
    translation: str
    speaker: str
    source: str


def parts_of(whole: Annotation, timeline: Timeline) -> list[Annotation] | None:
    """Return the annotations that lie within this one, or None if one reaches well beyond it."""
    parts = []
    for other in timeline.overlapping(whole):
        if (shared := whole.shared_with(other)) >= _WITHIN * (other.end - other.start):
            parts.append(other)
        elif shared > _SLACK:
            return None
    return parts


def paired(transcripts: Sequence[Track], translations: Sequence[Track] = ()) -> list[Pair]:
    """A text that is not cut like any of the other kind makes a pair by itself."""
    speakers = dict.fromkeys(track.speaker for track in transcripts)
    spoken = {
        name: Timeline(a for own in transcripts if own.speaker == name for a in own.annotations)
        for name in speakers
    }
    pairs, used = [], set()
    for track in translations:
        candidates = [track.speaker] if track.speaker in spoken else [*spoken]
        for own in track.annotations:
            found = [(parts, n) for n in candidates if (parts := parts_of(own, spoken[n]))]
            parts, name = max(found, key=lambda f: own.shared_with(joined(f[0])), default=([], ""))
            used |= {(name, part) for part in parts}
            start, end, text = joined([own._replace(text=""), *parts])
            pairs.append(Pair(start, end, text, own.text, name or track.speaker, track.source))
    for track in transcripts:
        rest = [own for own in track.annotations if (track.speaker, own) not in used]
        for start, end, text in _phrases(rest) if track.is_words else rest:
            pairs.append(Pair(start, end, text, "", track.speaker, track.source))
    return sorted(pairs)


def _phrases(words: Sequence[Annotation]) -> Iterator[Annotation]:
    """Join words up to each pause. The items of a word list stay apart."""
    phrase: list[Annotation] = []
    for word in sorted(words):
        if phrase and (
            word.start - phrase[-1].end > _PAUSE or word.end - phrase[0].start > _LONGEST_PHRASE
        ):
            yield joined(phrase)
            phrase = []
        phrase.append(word)
    yield from [joined(phrase)] if phrase else []
