"""Running short of memory, saving it, and decoding that is interrupted."""

import shutil

import numpy as np
import pytest
import torch

import toy
from espst.bin import main
from espst.decoding.journal import Journal
from espst.models.st import StModel

PLAIN = ["--opt", "sgd", "--lr", 0.1, "--batch-size", 8, "--accum-grad", 2]


def run_out(*_):
    torch.empty(1 << 60, dtype=torch.uint8)


@pytest.mark.parametrize("when", ["forward", "backward"])
def test_out_of_memory_splits_a_batch_and_keeps_the_update(train, monkeypatch, when):
    whole, encode = train(*PLAIN, out="whole"), StModel.encode

    def hungry(model, batch):
        encoded = encode(model, batch)
        if "utt07" in batch.ids and len(batch.ids) > 2:
            run_out() if when == "forward" or not model.training else encoded.states.register_hook(
                run_out
            )
        return encoded

    monkeypatch.setattr(StModel, "encode", hungry)
    split = train(*PLAIN)
    assert "does not fit in memory; trying it in halves" in split.printed
    assert toy.distance(split.weights("snapshot.ep.2"), whole.weights("snapshot.ep.2")) < 1e-5
    assert split.log == [pytest.approx(record, rel=1e-4) for record in whole.log]


def test_an_utterance_that_never_fits_is_named(refused, corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(StModel, "encode", run_out)
    assert "does not fit in memory, even alone" in refused(*corpus.train_command(tmp_path))


def test_an_update_that_is_being_applied_is_never_repeated(refused, corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.optim.SGD, "step", run_out)
    assert "were being exchanged or applied" in refused(*corpus.train_command(tmp_path, *PLAIN))


def test_checkpointing_activations_changes_nothing(train):
    flags = ["--model-module", "conformer", "--use-cnn-module", "--dropout-rate", 0.1]
    plain, lean = train(*flags, out="plain"), train(*flags, "--checkpoint-activations")
    assert toy.same_weights(plain.weights("snapshot.ep.2"), lean.weights("snapshot.ep.2"))


def test_compiled_layers_train_alike(train, monkeypatch):
    graphs, compile_ = [], torch.compile

    def backend(graph, _):
        graphs.append(graph)
        return graph.forward

    monkeypatch.setattr(torch, "compile", lambda f, **k: compile_(f, backend=backend, **k))
    plain, compiled = train(*PLAIN, out="plain"), train(*PLAIN, "--compile", plots=True)
    assert graphs
    assert toy.distance(plain.weights("snapshot.ep.2"), compiled.weights("snapshot.ep.2")) < 1e-5


@pytest.fixture
def command(trained, corpus, tmp_path):
    files = ["--model", trained / "model.acc.best", "--trans-json", corpus.json]
    return ["st_trans.py", *files, "--result-label", tmp_path / "r.json", "--beam-size", 2]


def tokens(path):
    return {key: u["output"][0]["rec_token"] for key, u in toy.read_json(path)["utts"].items()}


def test_decoding_shrinks_its_batch(espst, command, tmp_path, monkeypatch):
    espst(*command)
    expected, encode = tokens(tmp_path / "r.json"), StModel.encode
    monkeypatch.setattr(StModel, "encode", lambda m, b: run_out() if b.ids[6:] else encode(m, b))
    assert "does not fit in memory; trying it in halves" in espst(*command)
    assert tokens(tmp_path / "r.json") == expected


@pytest.mark.parametrize(
    ("flags", "changes", "rounding"),
    [(["--batchsize", 3], 0, 1e-4), (["--quantize", "int8"], 1, 0.1)],
)
def test_threads_and_int8_change_only_near_ties(decode, monkeypatch, flags, changes, rounding):
    """The model is a stored one, since how far int8 moves a score depends on the weights."""
    monkeypatch.chdir(toy.STORED)
    options = "st", "run/model.acc.best", "--beam-size", 2, "--trans-json", "data.json"
    expected = decode(*options)
    torch.set_num_threads(2)
    try:
        found = decode(*options, *flags)
    finally:
        torch.set_num_threads(1)
    assert (
        sum(found[key]["rec_token"] != own["rec_token"] for key, own in expected.items()) <= changes
    )
    for key, own in expected.items():
        assert found[key]["score"] == pytest.approx(own["score"], abs=rounding)


@pytest.mark.parametrize(
    ("change", "decoded"), [("", 12), ("option", 20), ("model", 20), ("features", 20)]
)
def test_an_interrupted_decoding_continues_only_if_nothing_changed(
    espst, command, corpus, trained, tmp_path, monkeypatch, change, decoded
):
    def own_features(utts):
        toy.set_features(utts["utt00"], tmp_path / "u.npy", np.zeros((90, toy.WIDTH), "f"))

    shutil.copy(trained / "model.json", tmp_path)
    shutil.copy(trained / "model.acc.best", tmp_path / "model")
    command += ["--model", tmp_path / "model", "--batchsize", 4]
    command += ["--trans-json", corpus.edited(tmp_path / "d.json", own_features)]
    add = Journal.add

    def interrupt(journal, entries):
        if len(journal) == 8:
            raise KeyboardInterrupt
        add(journal, entries)

    with monkeypatch.context() as patch:
        patch.setattr(Journal, "add", interrupt)
        assert main.run([str(word) for word in command]) == 130
    assert not (tmp_path / "r.json").exists()
    with (tmp_path / ".r.json.journal").open("a") as journal:
        journal.write('["utt19", {"out')
    command += ["--maxlenratio", 2] * (change == "option")
    weights = torch.load(tmp_path / "model")
    weights["decoder.output_layer.bias"] += change == "model"
    torch.save(weights, tmp_path / "model")
    if change == "features":
        np.save(tmp_path / "u.npy", np.ones((90, toy.WIDTH), "f"))

    assert f": {decoded} utterances, " in espst(*command)
    continued = (tmp_path / "r.json").read_bytes()
    assert ": 20 utterances, " in espst(*command)
    assert (tmp_path / "r.json").read_bytes() == continued
    assert [path.name for path in tmp_path.glob(".*")] == [".r.json.origin"]
