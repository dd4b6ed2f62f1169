"""ASR, MT and language models, and every family of network, through their commands."""

import pytest
import torch

import toy
from espst.models.loading import load_language_model, load_model
from toy import DECODERS, right

RNN = "--model-module rnn --eprojs 32 --subsample 1_2 --opt adam --lr 0.02 --lsm-weight 0 "
CONFORMER = "--model-module conformer --use-cnn-module true --cnn-module-kernel 5 "
CONFORMER += "--transformer-encoder-pos-enc-layer-type rel_pos "
CONFORMER += "--transformer-encoder-selfattn-layer-type rel_selfattn "


@pytest.mark.parametrize(
    ("task", "flags", "decoding"),
    [
        ("asr", f"{CONFORMER} --report-cer --report-wer --epochs 40", "--ctc-weight 0.5"),
        ("asr", f"{RNN} --atype location --aconv-chans 2 --aconv-filts 3", "--ctc-weight 0.3"),
        (
            "mt",
            "--tie-src-tgt-embedding true --tie-classifier true --epochs 120 --batch-size 5",
            "",
        ),
        ("st", f"{RNN} --atype add --mend-rnn-losses true --dtype gru --epochs 40", ""),
    ],
)
def test_a_model_learns_and_decodes_alike_in_any_batch(train, decode, task, flags, decoding):
    run = train("--epochs", 25, "--keep-snapshots", 1, *flags.split(), task=task)
    options = [task, run.folder / "model.loss.best", "--beam-size", 3, *decoding.split()]
    batched, alone = decode(*options), decode(*options, "--batchsize", 1)
    assert right(batched) >= 0.5
    for key, output in alone.items():
        assert batched[key] == output | {"score": pytest.approx(output["score"], abs=1e-4)}
    if "--report-wer" in flags:
        assert run.column("validation/main/wer")[-1] < 0.3 < run.column("validation/main/cer")[0]


@pytest.mark.parametrize(
    ("task", "flags"),
    [
        ("asr", f"{CONFORMER} --dropout-rate 0.1"),
        ("asr", f"{RNN} --sampling-probability 0.5 --sampling-ramp-iters 20 --lsm-type unigram"),
        ("mt", "--dropout-rate 0.1 --tie-classifier true"),
        ("lm", ""),
        ("lm", "--model-module transformer --att-unit 16"),
    ],
)
def test_every_task_resumes_exactly(train, task, flags):
    whole = train(*flags.split(), "--epochs", 2, out="whole", task=task)
    train(*flags.split(), "--epochs", 1, task=task)
    resumed = train(*flags.split(), "--epochs", 2, "--resume", "auto", task=task)
    assert resumed.log == whole.log
    assert toy.same_weights(resumed.weights("snapshot.ep.2"), whole.weights("snapshot.ep.2"))


def test_ctc_alone_falls_back_on_the_loss_and_says_so_once(train, decode):
    run = train("--mtlalpha", 1, "--opt", "adadelta", "--patience", 3, task="asr")
    assert run.printed.count("no accuracy") == 1
    assert run.names("*.best") == ["model.loss.best"]
    assert len(decode("asr", run.folder / "model.loss.best", "--beam-size", 2)) == 20


def test_scheduled_sampling_ramps_up_and_changes_training(train):
    flags = [*RNN.split(), "--report-interval-iters", 1]
    ramp = ["--sampling-probability", 0.8, "--sampling-ramp-iters", 4]
    plain, sampled = train(*flags, out="plain", task="asr"), train(*flags, *ramp, task="asr")
    assert sampled.column("sampling_probability")[:6] == pytest.approx([0, 0.2, 0.4, 0.6, 0.8, 0.8])
    assert plain.column("main/loss")[0] == sampled.column("main/loss")[0]
    assert plain.column("main/loss")[5] != sampled.column("main/loss")[5]


def test_fusion_adds_the_language_model_s_score(train, trained, decode, corpus):
    lm = train("--test-label", corpus.folder / "text.txt", "--epoch", 5, task="lm")
    assert "test perplexity" in lm.printed
    assert lm.column("validation/main/ppl")[-1] < lm.column("validation/main/ppl")[0] < 12
    model, path = trained / "model.acc.best", lm.folder / "rnnlm.model.best"
    options = "st", model, "--maxlenratio", -30  # at the cap, the end symbol would not be scored
    plain, fused = decode(*options), decode(*options, "--rnnlm", path, "--lm-weight", 0.1)
    key = next(key for key in plain if plain[key]["rec_token"] == fused[key]["rec_token"])
    ids = [int(word) for word in fused[key]["rec_tokenid"].split()]
    language_model = load_language_model(path, load_model(model, "st").config.dictionary)
    logits, _ = language_model.read(torch.tensor([[ids[-1], *ids[:-1]]]))
    log_prob = logits[0].log_softmax(dim=1)[range(len(ids)), ids].sum().item()
    assert fused[key]["score"] == pytest.approx(plain[key]["score"] + 0.1 * log_prob, abs=1e-4)


@pytest.mark.parametrize(
    ("lm_flags", "flags"), [("", RNN), ("--model-module transformer --att-unit 32", "--opt adam")]
)
def test_a_decoder_starts_by_predicting_as_its_language_model(train, lm_flags, flags):
    path = train(*lm_flags.split(), out="lm", task="lm").folder / "rnnlm.model.best"
    run = train(*flags.split(), "--dec-init", path, "--lr", 0, "--epochs", 1, task="asr")
    model, config, _ = load_model(run.folder / "model.loss.best", "asr")
    tokens = torch.tensor([[11, 7, 2, 8]])
    encoded = model.parts.encoder(torch.randn(1, 30, toy.WIDTH), torch.tensor([30]))
    expected, _ = load_language_model(path, config.dictionary).read(tokens)
    torch.testing.assert_close(model.parts.decoder(tokens, encoded), expected, atol=1e-4, rtol=0)


def test_the_language_s_token_chooses_the_translation(train, decode, refused, corpus, tmp_path):
    def two_languages(utts):
        for key in list(utts):
            letters = utts[key]["output"][1]["text"].split()[:1]
            for tag, words in (("A", letters), ("B", [letters[0].upper()])):
                target = toy.text_entry("target1", [tag, *words])
                utts[f"{key}-{tag}"] = utts[key] | {"output": [target, utts[key]["output"][1]]}
            del utts[key]

    data = corpus.edited(tmp_path / "two.json", two_languages)
    flags = ["--multilingual", "--replace-sos", "--train-json", data, "--valid-json", data]
    model = train(*flags, "--epochs", 10).folder / "model.loss.best"
    lower, upper = (decode("st", model, "--tgt-lang", tag).values() for tag in "AB")
    assert all(output["rec_text"].islower() for output in lower)
    assert all(output["rec_text"].removesuffix("<eos>").isupper() for output in upper)
    files = [corpus.json, "--model", model, "--result-label", tmp_path / "r.json"]
    assert "is multilingual; give --tgt-lang" in refused(*DECODERS["st"], *files)
    assert "has no token <2xx>" in refused(*DECODERS["st"], *files, "--tgt-lang", "<2xx>")


OWN_MODEL = """
import espst

class Halved(espst.StModel):
    family = "conformer"

    def forward(self, batch, totals=None):
        loss, statistics = super().forward(batch, totals)
        return loss * float(self.args["scale"]), statistics
"""


def test_a_user_s_class_trains_and_is_imported_only_when_allowed(
    train, decode, refused, corpus, tmp_path, monkeypatch
):
    (tmp_path / "own_model.py").write_text(OWN_MODEL)
    monkeypatch.syspath_prepend(tmp_path)
    own = ["--model-module", "own_model:Halved"]
    run = train(*own, "--model-args", "scale=0.5", "--asr-weight", 0, "--mt-weight", 0)
    assert run.column("main/loss") == pytest.approx([x / 2 for x in run.column("main/loss_st")])
    model = run.folder / "model.acc.best"
    files = [corpus.json, "--model", model, "--result-label", tmp_path / "r.json"]
    assert "give --model-module own_model:Halved" in refused(*DECODERS["st"], *files)
    assert len(decode("st", model, *own)) == 20


def test_a_model_for_another_task_is_refused(refused, trained, corpus, tmp_path):
    files = [corpus.json, "--model", trained / "model.acc.best", "--result-label", tmp_path / "r"]
    assert "is a model for ST, not ASR" in refused(*DECODERS["asr"], *files)


def test_frozen_parts_do_not_move(train):
    run = train("--freeze-mods", "encoder")
    first, second = run.weights("snapshot.ep.1"), run.weights("snapshot.ep.2")
    moved = {key.split(".")[0] for key in first if not torch.equal(first[key], second[key])}
    assert moved == {"decoder", "decoder_asr", "encoder_mt", "ctc"}


@pytest.mark.parametrize(
    ("name", "expected"), [("gone:Own", "cannot import gone"), ("os:getcwd", "must be a subclass")]
)
def test_what_is_no_extension_is_refused(refused, corpus, tmp_path, name, expected):
    assert expected in refused(*corpus.train_command(tmp_path, "--extensions", name))
