import numpy as np
import pytest
import sacrebleu

from espst.scoring.mbr import mbr_rank

TEXTS = ["nothing alike", "the cat sat down", "the cat sat there", "a cat sat down"]
SCORES = [-1.0, -1.1, -1.2, -1.3]


@pytest.mark.parametrize("utility", ["chrf", "bleu"])
def test_the_consensus_beats_the_likeliest_unless_that_is_certain(utility):
    assert mbr_rank(TEXTS, SCORES, utility, 1.0)[0] == 1
    assert mbr_rank(TEXTS, SCORES, utility, 0.001)[0] == 0


def test_the_order_is_that_of_the_expected_score():
    texts, scores = [*TEXTS, TEXTS[3]], [*SCORES, -1.4]
    table = [[sacrebleu.sentence_chrf(a, [b]).score for b in texts] for a in texts]
    expected = np.array(table) @ np.exp(np.array(scores) / 2)
    assert mbr_rank(texts, scores, "chrf", 2.0) == np.argsort(-expected, stable=True).tolist()
