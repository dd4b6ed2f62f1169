"""The losses on unpaired data, against small cases that are worked out by brute force."""

import itertools
import math
from collections import Counter

import pytest
import torch
import torch.nn.functional as F

from espst.semisupervised.adversarial import TextDiscriminator, gradient_penalty, interpolates
from espst.semisupervised.eodm import NgramLoss, expected_counts
from espst.semisupervised.ngrams import top_ngrams
from espst.semisupervised.sentences import add_eos, onsets

TOKENS, END = 3, 2  # 0 is blank, or nothing


def framed(logits):
    return add_eos(F.pad(logits.softmax(dim=2)[..., 1:], (1, 0)), torch.tensor([3, 1, 2]))


@pytest.fixture
def logits():
    torch.manual_seed(0)
    return torch.randn(3, 3, TOKENS, dtype=torch.float64, requires_grad=True)


def every_path(rows):
    for tokens in itertools.product(range(TOKENS), repeat=len(rows)):
        yield tokens, math.prod(row[t] for row, t in zip(rows, tokens, strict=True))


def counted(logits, order):
    counts = Counter()
    for rows, length in zip(logits.softmax(dim=2), [3, 1, 2], strict=True):
        for path, chance in every_path(rows[:length]):
            tokens = (END, *filter(None, path), END)
            for start in range(len(tokens) - order + 1):
                counts[tokens[start : start + order]] += chance
    return counts


@pytest.mark.parametrize("order", [1, 2, 3, 4, 6])
@torch.no_grad()
def test_expected_counts_are_the_mean_over_every_sentence(logits, order):
    ngrams, counts = list(itertools.product(range(TOKENS), repeat=order)), counted(logits, order)
    expected = [float(count) for count in (*(counts[n] for n in ngrams), counts.total())]
    found = expected_counts(framed(logits), torch.tensor(ngrams))
    assert found.tolist() == pytest.approx(expected)


@torch.no_grad()
def test_onsets_count_the_tokens_of_every_ctc_path(logits):
    expected = torch.zeros(TOKENS, dtype=torch.float64)
    for path, chance in every_path(logits[0].softmax(dim=1)):
        for token, _ in itertools.groupby(path):
            expected[token] += chance * bool(token)
    torch.testing.assert_close(onsets(logits.log_softmax(dim=2))[0].sum(dim=0), expected)


def test_a_sure_ctc_path_is_its_sentence():
    path = F.one_hot(torch.tensor([[1, 1, 0, 1, 2, 2, 0]]), 4).log()
    sentence = add_eos(onsets(path), torch.tensor([7]))
    counts = expected_counts(sentence, torch.tensor([[3, 1, 1], [1, 1, 2], [1, 2, 3], [1, 2, 2]]))
    assert counts.tolist() == pytest.approx([1, 1, 1, 0, 3], abs=1e-5)


def test_the_ngram_loss_and_its_gradient(logits):
    text, counts = {(END, 1): 5, (1, 1): 2, (1, END): 1}, counted(logits, 2)
    loss = NgramLoss(torch.tensor(list(text)), torch.tensor([*text.values()]).double(), 0.5)
    expected = -sum(n / 8 * (counts[ngram] / counts.total()).log() for ngram, n in text.items())
    found = loss(expected_counts(framed(logits), loss.ngrams))
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(value, logits) for value in (found, expected)))


def test_earlier_counts_fade_and_a_failed_batch_is_forgotten():
    loss = NgramLoss(torch.tensor([[0]]), torch.ones(1), 0.5)
    for counts in ([8.0, 8.0], [math.nan, 1.0], [0.0, 4.0]):
        loss.remember(torch.tensor(counts))
    assert float(loss(torch.tensor([1.0, 6.0]))) == pytest.approx(-math.log((1 + 2) / (6 + 2 + 2)))


def test_the_commonest_ngrams():
    counts = top_ngrams([["a", "b", "a", "b"], ["b"], []], 2, 3)
    assert list(counts.items()) == [(("a", "b"), 2), (("b", "<eos>"), 2), (("<eos>", "<eos>"), 1)]


@pytest.fixture(params=[1, 2, 4])
def discriminator(request):
    torch.manual_seed(1)
    return TextDiscriminator(TOKENS, 4, request.param).double()


def test_a_doubtful_sentence_scores_as_those_that_it_could_be(discriminator, logits):
    total = size = 0
    for path, chance in every_path(logits[0].softmax(dim=1)):
        tokens = torch.tensor([[END, *filter(None, path), END]])
        total += chance * tokens.numel() * discriminator(F.one_hot(tokens, TOKENS).double())
        size += chance * tokens.numel()
    torch.testing.assert_close(discriminator(framed(logits))[:1], total / size)


def slopes_by_differences(function, tensor, step):
    """Move each number in turn."""
    slopes, numbers = [], tensor.detach().view(-1)
    for index in range(len(numbers)):
        values = []
        for move in (step, -2 * step):
            numbers[index] += move
            values.append(function().detach())
        numbers[index] += step
        slopes.append((values[0] - values[1]) / (2 * step))
    return torch.stack(slopes)


def test_the_gradient_penalty_and_its_gradient(discriminator, logits):
    points = logits.detach().softmax(dim=2) / 2

    def by_differences():
        slopes = slopes_by_differences(lambda: discriminator(points), points, 1e-4)
        return (slopes.abs().amax(dim=0) - 1).square().mean()

    penalty = gradient_penalty(discriminator, points)
    torch.testing.assert_close(penalty, by_differences())
    (gradient,) = torch.autograd.grad(penalty, discriminator.weights)
    expected = slopes_by_differences(by_differences, discriminator.weights, 1e-4)
    torch.testing.assert_close(gradient.flatten(), expected, atol=1e-6, rtol=1e-4)


def test_mixtures_lie_between_their_sentences():
    torch.manual_seed(0)
    mixed = interpolates(torch.zeros(3, 4, TOKENS), torch.ones(2, 3, TOKENS))
    assert mixed.shape == (2, 4, TOKENS)
    assert not mixed[:, 3].any()
    assert [len(row.unique()) for row in mixed[:, :3]] == [1, 1]
    assert 0 < mixed[:, :3].min() < mixed.max() < 1
