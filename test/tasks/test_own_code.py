"""A researcher's own model, loss, statistic and extension, in the training commands."""

import sys

import numpy as np
import pytest
import torch

import toy
from espst.base import user_code
from espst.base.arguments import split_arguments, typed
from espst.models.loading import load_model
from running import finish, start_by_torchrun

CODE = """
import json

import torch
from torch import nn

import espst
from espst import training


class Constant(espst.StModel):
    def forward(self, batch, totals=None):
        loss, statistics = super().forward(batch, totals)
        return loss + 100.0, statistics | {"one": 1.0}


class Smooth(espst.StModel):
    def encode(self, batch):
        self.encoded = super().encode(batch)
        return self.encoded

    def forward(self, batch, totals=None):
        loss, statistics = super().forward(batch, totals)
        states, valid = self.encoded.states, self.encoded.valid
        term = ((states[..., 0] * valid).sum(dim=1) / valid.sum(dim=1)).mean()
        decay = sum(weights.square().sum() for weights in self.parameters())
        return loss + 3 * term + 0.01 * decay, statistics | {"term": term}


class Starved(Smooth):
    def forward(self, batch, totals=None):
        if self.training and len(batch.ids) > 5:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return super().forward(batch, totals)


class Block(nn.Conv1d):
    def forward(self, x, mask):
        return x + super().forward(x.mT).mT


class Convolved:
    args = {"kernel": 3, "layers": (0,), "note": "", "replace": False}

    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        put = self.replace_encoder_layer if self.args["replace"] else self.insert_encoder_layer
        for index in self.args["layers"]:
            put(index, Block(self.width, self.width, self.args["kernel"], padding="same"))


class Own(Convolved, espst.StModel):
    pass


class Falling(training.Extension):
    trigger, priority = (1, "epoch"), training.PRIORITY_WRITER

    def __init__(self, start: float, stop_at=0, name="", sizes: list[int] | None = None):
        self.start, self.stop_at = start, stop_at
        print("given", json.dumps([start, stop_at, name, sizes]))

    def __call__(self, trainer):
        training.report({"falling": self.start - trainer.updater.epoch})
        if trainer.updater.epoch == self.stop_at:
            trainer.stop("it is low enough")
"""
QUICK = ["--report-bleu", "false", "--num-save-attention", 0, "--num-save-ctc", 0]
ONE_UPDATE = [*QUICK, "--opt", "sgd", "--lr", 0.1, "--epochs", 1, "--grad-clip", 0]


@pytest.fixture(autouse=True)
def _own_code(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(CODE)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    yield
    sys.modules.pop("mine", None)


@pytest.fixture
def sixteen(corpus, tmp_path):
    data = corpus.edited(tmp_path / "16.json", lambda utts: [utts.popitem() for _ in range(4)])
    return [*ONE_UPDATE, "--train-json", data]


def test_an_added_term_and_statistic_have_the_weight_that_they_show(train):
    flags = [*QUICK, "--accum-grad", 4, "--epochs", 1]
    (plain,), (own,) = train(*flags).log, train(*flags, "--model-module", "mine:Constant").log
    for side in ("main", "validation/main"):
        assert own[f"{side}/loss"] == pytest.approx(plain[f"{side}/loss"] + 100)
        assert own[f"{side}/one"] == pytest.approx(1)


def test_the_update_is_the_same_however_its_batch_is_divided(train, sixteen, corpus, tmp_path):
    smooth = [*sixteen, "--model-module", "mine:Smooth"]
    job = start_by_torchrun(corpus.train_command(tmp_path / "two", *smooth, "--batch-size", 8))
    whole = train(*smooth, "--batch-size", 16, out="whole")
    others = [
        train(*smooth, "--batch-size", 4, "--accum-grad", 4, out="accumulated"),
        train(*sixteen, "--model-module", "mine:Starved", "--batch-size", 16, out="split"),
        finish(job, tmp_path / "two"),
    ]
    for run in others:
        assert toy.distance(run.weights("snapshot.ep.1"), whole.weights("snapshot.ep.1")) < 1e-5
        assert run.log == [pytest.approx(record, rel=1e-4) for record in whole.log]
    plain = train(*sixteen, "--batch-size", 16, out="plain")
    assert toy.distance(plain.weights("snapshot.ep.1"), whole.weights("snapshot.ep.1")) > 1e-2


def test_an_own_statistic_stops_a_run_and_is_shown(train):
    flags = [*QUICK, "--model-module", "mine:Smooth", "--epochs", 4, "--patience", 1]
    run = train(*flags, "--early-stop-criterion", "validation/main/term:max", plots=True)
    first, second = run.column("validation/main/term")  # which training lowers
    assert second < first
    assert toy.same_weights(run.weights("model.term.best"), run.weights("snapshot.ep.1"))
    assert "elapsed_time  main/term  validation/main/term" in run.printed
    assert "term.png" in run.names()
    assert "term.png" in train(*QUICK, "--epochs", 1).names("previous.1/*")


@pytest.mark.parametrize(
    "flags",
    [
        "--patience 1 --early-stop-criterion validation/main/trem",
        "--opt adam --criterion trem",
        "--average-metric trem",
    ],
)
def test_a_mistyped_criterion_fails_at_the_first_validation(refused, corpus, tmp_path, flags):
    command = corpus.train_command(tmp_path / "out", *QUICK, "--model-module", "mine:Smooth")
    assert "did you mean validation/main/term" in refused(*command, *flags.split())
    assert not (tmp_path / "out/snapshot.ep.2").exists()


@pytest.mark.parametrize(
    "given",
    [
        "extensions: mine:Falling(start=9, name=007, sizes=1,2)",
        "extensions:\n  - mine:Falling: {start: 9, name: 007, sizes: [1, 2]}",
        "extensions:\n  mine:Falling:\n    start: 9e0\n    name: '007'\n    sizes: 1,2",
    ],
)
def test_an_extension_takes_typed_arguments(train, tmp_path, given):
    (config := tmp_path / "own.yaml").write_text(given)
    run = train(*QUICK, "--config2", config, "--epochs", 1)
    assert 'given [9.0, 0, "007", [1, 2]]' in run.printed
    assert run.column("falling") == [8]


def test_a_stopped_run_is_finished_until_it_is_changed(train, refused, corpus, tmp_path):
    flags = [*QUICK, "--resume", "auto", "--extensions", "mine:Falling(start=9, stop_at=1)"]
    assert train(*flags).column("falling") == [8]
    assert "having been stopped at epoch 1 (it is low enough)" in train(*flags).printed
    assert train(*flags, "--epochs", 3).column("falling") == [8, 7, 6]
    for changed in ("mine:Falling(start=5)", f"{flags[-1]},LrScheduler(scheduler=ConstantLR)"):
        command = corpus.train_command(tmp_path / "out", *flags, "--extensions", changed)
        assert "other settings (extensions was" in refused(*command)


def test_a_scheduler_from_a_config_resumes_exactly(train, tmp_path):
    flags = [*QUICK, "--opt", "adam", "--lr", 0.01, "--criterion", "none", "--epochs", 3]
    flags += ["--extensions", "LrScheduler(scheduler=ExponentialLR, gamma=0.5, unit=epoch)"]
    whole = train(*flags)
    resumed = train(*flags, "--resume", whole.folder / "snapshot.ep.1", out="resumed")
    assert whole.column("lr") == resumed.column("lr") == [0.01, 0.005, 0.0025]
    assert toy.same_weights(*(run.weights("snapshot.ep.3") for run in (whole, resumed)))


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--extensions", "mine:Falling"], "missing a required argument: 'start'"),
        (["--extensions", "mine:Falling(start=x)"], "start: 'x' is not a number"),
        (["--extensions", "mine:Falling(strat=1)"], "did you mean start"),
        (["--extensions", "Wandb"], "no extension Wandb"),
        (["--extensions", "LrScheduler(scheduler=StepLR)"], "has a schedule already"),
        (["--extensions", "LrScheduler(scheduler=StepLR)", "--opt", "adam"], "'step_size'"),
        (["--model-module", "mine:Own", "--model-args", "kernal=3"], "did you mean kernel"),
        (["--model-module", "mine:Own", "--model-args", "kernel=1.5"], "not a whole number"),
        (["--model-module", "mine:Own", "--model-args", "layers=4"], "no layer 4"),
        (["--model-args", "kernel"], "expected NAME=VALUE"),
    ],
)
def test_bad_arguments_are_refused_before_training(refused, corpus, tmp_path, flags, expected):
    assert expected in refused(*corpus.train_command(tmp_path / "out", *flags))
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a=1,2,b=true,c=", {"a": "1,2", "b": "true", "c": ""}),
        ("a=it's,b=x: y", {"a": "it's", "b": "x: y"}),
        (
            "{a: 1e-3, b: [1, no], c: '5', d: {e: null}}",
            {"a": 1e-3, "b": [1, "no"], "c": "5", "d": {"e": None}},
        ),
    ],
)
def test_a_class_that_declares_no_settings_gets_text_or_yaml_s_types(text, expected):
    assert typed(split_arguments(text), {}, str) == expected


@pytest.mark.parametrize(
    "given", ["model-args: layers=0,2,note=007", "model-args: {layers: [0, 2], note: 007}"]
)
def test_a_new_block_trains_and_decodes_alike_in_any_batch(train, decode, tmp_path, given):
    (config := tmp_path / "own.yaml").write_text(f"model-module: mine:Own\n{given}")
    path = train(*QUICK, "--config2", config).folder / "model.acc.best"
    model = load_model(path, "st", allowed="mine:Own").model
    assert model.args == {"kernel": 3, "layers": (0, 2), "note": "007", "replace": False}
    assert [hasattr(layer, "block") for layer in model.encoder.encoders] == [True, False, True]
    alone, together = (
        decode("st", path, "--model-module", "mine:Own", "--batchsize", n, out=str(n))
        for n in (1, 20)
    )
    assert [own["score"] for own in alone.values()] == pytest.approx(
        [own["score"] for own in together.values()], abs=1e-3
    )


@pytest.mark.parametrize("task", ["st", "asr", "mt"])
def test_a_package_registers_a_family(train, decode, tmp_path, task, request):
    (info := tmp_path / "mine-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: mine\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[espst.families]\nconvolved = mine:Convolved\n")
    user_code.registered_families.cache_clear()
    request.addfinalizer(user_code.registered_families.cache_clear)
    flags = ["--model-module", "convolved", "--model-args", "replace=true", "--epochs", 1]
    run = train(*QUICK, *flags, task=task)
    assert "encoder.encoders.0.block.weight" in run.weights("model.acc.best")
    assert len(decode(task, run.folder / "model.acc.best")) == 20


def test_another_dictionary_keeps_the_rows_of_shared_tokens(train, corpus, tmp_path):
    tokens = ["<blank>", "<unk>", "new", *toy.TOKENS[-2:1:-1], "<eos>"]

    def renumber(utts):
        for output in (output for entry in utts.values() for output in entry["output"]):
            output["tokenid"] = " ".join(str(tokens.index(own)) for own in output["token"].split())
            output["shape"][1] = len(tokens)

    data, units = corpus.edited(tmp_path / "new.json", renumber), tmp_path / "units.txt"
    units.write_text("".join(f"{token} {n}\n" for n, token in enumerate(tokens[1:-1], 1)))
    donor = train(*QUICK, "--epochs", 1, out="donor")
    flags = ["--dict", units, "--train-json", data, "--valid-json", data, "--transformer-lr", 0]
    flags += ["--dec-init", donor.folder / "model.acc.best", "--dec-init-mods", "decoder,ctc"]
    run = train(*QUICK, *flags, "--epochs", 1)
    old, new = donor.weights("model.acc.best"), run.weights("model.acc.best")
    for name in ("decoder.embed.0.weight", "decoder.output_layer.bias", "ctc.ctc_lo.weight"):
        assert torch.equal(new[name][[tokens.index(own) for own in toy.TOKENS]], old[name])
    assert "keeps the rows of 12 of its 13 tokens" in run.printed


@pytest.mark.parametrize("family", ["transformer", "conformer"])
def test_heads_and_self_attention_are_drawn_and_saved(train, family):
    flags = ["--plot-attention", "source,encoder,decoder", "--plot-heads", "--epochs", 1]
    flags += [
        "--plot-formats",
        "npz" + ",pdf" * (family == "transformer"),
        "--model-module",
        family,
    ]
    if family == "conformer":
        flags += ["--transformer-encoder-pos-enc-layer-type", "rel_pos"]
        flags += ["--transformer-encoder-selfattn-layer-type", "rel_selfattn"]
    run = train(*QUICK, *flags, "--num-save-attention", 1, plots=True)
    stems = [
        f"utt00{kind}{layer}" for kind in ("", ".encoder", ".decoder") for layer in ("", ".layer1")
    ]
    assert run.names("att_ws/*.png") == sorted(f"{stem}.ep.1.png" for stem in stems)
    source, encoder, decoder = (np.load(run.folder / f"att_ws/{s}.ep.1.npz") for s in stems[::2])
    layers, heads, tokens, frames = source["weights"].shape
    assert (layers, heads, tokens) == (1, 2, len(source["tokens"]))
    assert encoder["weights"].shape == (1, 2, frames, frames)
    assert not np.triu(decoder["weights"], 1).any()
    for own in (source, encoder, decoder):
        assert own["weights"].sum(axis=3) == pytest.approx(1, abs=1e-5)
    pdfs = [path.read_bytes()[:5] for path in run.folder.glob("att_ws/*.pdf")]
    assert pdfs == [b"%PDF-"] * 6 * (family == "transformer")
