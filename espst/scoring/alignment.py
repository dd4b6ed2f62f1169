"""Align a hypothesis with its reference exactly as NIST's sclite does.

Libraries that minimise the edit distance, or break ties otherwise, disagree with it on a few
percent of hard sentences.
"""

from collections.abc import Sequence
from typing import NamedTuple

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
    rows = [[_GAP * j for j in range(len(hypothesis) + 1)]]
    for expected in reference:
        above = rows[-1]
        rows.append(row := [above[0] + _GAP])
        for j, found in enumerate(hypothesis):
            matched = above[j] + _SUBSTITUTION * (expected != found)
            row.append(min(matched, row[j] + _GAP, above[j + 1] + _GAP))
    return rows
