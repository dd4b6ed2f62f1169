"""Kaldi's shuffle. Recipes choose their test sets with it, so the order must be the same."""

from collections.abc import Iterable

# POSIX's drand48, which is Perl's generator.
_MULTIPLIER, _INCREMENT, _MODULUS, _LOW_BITS = 0x5DEECE66D, 0xB, 1 << 48, 0x330E


def shuffled(items: Iterable[str], seed: int = 0) -> list[str]:
    state, drawn = seed << 16 | _LOW_BITS, []
    for item in items:
        state = (state * _MULTIPLIER + _INCREMENT) % _MODULUS
        drawn.append((f"{state / _MODULUS:.15g}", item))  # Kaldi compares the numbers as text
    return [item for _, item in sorted(drawn)]
