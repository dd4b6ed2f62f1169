"""The times of words, by forced alignment."""

import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from espst import Word
from espst.translate.detokeniser import force_align, timed_words


@given(st.lists(st.integers(1, 2), min_size=1, max_size=3), st.integers(1, 5), st.integers(0, 99))
def test_the_alignment_is_the_likeliest_path(tokens, frames, seed):
    log_probs = np.log(np.random.default_rng(seed).dirichlet(np.ones(3), frames))
    paths = itertools.product(range(3), repeat=frames)
    spelling = [p for p in paths if [token for token, _ in itertools.groupby(p) if token] == tokens]
    if (spans := force_align(log_probs, tokens)) is None:
        assert not spelling
        return
    path = np.zeros(frames, int)
    for token, (start, end) in zip(tokens, spans, strict=True):
        path[start:end] = token
    assert tuple(path) == max(spelling, key=lambda own: log_probs[range(frames), own].sum())


def test_words_follow_the_detokenised_text():
    tokens = ["▁l", "&apos;", "▁eau", "▁,", "▁ou", "i"]
    times = np.array([[0, 1], [1, 2], [2, 3], [3, 4], [6, 7], [7, 8]], float)
    assert timed_words(tokens, times, "l'eau, oui") == (Word(0, 4.3, "l'eau,"), Word(6, 8.3, "oui"))
