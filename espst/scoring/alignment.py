"""Align a hypothesis with its reference exactly as NIST's sclite does.

Libraries that minimise the edit distance, or break ties otherwise, disagree with it on a few
percent of hard sentences.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_SUBSTITUTION, _GAP = 4, 3


class Column(NamedTuple):
    """`kind` is C (correct), S, D or I. The missing side of a deletion or insertion is empty."""

    kind: str
    reference: str
    hypothesis: str


def align(reference: Sequence[str], hypothesis: Sequence[str]) -> list[Column]:
    costs = _costs(reference, hypothesis)
    columns, i, j = [], len(reference), len(hypothesis)
    while i or j:
        wrong = i and j and reference[i - 1] != hypothesis[j - 1]
        if i and j and costs[i][j] == costs[i - 1][j - 1] + _SUBSTITUTION * wrong:
            i, j = i - 1, j - 1
            columns.append(Column("S" if wrong else "C", reference[i], hypothesis[j]))
        elif j and costs[i][j] == costs[i][j - 1] + _GAP:
            j -= 1
            columns.append(Column("I", "", hypothesis[j]))
        else:
            i -= 1
            columns.append(Column("D", reference[i], ""))
    return columns[::-1]


def _costs(reference: Sequence[str], hypothesis: Sequence[str]) -> list[list[int]]:
    """Return the least cost (1 + reference, 1 + hypothesis) of aligning each pair of prefixes."""
    numbers = {token: number for number, token in enumerate(hypothesis)}
    found = np.array([numbers[token] for token in hypothesis], np.intp)
    rows = [gaps := _GAP * np.arange(len(hypothesis) + 1)]
    for expected in reference:
        matched = rows[-1][:-1] + _SUBSTITUTION * (found != numbers.get(expected, -1))
        row = rows[-1] + _GAP
        np.minimum(row[1:], matched, out=row[1:])
        rows.append(np.minimum.accumulate(row - gaps) + gaps)  # which allows for insertions
    return [row.tolist() for row in rows]
