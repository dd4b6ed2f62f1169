"""Cutting a recording at its pauses."""

import numpy as np
import pytest

from espst.audio.energy_vad import FRAME, speech_regions
from espst.audio.segmentation import LONGEST, DurationPrior, find_spans
from espst.audio.vad import Activity


def activity_of(*parts):
    """Alternate speech and pauses of these lengths in seconds."""
    counts = [round(seconds / FRAME) for seconds in parts]
    syllables = (1e-2 * (1.05 + np.sin(np.arange(count) / 2)) for count in counts)
    parts = [np.full(len(own), 1e-7) if i % 2 else own for i, own in enumerate(syllables)]
    return Activity(power := np.concatenate(parts), speech_regions(power))


def test_speech_without_a_pause_is_cut_all_the_same():
    spans = find_spans(activity_of(0, 1, 200, 1), DurationPrior(typical=20))
    assert max(span.last - span.first for span in spans) * FRAME <= LONGEST
    assert sum(span.end - span.start for span in spans) * FRAME == pytest.approx(200, abs=0.2)


@pytest.mark.parametrize(("typical", "count"), [(2, 6), (5, 3)])
def test_the_pieces_are_like_the_model_s_training_data(typical, count):
    activity = activity_of(0, 1, *[2, 0.3, 2, 0.8] * 3)
    assert len(find_spans(activity, DurationPrior(typical, 0.25))) == count
