from collections import defaultdict
from itertools import groupby, product

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from espst.search.ctc_prefix import CtcPrefixScorer

END = 3


def labellings(probabilities):
    """Sum every alignment of (time, tokens) into its labelling."""
    totals, rows = defaultdict(float), probabilities.tolist()
    for path in product(range(END + 1), repeat=len(rows)):
        chance = 1.0
        for row, token in zip(rows, path, strict=True):
            chance *= row[token]
        totals[tuple(token for token, _ in groupby(path) if token)] += chance
    return totals


def beginning_with(totals, prefix):
    return sum(chance for labels, chance in totals.items() if labels[: len(prefix)] == prefix)


@given(
    st.lists(st.integers(1, 5), min_size=1, max_size=3),
    st.lists(st.integers(1, 2), max_size=4),
    st.integers(0, 999),
)
def test_prefix_scores_equal_brute_force(lengths, tokens, seed):
    logits = torch.randn(len(lengths), 5, END + 1, generator=torch.Generator().manual_seed(seed))
    log_probs = (3 * logits).log_softmax(dim=2)
    scorer, prefix = CtcPrefixScorer(log_probs, torch.tensor(lengths), END), tuple(tokens)
    for token in (END, *prefix):
        scorer.advance(torch.full((len(lengths), 1), token))
    gains = scorer.gains(torch.tensor([1, 2, END]).expand(len(lengths), 1, -1))
    assert gains.isfinite().all()
    for own, length, gain in zip(log_probs, lengths, gains[:, 0], strict=True):
        totals = labellings(own[:length].double().exp())
        if so_far := beginning_with(totals, prefix):
            masses = [*(beginning_with(totals, (*prefix, t)) for t in (1, 2)), totals[prefix]]
            assert gain.exp().tolist() == pytest.approx([c / so_far for c in masses], rel=1e-3)
