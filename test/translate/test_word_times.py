"""The times of words, by forced alignment."""

import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from espst import Word
from espst.search.forced_alignment import force_align
from espst.translate.word_times import timed_words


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
    words = [word for word, _ in timed_words(tokens, times, "l'eau, oui")]
    assert words == [Word(0, 4.3, "l'eau,"), Word(6, 8.3, "oui")]


def test_characters_without_tokens_join_their_neighbours():
    times = np.array([[0, 1], [2, 3], [4, 5]], float)
    ((word, characters),) = timed_words(["a", "b", "c"], times, "«Áxb\u0303c»")
    assert word == Word(0, 5.3, "«Áxb\u0303c»")
    assert characters == [Word(0, 2, "«Áx"), Word(2, 4, "b\u0303"), Word(4, 5.3, "c»")]
