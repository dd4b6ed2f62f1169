"""The search against a slow statement of its rules, on made-up scorers."""

import zlib

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from espst.search.beam import beam_search
from espst.search.options import LengthRatios, SearchOptions

END = 4


def next_log_probs(seed, prefix):
    """A fixed, peaked distribution for each utterance and prefix."""
    generator = torch.Generator().manual_seed(zlib.crc32(repr((seed, prefix)).encode()))
    return (4 * torch.randn(END + 1, generator=generator)).log_softmax(0)


class TableScorer:
    def __init__(self, seeds):
        self.rows = [(seed, [()]) for seed in seeds]
        self.steps = 0

    def score(self, tokens):
        self.steps += 1
        self.rows = [
            (seed, [(*prefix, token) for prefix, token in zip(prefixes, latest, strict=True)])
            for (seed, prefixes), latest in zip(self.rows, tokens.tolist(), strict=True)
        ]
        return torch.stack(
            [
                torch.stack([next_log_probs(seed, p) for p in prefixes])
                for seed, prefixes in self.rows
            ]
        )

    def select(self, selection):
        utterances, parents, _ = selection
        kept = [self.rows[index] for index in utterances.tolist()]
        self.rows = [
            (seed, [prefixes[parent] for parent in chosen])
            for (seed, prefixes), chosen in zip(kept, parents.tolist(), strict=True)
        ]


def slow_search(seed, frames, options, min_ratio):
    """One utterance, with no early stop, and a whole new search if nothing is long enough."""
    max_ratio = options.lengths.maxlenratio
    cap = max(1, int(max_ratio * frames)) if max_ratio else frames
    live, ended = [(0.0, (END,))], []
    for step in range(1, cap + 1):
        grown = [
            (score + value, (*prefix, token))
            for score, prefix in live
            for token, value in enumerate(next_log_probs(seed, prefix).tolist())
        ]
        beam = sorted(grown, reverse=True)[: options.beam_size]
        beam = [(score, (*tokens, END) if step == cap else tokens) for score, tokens in beam]
        live = [(score, tokens) for score, tokens in beam if tokens[-1] != END]
        ended += [
            (score + step * options.penalty, tokens)
            for score, tokens in beam
            if tokens[-1] == END and len(tokens) > int(min_ratio * frames)
        ]
        recent = [[s for s, t in ended if len(t) == step - back] for back in (1, 2, 3)]
        if not max_ratio and all(r and max(r) < max(ended)[0] - 10 for r in recent):
            break
    best = sorted(ended, reverse=True)[: options.nbest]
    return best or slow_search(seed, frames, options, max(0.0, min_ratio - 0.1))


OPTIONS = st.builds(
    SearchOptions,
    beam_size=st.integers(1, 8),
    nbest=st.integers(1, 10),
    penalty=st.sampled_from([-0.5, 0.0, 0.3, 2.0]),
    lengths=st.builds(
        LengthRatios,
        maxlenratio=st.sampled_from([0.0, 0.01, 0.5, 1.6]),
        minlenratio=st.sampled_from([0.0, 0.3, 0.9, 2.0]),
    ),
)


@settings(max_examples=120)
@given(
    st.lists(st.tuples(st.integers(0, 999), st.integers(1, 16)), min_size=1, max_size=4), OPTIONS
)
def test_a_batch_gives_each_utterance_s_own_result(utterances, options):
    seeds, frames = zip(*utterances, strict=True)
    results = beam_search(TableScorer(seeds), torch.tensor(frames), END, options)
    for nbest, (seed, length) in zip(results, utterances, strict=True):
        expected = slow_search(seed, length, options, options.lengths.minlenratio)
        assert [h.tokens for h in nbest] == [list(tokens[1:]) for _, tokens in expected]
        assert [h.score for h in nbest] == pytest.approx([score for score, _ in expected])


def test_the_search_stops_once_nothing_can_enter_the_list():
    scorer = TableScorer([1])
    options = SearchOptions(beam_size=4, lengths=LengthRatios(maxlenratio=1.0))
    beam_search(scorer, torch.tensor([500]), END, options)
    assert scorer.steps < 30


def test_only_a_hypothesis_that_the_cap_cut_is_flagged():
    options = SearchOptions(beam_size=5, nbest=5)
    (nbest,) = beam_search(TableScorer([1]), torch.tensor([1]), END, options)
    assert {h.tokens[0]: h.truncated for h in nbest} == {token: token != END for token in range(5)}
