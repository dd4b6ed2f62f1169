"""Cutting a recording at its pauses."""

import numpy as np
import pytest

from espst.audio.segmentation import LONGEST, DurationPrior, find_spans
from espst.audio.vad import FRAME


def power_of(*parts):
    """Alternate speech and pauses of these lengths in seconds."""
    counts = [round(seconds / FRAME) for seconds in parts]
    syllables = (1e-2 * (1.05 + np.sin(np.arange(count) / 2)) for count in counts)
    return np.concatenate([np.full(len(s), 1e-7) if i % 2 else s for i, s in enumerate(syllables)])


def test_speech_without_a_pause_is_cut_all_the_same():
    spans = find_spans(power_of(0, 1, 200, 1), DurationPrior(typical=20))
    assert max(span.last - span.first for span in spans) * FRAME <= LONGEST
    assert sum(span.end - span.start for span in spans) * FRAME == pytest.approx(200, abs=0.2)


@pytest.mark.parametrize(("typical", "count"), [(2, 6), (5, 3)])
def test_the_pieces_are_like_the_model_s_training_data(typical, count):
    power = power_of(0, 1, *[2, 0.3, 2, 0.8] * 3)
    assert len(find_spans(power, DurationPrior(typical, 0.25))) == count
