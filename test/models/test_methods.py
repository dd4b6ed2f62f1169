"""The defining property of each method that lives in a model."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import toy
from espst.audio.preprocess import Preprocess
from espst.base.options import build
from espst.data.batch import BatchReader
from espst.data.data_json import DataJson
from espst.models.options import StOptions
from espst.models.st import StModel
from espst.models.translator import Teacher, add_token_noise
from espst.nets.ctc import best_path, ctc_compress, ctc_loss
from espst.text.dictionary import Dictionary
from espst.text.subword_sampling import SubwordSampler

SETTINGS = {"model_module": "transformer", "adim": 16, "elayers": 2, "eunits": 16, "dunits": 16}
SETTINGS |= {"asr_weight": 0.3, "mtlalpha": 1.0, "mt_weight": 0.2}
COMPRESSED = {"upper_layers": 1, "ctc_compression": True, "upper_input": "tokens"}
TAPPED = {"intermediate_ctc_layer": "1", "intermediate_ctc_weight": 0.4}
RELATIVE = {
    "transformer_encoder_pos_enc_layer_type": "rel_pos",
    "transformer_encoder_selfattn_layer_type": "rel_selfattn",
    "rel_pos_type": "latest",
}


def make_model(seed=0, **changes):
    torch.manual_seed(seed)
    options = build(StOptions, SETTINGS | changes)
    return StModel(toy.WIDTH, len(toy.TOKENS), options, options.network.model_module).eval()


@pytest.fixture
def batch(corpus):
    utterances = DataJson.read(corpus.json).utterances.take(slice(4))
    return BatchReader(corpus.json, Preprocess()).read(utterances).batch


@pytest.mark.parametrize(
    "changes",
    [
        {"transformer_input_layer": "conv2d_light"},
        {"model_module": "e_branchformer", "macaron_style": True, "cnn_module_kernel": 5},
        {"model_module": "e_branchformer", **RELATIVE, **COMPRESSED},
        {**TAPPED, "self_conditioning": True, "stochastic_depth_rate": 0.5},
        {"upper_layers": 1, "translation_ctc_weight": 0.3, "mtlalpha": 0.5},
        {"upper_layers": 1, "ctc_compression": True},
        {"upper_layers": 1, "upper_input": "tokens"},
        {**COMPRESSED, "src_ngram_buckets": 50},
        {"model_module": "conformer", **RELATIVE, "attention_window": 1},
    ],
)
def test_no_utterance_depends_on_its_batch_and_every_weight_learns(batch, changes):
    model = make_model(**changes)
    with torch.no_grad():
        for parameter in model.parameters():  # some start at zero, and would hide a fault
            parameter.add_(0.1 * torch.randn_like(parameter))
    loss, _ = model(batch)
    shares = [model(batch.part(slice(i, i + 1)), model.loss_counts(batch))[0] for i in range(4)]
    torch.testing.assert_close(sum(shares), loss)
    loss.backward()
    assert [name for name, p in model.named_parameters() if p.grad is None] == []


def test_the_light_front_end_keeps_the_frame_rate_with_thin_convolutions(batch):
    light, usual = make_model(transformer_input_layer="conv2d_light"), make_model()
    assert [light.encoder.embed.conv[i].out_channels for i in (0, 2)] == [16, 32]
    assert light.encode(batch).lengths.tolist() == usual.encode(batch).lengths.tolist()


def test_an_e_branchformer_s_branches_both_read_the_layer_s_input(batch):
    model, heard = make_model(model_module="e_branchformer"), []
    layer = model.encoder.encoders[0]
    for norm in (layer.norm_mha, layer.norm_mlp):
        norm.register_forward_pre_hook(lambda _, inputs: heard.append(inputs[0]))
    model.encode(batch)
    assert heard[0] is heard[1]


def test_intermediate_ctc_adds_the_loss_of_the_encoder_cut_at_that_layer(batch):
    tapped, whole, cut = make_model(**TAPPED), make_model(), make_model(elayers=1)
    cut.load_state_dict(whole.state_dict(), strict=False)
    losses = [model(batch)[1]["loss_asr"] for model in (tapped, whole, cut)]
    torch.testing.assert_close(losses[0], 0.6 * losses[1] + 0.4 * losses[2])


@pytest.mark.parametrize("conditioned", [False, True])
def test_self_conditioning_lets_ctc_s_output_reach_later_layers(batch, conditioned):
    model = make_model(**TAPPED, self_conditioning=conditioned)
    before = model.encode(batch)
    model.ctc.ctc_lo.bias.data[3] += 5
    after = model.encode(batch)
    assert torch.equal(before.intermediate[0], after.intermediate[0])
    assert torch.equal(before.states, after.states) != conditioned


def test_stochastic_depth_skips_later_layers_more_and_scales_up_the_rest(batch):
    model, scales = make_model(stochastic_depth_rate=0.5), [[], []]
    for layer, own in zip(model.encoder.encoders, scales, strict=True):
        layer.register_forward_pre_hook(lambda _, inputs, own=own: own.append(inputs[-1]))
    assert torch.equal(model.encode(batch).states, make_model().encode(batch).states)
    assert [own.pop() for own in scales] == [1, 1]
    for _ in range(200):
        model.train().encode(batch)
    assert [len(own) / 200 for own in scales] == pytest.approx([0.75, 0.5], abs=0.1)
    assert [set(own) for own in scales] == [{1 / 0.75}, {2.0}]


def test_hierarchical_ctc_has_the_transcript_below_and_the_translation_above(batch):
    model = make_model(upper_layers=1, translation_ctc_weight=0.25)
    encoded, statistics = model.encode(batch), model(batch)[1]
    statistics["loss_asr"].backward()
    assert {p.grad is None for p in model.encoder_upper.parameters()} == {True}
    total = ctc_loss(model.ctc_target(encoded.states), encoded.lengths, *batch.target)
    attention = make_model(upper_layers=1)(batch)[1]["loss_st"]
    expected = 0.75 * attention + 0.25 * total / model.loss_counts(batch)["tokens"]
    torch.testing.assert_close(statistics["loss_st"], expected)


@given(st.lists(st.lists(st.integers(0, 3), min_size=1, max_size=12), min_size=1, max_size=4))
def test_compression_keeps_the_ctc_labelling(paths):
    lengths = torch.tensor([len(path) for path in paths])
    labels = torch.tensor([path + [2] * (12 - len(path)) for path in paths])
    posteriors = (torch.eye(4)[labels] + 0.1) / 1.4
    means, counts = ctc_compress(posteriors, labels, lengths)
    kept = [row[:count].argmax(dim=1).tolist() for row, count in zip(means, counts, strict=True)]
    assert kept == [tokens or [0] for tokens in best_path(posteriors, lengths)]
    torch.testing.assert_close(means.sum(dim=(1, 2)), counts.float())


def test_a_perfect_recogniser_makes_speech_translation_text_translation(batch, monkeypatch):
    model = make_model(**COMPRESSED)
    frames = model.encode(batch).lower.states.shape[1]
    path = torch.zeros(4, frames, dtype=torch.long)
    path[:, : batch.source.values.shape[1]] = batch.source.values  # spaces part its repeats
    monkeypatch.setattr(model.ctc, "forward", lambda _: 50 * (torch.eye(12)[path] - 1))
    long_enough = batch._replace(
        speech=batch.speech._replace(
            lengths=batch.speech.lengths * 0 + batch.speech.values.shape[1]
        )
    )
    statistics = model(long_enough)[1]
    torch.testing.assert_close(statistics["loss_st"], statistics["loss_mt"])


def test_a_student_learns_nothing_from_its_twin_and_moves_towards_another_teacher(batch):
    student = make_model().train()
    student.teacher = Teacher(make_model(), 1.0, 2.0)
    assert student(batch)[1]["loss_st"].item() == pytest.approx(0, abs=1e-5)
    student.teacher = Teacher(make_model(seed=1), 1.0, 2.0)
    optimizer, losses = torch.optim.Adam(student.parameters(), 0.01), []
    for _ in range(30):
        optimizer.zero_grad()
        losses.append(student(batch)[1]["loss_st"])
        losses[-1].backward()
        optimizer.step()
    assert losses[-1] < losses[0] / 5
    assert student.state_dict().keys() == make_model().state_dict().keys()


def test_noise_deletes_replaces_and_inserts_alike():
    torch.manual_seed(0)
    tokens, lengths = torch.arange(1, 6001).view(2, 3000), torch.tensor([3000, 1])
    noisy, counts = add_token_noise(tokens, lengths, 0.3)
    row = noisy[0, : counts[0]]
    assert (noisy[:, 0].tolist(), counts[1]) == ([1, 3001], 1)
    assert len(row) == pytest.approx(3000, abs=80)
    # A pair of neighbours survives if the first is untouched and the second is kept.
    assert (row.diff() == 1).float().mean().item() == pytest.approx(0.7 * 0.8, abs=0.03)
    assert row.max() <= 3001


def test_subword_sampling_changes_the_pieces_and_never_the_text():
    dictionary = Dictionary.from_units(["▁", "▁ab", "▁a", "ba", "bab", "xy", "<2ab>", *"ab<2>"])
    ids = dictionary.encode(["<2ab>", "▁ab", "bab", "xy", "▁a"])
    sample = SubwordSampler(dictionary, 0.5)
    drawn = [sample(ids, np.random.default_rng(seed)) for seed in range(100)]
    assert {dictionary.text(own) for own in drawn} == {dictionary.text(ids)}
    assert {own[0] for own in drawn} == {ids[0]}
    assert len(set(map(tuple, drawn))) > 10
    assert drawn[7] == sample(ids, np.random.default_rng(7))


@pytest.mark.parametrize("family", ["transformer", "conformer"])
def test_each_layer_sees_no_further_than_the_attention_window(batch, family):
    model = make_model(model_module=family, transformer_input_layer="linear", attention_window=3)
    features = batch.speech.values.requires_grad_()
    model.encode(batch).states[0, 10, 0].backward()
    assert features.grad[0].any(dim=1).nonzero().flatten().tolist() == list(range(4, 17))
