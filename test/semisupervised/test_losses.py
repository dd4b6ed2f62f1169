"""The losses on unpaired data, against small cases that are worked out by brute force."""

import itertools
import math
from collections import Counter

import pytest
import torch
import torch.nn.functional as F

from espst.data.batch import Padded
from espst.models.semisupervised.discriminator import TextDiscriminator, gradient_penalty, mixtures
from espst.models.semisupervised.matching import NgramLoss, expected_counts
from espst.models.semisupervised.sentences import between_ends
from espst.text.ngrams import commonest

TOKENS, END = 3, 2
LENGTHS = torch.tensor([3, 1, 2])


@pytest.fixture
def doubtful():
    """Distributions, with rubbish in their padding."""
    torch.manual_seed(0)
    return Padded(torch.randn(3, 3, TOKENS, dtype=torch.float64).softmax(dim=2), LENGTHS)


def every_sentence(distributions):
    for tokens in itertools.product(range(TOKENS), repeat=len(distributions)):
        yield tokens, math.prod(row[t] for row, t in zip(distributions, tokens, strict=True))


def counted(sentences, order):
    counts = Counter()
    for row, length in zip(*sentences, strict=True):
        for tokens, chance in every_sentence(row[:length]):
            framed = (END, *tokens, END)
            for start in range(len(framed) - order + 1):
                counts[framed[start : start + order]] += chance
    return counts


@pytest.mark.parametrize("order", [1, 2, 3, 4, 6])
def test_expected_counts_are_the_mean_over_every_sentence(doubtful, order):
    ngrams, counts = list(itertools.product(range(TOKENS), repeat=order)), counted(doubtful, order)
    expected = [float(count) for count in (*(counts[n] for n in ngrams), counts.total())]
    found = expected_counts(between_ends(doubtful), torch.tensor(ngrams))
    assert found.tolist() == pytest.approx(expected)


def test_the_ngram_loss_and_its_gradient(doubtful):
    text = {(END, 0): 5, (0, 1): 2, (1, 1): 1}
    loss = NgramLoss(torch.tensor(list(text)), torch.tensor([*text.values()]).double(), 0.5)
    values = doubtful.values.requires_grad_()
    counts = counted(doubtful, 2)
    expected = -sum(n / 8 * (counts[ngram] / (4 + 2 + 3)).log() for ngram, n in text.items())
    found = loss(expected_counts(between_ends(doubtful), loss.ngrams))
    torch.testing.assert_close(found, expected)
    # A gradient along the ones cannot pass the softmax, and there the two ways differ.
    slopes = [torch.autograd.grad(value, values)[0] for value in (found, expected)]
    torch.testing.assert_close(*(s - s.mean(dim=2, keepdim=True) for s in slopes))


def test_earlier_counts_fade_and_a_failed_batch_is_forgotten():
    loss = NgramLoss(torch.tensor([[0]]), torch.ones(1), 0.5)
    for counts in ([8.0, 8.0], [math.nan, 1.0], [0.0, 4.0]):
        loss.remember(torch.tensor(counts))
    assert float(loss(torch.tensor([1.0, 6.0]))) == pytest.approx(-math.log((1 + 2) / (6 + 2 + 2)))


def test_the_commonest_ngrams():
    counts = commonest([["a", "b", "a", "b"], ["b"], []], 2, 3)
    assert list(counts.items()) == [(("a", "b"), 2), (("b", "<eos>"), 2), (("<eos>", "<eos>"), 1)]


@pytest.fixture(params=[1, 2, 4])
def discriminator(request):
    torch.manual_seed(1)
    return TextDiscriminator(TOKENS, 4, request.param).double()


def test_a_doubtful_sentence_gets_the_mean_score_of_those_that_it_could_be(discriminator, doubtful):
    def score(tokens):
        one_hot = F.one_hot(torch.tensor([tokens]), TOKENS).double()
        return discriminator(Padded(one_hot, torch.tensor([len(tokens)])))

    expected = [
        sum(chance * score(tokens) for tokens, chance in every_sentence(row[:length]))
        for row, length in zip(*doubtful, strict=True)
    ]
    torch.testing.assert_close(discriminator(doubtful), torch.cat(expected))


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


def test_the_gradient_penalty_and_its_gradient(discriminator, doubtful):
    def by_differences():
        slopes = slopes_by_differences(lambda: discriminator(doubtful), doubtful.values, 0.1)
        return (slopes.square().sum(dim=0).sqrt() - 1).square().mean()

    penalty = gradient_penalty(discriminator, doubtful)
    torch.testing.assert_close(penalty, by_differences())
    (gradient,) = torch.autograd.grad(penalty, discriminator.weights)
    expected = slopes_by_differences(by_differences, discriminator.weights, 1e-5)
    torch.testing.assert_close(gradient.flatten(), expected, atol=1e-6, rtol=1e-5)


def test_mixtures_lie_between_their_sentences():
    torch.manual_seed(0)
    zeros = Padded(torch.zeros(3, 4, TOKENS), torch.tensor([4, 1, 3]))
    values, lengths = mixtures(zeros, Padded(torch.ones(2, 2, TOKENS), torch.tensor([2, 2])))
    assert lengths.tolist() == [2, 1]
    assert [len(row.unique()) for row in values] == [1, 1]
    assert 0 < values.min() < values.max() < 1
