import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from espst.data.batching import decoding_groups, training_groups
from espst.data.options import BatchOptions
from espst.data.utterances import Text, Utterance, Utterances

LENGTHS = st.lists(st.tuples(st.integers(1, 300), st.integers(1, 30)), min_size=1, max_size=40)


def utterances(lengths):
    return Utterances.of(
        Utterance(f"u{index}", "", "mat", (frames, 4), Text({"tokenid": "2 " * tokens}))
        for index, (frames, tokens) in enumerate(lengths)
    )


def frames(group):
    return [utterance.frames for utterance in group]


def tokens(group):
    return [len(utterance.target.ids) for utterance in group]


@pytest.mark.parametrize(
    ("limits", "within"),
    [
        ({"batch_size": 3}, lambda g: len(g) <= 3),
        (
            {"batch_bins": 3000},
            lambda g: len(g) * (4 * max(frames(g)) + 10 * max(tokens(g))) <= 3000,
        ),
        ({"batch_frames_in": 250}, lambda g: sum(frames(g)) <= 250),
        ({"batch_frames_out": 40, "sortagrad": 1}, lambda g: sum(tokens(g)) <= 40),
        ({"batch_frames_inout": 400}, lambda g: sum(frames(g) + tokens(g)) <= 400),
    ],
)
@given(lengths=LENGTHS)
def test_each_utterance_comes_once_in_a_full_batch_within_the_limit(limits, within, lengths):
    data = utterances(lengths)
    groups = training_groups(data, BatchOptions(**limits), vocabulary=10)
    assert sorted(u.id for group in groups for u in group) == sorted(u.id for u in data)
    assert all(within(group) or len(group) == 1 for group in groups)
    assert not any(within([*groups[i], groups[i + 1][0]]) for i in range(len(groups) - 1))


@pytest.mark.parametrize(
    ("length", "size"),
    [((99, 9), 12), ((100, 9), 6), ((99, 20), 4), ((350, 10), 3), ((5000, 1), 1)],
)
def test_batches_shrink_with_long_utterances(length, size):
    options = BatchOptions(batch_size=12, maxlen_in=100, maxlen_out=10)
    assert len(training_groups(utterances([length] * 24), options, 10)[0]) == size


def test_categories_are_never_mixed():
    data = [Utterance(f"u{i}", "", "mat", (10 + i, 4), category="ab"[i % 2]) for i in range(6)]
    groups = training_groups(Utterances.of(data), BatchOptions(batch_size=4), 10)
    assert [[u.category for u in group] for group in groups] == [["a"] * 3, ["b"] * 3]


def test_decoding_chooses_smaller_batches_for_wide_beams_and_long_inputs():
    def size(frames, beam):
        return len(decoding_groups(utterances([(frames, 1)] * 100), 0, beam)[0])

    assert size(100, 10) > size(100, 100) > size(100, 1000) == 1
    assert size(100, 10) > size(5000, 10)


def test_sorting_by_target_trades_a_little_padding_of_inputs_for_much_of_targets():
    rng = np.random.default_rng(0)
    data = utterances(rng.integers((100, 1), (300, 30), (2000, 2)).tolist())
    groups = training_groups(data, BatchOptions(batch_size=16, sort_by_target=True), 10)
    assert sorted(key for group in groups for key in group.ids()) == sorted(data.ids())
    for lengths in (frames, tokens):
        padded = sum(len(group) * max(lengths(group)) for group in groups)
        assert padded < 1.1 * sum(lengths(data))


def test_a_few_batches_are_shared_evenly_among_the_workers():
    sizes = [len(own) for own in decoding_groups(utterances([(600, 1)] * 70), 0, 10, workers=2)]
    assert sizes == [18, 18, 18, 16]


def test_short_utterances_get_as_many_frames_a_batch_as_long_ones():
    groups = decoding_groups(utterances([(n, 1) for n in range(450, 706, 2)]), 0, 10, workers=2)
    work = [len(own) * max(frames(own)) for own in groups]
    assert min(work) > 0.85 * max(work)
