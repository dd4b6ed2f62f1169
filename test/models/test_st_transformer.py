import pytest
import torch
import torch.nn.functional as F

import toy
from espst.audio.preprocess import Preprocess
from espst.base.options import build
from espst.data.batch import BatchReader, Padded
from espst.data.data_json import DataJson
from espst.data.utterances import frames_for_ctc
from espst.decoding.searcher import Searcher
from espst.models.options import StOptions
from espst.models.st import StModel
from espst.nets.ctc import best_path, ctc_loss
from espst.nets.losses import TeacherForcing, smoothed_loss
from espst.nets.positions import PositionalEncoding
from espst.nets.subsampling import Conv2dSubsampling
from espst.search.options import SearchOptions

SETTINGS = {
    "model_module": "transformer",
    "adim": 16,
    "elayers": 2,
    "dlayers": 2,
    "lsm_weight": 0.1,
}
SETTINGS |= {"asr_weight": 0.3, "mtlalpha": 0.5, "mt_weight": 0.2}


def make_model(**changes):
    torch.manual_seed(0)
    return StModel(toy.WIDTH, len(toy.TOKENS), build(StOptions, SETTINGS | changes)).eval()


@pytest.fixture
def read(corpus):
    utterances = DataJson.read(corpus.json).utterances
    reader = BatchReader(corpus.json, Preprocess())
    return lambda *indices: reader.read([utterances[index] for index in indices]).batch


@pytest.mark.parametrize("normalised", [False, True])
def test_the_shares_of_single_utterances_add_up_to_the_batch(read, normalised):
    model = make_model(transformer_length_normalized_loss=normalised)
    batches = [read(0, 1, 2, 3), *map(read, range(4))]
    for batch in batches[:2]:
        batch.source.lengths[0] = 0  # one has no transcript
    loss, statistics = model(batches[0])
    shares = [model(batch, model.loss_counts(batches[0])) for batch in batches[1:]]
    torch.testing.assert_close(sum(share for share, _ in shares), loss)
    for name, value in statistics.items():
        torch.testing.assert_close(sum(share.get(name, 0) for _, share in shares), value)


def test_cached_search_scores_equal_teacher_forced_ones(read):
    model, batch = make_model(), read(0, 1, 2)
    search = Searcher(model, SearchOptions(beam_size=3, nbest=3), model.parts.decoder)
    lists = search(model.encode(batch))
    for index, nbest in enumerate(lists):
        for hypothesis in nbest:
            chosen = torch.tensor([hypothesis.tokens[: -1 if hypothesis.truncated else None]])
            inputs = F.pad(chosen[:, :-1], (1, 0), value=model.end)
            logits = model.decoder(inputs, model.encode(read(index)))
            score = -F.cross_entropy(logits[0], chosen[0], reduction="sum")
            assert hypothesis.score == pytest.approx(score.item(), abs=1e-4)


def test_plotted_attention_is_the_attention_that_is_used():
    attention, x = make_model().decoder.decoders[0].src_attn, torch.randn(1, 5, 16)
    source, mask = attention.project(x), torch.tensor([[[[True, True, True, False, False]]]])
    mixed = (attention.weights(x, source, mask) @ source.values).transpose(1, 2).flatten(2)
    torch.testing.assert_close(attention.linear_out(mixed), attention(x, source, mask))


@pytest.mark.parametrize("frames", range(7, 16))
def test_subsampled_lengths(frames):
    layer = Conv2dSubsampling(8, (2, 2), PositionalEncoding(4, 0.0))
    assert layer(torch.zeros(1, frames, 8)).shape[1] == layer.output_lengths(torch.tensor(frames))


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
def test_the_smoothed_loss_is_the_kl_divergence(smoothing):
    logits = torch.randn(2, 4, 6)
    expected = TeacherForcing.of(*Padded.of([[1, 2, 3], [4]], int), end=5)
    labels = torch.full((6, 6), smoothing / 5)
    labels[range(6), [1, 2, 3, 5, 4, 5]] = 1 - smoothing
    divergence = F.kl_div(logits.flatten(0, 1)[:6].log_softmax(1), labels, reduction="sum")
    torch.testing.assert_close(smoothed_loss(logits, expected, smoothing), divergence)


@pytest.mark.parametrize(("frames", "fits"), [(6, False), (7, True)])
def test_a_ctc_target_that_cannot_fit_has_no_gradient(frames, fits):
    logits = torch.randn(1, frames, 3, requires_grad=True)
    ctc_loss(logits.log_softmax(2), torch.tensor([frames]), *Padded.of([[1] * 4], int)).backward()
    assert (frames_for_ctc([1] * 4) <= frames) == fits
    assert logits.grad.isfinite().all()
    assert logits.grad.any() == fits


def test_best_path():
    scores = F.one_hot(torch.tensor([[1, 1, 0, 1, 2, 2, 3]])).float()
    assert best_path(scores, torch.tensor([6])) == [[1, 1, 2]]


def test_initialisation_options():
    plain, changed = (
        make_model(),
        make_model(transformer_init="xavier_normal", small_embeddings=True),
    )
    assert plain.decoder.output_layer.bias.any()
    assert not changed.decoder.output_layer.bias.any()
    deviations = [model.decoder.embed[0].weight.std().item() for model in (plain, changed)]
    assert deviations == pytest.approx([1, 0.25], rel=0.2)
