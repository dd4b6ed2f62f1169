"""Word and character error rates, for validation, the final scores and the report alike."""

from collections.abc import Callable, Sequence

from espst.scoring.alignment import align
from espst.text.moses import unescape
from espst.text.normalise import split_at_spaces

Units = Callable[[str], Sequence[str]]

WORDS: Units = split_at_spaces
CHARACTERS: Units = unescape  # the spaces between words count, and `&apos;` is one


def letters(text: str) -> Sequence[str]:
    """Return the characters but spaces, which ESPnet1's validation counts."""
    return unescape(text).replace(" ", "")


def error_counts(
    hypotheses: Sequence[str], references: Sequence[str], units: Units
) -> list[tuple[int, int]]:
    """Return each sentence's errors and its reference's length. One with no reference has none."""
    sides = ((units(r), units(h)) for h, r in zip(hypotheses, references, strict=True) if r)
    return [(sum(c.kind != "C" for c in align(r, h)), len(r)) for r, h in sides]


def error_rate(hypotheses: Sequence[str], references: Sequence[str], units: Units) -> float:
    """Return it as a fraction of the references' length."""
    counts = error_counts(hypotheses, references, units)
    return sum(errors for errors, _ in counts) / max(sum(length for _, length in counts), 1)
