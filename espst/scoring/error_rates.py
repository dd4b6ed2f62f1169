"""Word and character error rates, as fractions of the reference length."""

from collections.abc import Callable, Sequence

import kaldialign


def _error_rate(
    hypotheses: Sequence[str], references: Sequence[str], units: Callable[[str], list[str]]
) -> float:
    errors = length = 0
    for hypothesis, reference in zip(hypotheses, references, strict=True):
        expected, found = units(reference), units(hypothesis)
        errors += kaldialign.edit_distance(expected, found)["total"] if expected else len(found)
        length += len(expected)
    return errors / max(length, 1)


def word_error_rate(hypotheses: Sequence[str], references: Sequence[str]) -> float:
    return _error_rate(hypotheses, references, str.split)


def character_error_rate(hypotheses: Sequence[str], references: Sequence[str]) -> float:
    """Spaces do not count, as in ESPnet1's validation."""
    return _error_rate(hypotheses, references, lambda text: list("".join(text.split())))
