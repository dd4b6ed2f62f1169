"""Each fast path computes what the plain one does."""

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import toy
from espst.audio.preprocess import Preprocess
from espst.base.options import build
from espst.data.batch import BatchReader, Padded
from espst.data.data_json import DataJson
from espst.devices.precision import Precision
from espst.models.options import StOptions
from espst.models.st import StModel
from espst.nets import beam_attention, int8, packed_linear, subsampling
from espst.nets.attention import KeysValues, additive, attend
from espst.nets.conformer import Pointwise
from espst.nets.ctc import Ctc
from espst.nets.dropout import Dropout
from espst.nets.encoder_output import EncoderOutput
from espst.nets.int8 import Int8Convolution, Int8Linear, RotatedInt8Linear
from espst.nets.masks import key_mask
from espst.nets.packed_linear import has_kernels, pack_weights
from espst.nets.positions import PositionalEncoding
from espst.nets.shared_input import apply_each
from espst.nets.transformer import Decoder, FeedForward, StackShape
from espst.search.scorer import BeamSelection
from espst.search.top_k import top_k
from espst.training.objective import Objective, StatisticSums

SHAPE = StackShape(layers=2, width=8, heads=2, hidden=16, dropout=0.3, attention_dropout=0)


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def with_gradients(output, inputs):
    weights = torch.linspace(-1, 1, output.numel()).view(output.shape)
    return output, *torch.autograd.grad((output * weights).sum(), inputs)


def test_subsampling_by_blocks_of_matmuls(monkeypatch):
    monkeypatch.setattr(subsampling, "_BLOCK", 500)
    layer = subsampling.Conv2dSubsampling(17, (3, 5), PositionalEncoding(4, 0.0)).double()
    x = torch.randn(3, 26, 17, dtype=torch.float64, requires_grad=True)
    inputs = [x, *layer.conv.parameters()]
    plain = with_gradients(layer._by_convolutions(x).flatten(2), inputs)
    torch.testing.assert_close(with_gradients(layer._by_matmuls(x), inputs), plain)


@pytest.mark.parametrize("frames", [7, 130, 131, 134, 135, 300])
@torch.no_grad()
def test_subsampling_by_pieces_with_packed_weights(frames):
    layer = subsampling.Conv2dSubsampling(17, (48, 48), PositionalEncoding(4, 0.0))
    expected = layer._by_convolutions(x := torch.randn(2, frames, 17)).flatten(2)
    pack_weights(layer)
    torch.testing.assert_close(layer._by_pieces(x), expected)


def test_dropout_has_its_rate_and_keeps_the_mean():
    dropped = Dropout(0.1)(torch.ones(1001, 203))
    assert (dropped == 0).float().mean() == pytest.approx(0.1, abs=0.003)
    assert dropped.mean() == pytest.approx(1, abs=0.003)
    assert not torch.equal(dropped, Dropout(0.1)(torch.ones(1001, 203)))


def test_dropout_before_relu_without_a_stored_mask():
    layer, x = FeedForward(SHAPE), torch.randn(2, 5, 8, requires_grad=True)
    inputs = [x, *layer.parameters()]
    torch.manual_seed(1)
    plain = with_gradients(layer.w_2(layer.dropout(F.relu(layer.w_1(x)))), inputs)
    torch.manual_seed(1)
    torch.testing.assert_close(with_gradients(layer(x), inputs), plain)


@given(st.integers(1, 3000), st.integers(1, 12), st.integers(0, 99))
def test_top_k_by_groups(count, k, seed):
    generator = torch.Generator().manual_seed(seed)
    scores = torch.randn(2, 3, count, generator=generator)
    offsets = torch.randn(2, 3, generator=generator, dtype=torch.float64)
    scores[0, 0, 2:], offsets[1, 1] = -torch.inf, -torch.inf
    scores[1, 2, -1] = 9  # in the group that is not whole
    every = offsets[:, :, None] + scores
    sums, rows, tokens = top_k(scores, offsets, k)
    assert torch.equal(sums, every.flatten(1).topk(min(k, 3 * count)).values)
    assert torch.equal(every[torch.arange(2)[:, None], rows, tokens], sums)


@torch.no_grad()
@pytest.mark.parametrize("fewest", [0, 100, 1 << 16])  # so that the kernel changes, or does not
def test_the_shared_cache_follows_any_reordering_and_skips_ended_hypotheses(fewest, monkeypatch):
    monkeypatch.setattr(beam_attention, "_FEWEST_KEYS", fewest)
    decoder = Decoder(9, SHAPE).eval()
    encoded = EncoderOutput(torch.randn(3, 6, 8), torch.tensor([6, 2, 4]))
    scorer, history, live = decoder.scorer(encoded), torch.full((3, 1, 1), 8), torch.ones(3, 1) > 0
    rows = []
    decoder.output_layer.register_forward_hook(lambda _, x, __: rows.append(len(x[0])))
    for step in range(40):
        scores = scorer.score(history[:, :, -1])
        assert rows[-1] == live.sum()
        repeated = EncoderOutput(
            *(t.repeat_interleave(history.shape[1], dim=0) for t in encoded[:2])
        )
        expected = decoder(history.flatten(0, 1), repeated)[:, -1].log_softmax(dim=1)
        torch.testing.assert_close(scores[live], expected[live.flatten()])
        kept = torch.arange(int(step == 15), len(history))
        parents = live[kept].float().multinomial(5, replacement=True)
        live = (torch.rand(len(kept), 5) > 0.3) | (torch.arange(5) == 2)
        scorer.select(selection := BeamSelection(kept, parents, live.flatten().nonzero()[:, 0]))
        history = torch.cat([selection.of(history), torch.randint(9, (len(kept), 5, 1))], dim=2)
        encoded = EncoderOutput(*(tensor[kept] for tensor in encoded[:2]))


@pytest.fixture(params=[False, True], ids=["for AVX-512", "for AVX2"])
def _either_kernel(request, monkeypatch):
    if request.param and not has_kernels():
        pytest.skip("an x86 CPU's kernels")
    for module in int8, packed_linear:
        monkeypatch.setattr(module, "has_only_avx2", lambda: request.param)


@torch.no_grad()
@pytest.mark.usefixtures("_either_kernel")
@pytest.mark.parametrize("unsigned", [False, True])
def test_int8_is_close_and_each_row_is_on_its_own(unsigned):
    layer, x = torch.nn.Linear(64, 32, bias=False), torch.randn(4, 64)
    x = (x.relu() if unsigned else x) * torch.tensor([[1], [1000], [0.001], [0]])
    quantised = Int8Linear(layer.weight, layer.bias, unsigned)
    assert ((quantised(x) - layer(x)).norm(dim=1) <= 0.025 * layer(x).norm(dim=1) + 1e-9).all()
    assert torch.equal(quantised(x)[:1], quantised(x[:1]))


@torch.no_grad()
@pytest.mark.parametrize("kind", [Int8Linear, RotatedInt8Linear])
def test_layers_that_share_an_input_give_what_each_gives_alone(kind):
    x, plain = torch.randn(3, 5, 64), nn.Linear(64, 16)
    layers = [kind(torch.randn(32, 64), None), plain, kind(plain.weight, plain.bias)]
    assert all(map(torch.equal, apply_each(layers, x), [layer(x) for layer in layers]))


def on_the_grid(shape, lowest, highest):
    """Return whole numbers that int8 holds exactly. The first two rows are all at the limits."""
    values = torch.randint(lowest, highest + 1, shape).float()
    values[:, 0], values[0], values[1, 1:] = highest, highest, lowest
    return values


@pytest.mark.usefixtures("_either_kernel")
@pytest.mark.parametrize("unsigned", [False, True])
@torch.no_grad()
def test_this_cpu_s_int8_kernels_add_exactly(unsigned):
    """The largest products would saturate the 16-bit sums of a CPU without VNNI."""
    layer = torch.nn.Linear(256, 64, bias=False)
    layer.weight.copy_(on_the_grid((64, 256), -127, 127))
    x = on_the_grid((40, 256), *((0, 127) if unsigned else (-63, 63)))
    assert torch.equal(Int8Linear(layer.weight, layer.bias, unsigned)(x), layer(x))


@torch.no_grad()
def test_this_cpu_s_int8_convolution_adds_exactly():
    layer = torch.nn.Conv2d(16, 16, 3, 2, bias=False)
    layer.weight.copy_(on_the_grid((16, 144), -127, 127).view(16, 16, 3, 3))
    x = on_the_grid((16, 189), 0, 127).view(1, 16, 21, 9)
    torch.testing.assert_close(Int8Convolution(layer)(x), layer(x), rtol=1e-6, atol=0.5)


@torch.no_grad()
def test_the_int8_convolution_is_close():
    layer, x = torch.nn.Conv2d(16, 16, 3, 2), torch.randn(1, 16, 21, 9).relu()
    assert (Int8Convolution(layer)(x) - layer(x)).norm() < 0.025 * layer(x).norm()


@pytest.mark.parametrize("family", ["transformer", "conformer"])
def test_a_training_batch_never_waits_for_the_device(corpus, monkeypatch, family):
    """A tensor on the meta device has no values, so reading one on the host fails."""
    monkeypatch.setattr(F, "ctc_loss", lambda log_probs, *_, **__: log_probs.sum())  # none there
    monkeypatch.setattr(Precision, "autocast", lambda _: torch.autocast("cpu", enabled=False))
    settings = {
        "adim": 16,
        "asr_weight": 0.3,
        "mtlalpha": 0.5,
        "mt_weight": 0.2,
        "dropout_rate": 0.1,
    }
    options = build(StOptions, settings | {"use_cnn_module": True})
    model = StModel(toy.WIDTH, len(toy.TOKENS), options, family).to("meta")
    utterances = DataJson.read(corpus.json).utterances
    batch = BatchReader(corpus.json, Preprocess()).read(utterances).batch
    batch.source.lengths[0] = 0
    objective = Objective(model, Precision(torch.device("meta")))
    loss = objective.forward(batch, objective.totals([batch]), StatisticSums())
    loss.backward()
    assert all(parameter.grad is not None for parameter in model.parameters())


@pytest.mark.skipif(not has_kernels(), reason="oneDNN is used only on x86")
@pytest.mark.usefixtures("_either_kernel")
@pytest.mark.parametrize("frames", [7, 70])
def test_packed_weights_give_the_same_output_and_stay_readable(frames):
    model = nn.Sequential(nn.Linear(160, 300), Pointwise(300, 160, 1), nn.Linear(160, 3)).eval()
    x, names = torch.randn(2, 160, frames).mT, [*model.state_dict()]
    with torch.no_grad():
        expected = model(x)
        pack_weights(model)
        torch.testing.assert_close(model(x), expected)
    assert ["forward" in vars(own) for own in model] == [True, True, False]
    assert [*model.state_dict()] == names


@pytest.mark.parametrize("is_additive", [False, True])
@torch.no_grad()
def test_a_beams_attention_is_that_of_the_fused_kernel(is_additive, monkeypatch):
    monkeypatch.setattr(beam_attention, "_FEWEST_KEYS", 0)
    heads, source = torch.randn(2, 4, 5, 16), KeysValues(*torch.randn(2, 3, 4, 9, 16))
    mask, rows = key_mask(torch.tensor([9, 4]), source.keys[:2, 0]), torch.tensor([2, 0])
    mask = (mask * torch.rand(9)).log() if is_additive else mask
    chosen = beam_attention.laid_out(source).select(rows)
    assert beam_attention.suits(5, chosen)
    assert chosen.keys.mT.is_contiguous()
    expected = attend(heads, source.select(rows), mask)
    torch.testing.assert_close(
        beam_attention.attend(heads, chosen, additive(mask, heads.dtype)), expected
    )


@pytest.mark.parametrize("causal", [False, True])
def test_attention_in_bfloat16_is_that_of_the_fused_kernel(causal):
    heads, keys, values = torch.randn(3, 2, 4, 9, 16)
    mask = None if causal else key_mask(torch.tensor([9, 4]), heads[:, 0])
    expected = attend(heads, KeysValues(keys, values), mask, causal=causal)
    found = attend(heads, KeysValues(keys.bfloat16(), values.bfloat16()), mask, causal=causal)
    torch.testing.assert_close(found, expected, atol=0.04, rtol=0)


@pytest.mark.parametrize(
    "texts",
    [[[5, 5, 9, 5], [7], [], [3, 3, 3], [4, 8, 4], [6, 6]], [[]] * 6],
    ids=["mixed", "empty"],
)
def test_ctc_over_a_large_vocabulary_has_pytorch_s_loss_and_gradient(texts):
    """The fourth text is one frame too long, and the last two fill theirs."""
    ctc, states = Ctc(8, 200, 0).double(), torch.randn(6, 9, 8).double().requires_grad_()
    frames, (tokens, counts) = torch.tensor([9, 6, 2, 4, 3, 3]), Padded.of(texts, int)
    by_time, trained = ctc(states).transpose(0, 1), [states, *ctc.parameters()]
    losses = (
        ctc.loss(states, frames, tokens, counts),
        F.ctc_loss(by_time, tokens, frames, counts, reduction="sum", zero_infinity=True),
    )
    torch.testing.assert_close(*losses)
    torch.testing.assert_close(*(torch.autograd.grad(own, trained) for own in losses))
