"""Each training option takes effect through st_train.py."""

import math

import numpy as np
import pytest
import torch

import toy
from espst.models.st import StModel
from espst.tasks.decoding_evaluator import DecodingEvaluator
from toy import distance, read_json, same_weights


@pytest.fixture
def validation_gives(monkeypatch):
    """Script the validation accuracy, epoch by epoch; the loss is its opposite."""

    def script(*values):
        def evaluate(_, trainer):
            value = values[trainer.updater.epoch - 1]
            return {"main/acc": value, "main/loss": -value, "main/bleu": value}

        monkeypatch.setattr(DecodingEvaluator, "evaluate", evaluate)

    return script


def test_going_back_keeps_a_best_model_that_no_snapshot_holds(train, monkeypatch):
    """The loss is best in epoch 2, whose worse accuracy restores epoch 1 before the snapshot."""

    def evaluate(_, trainer):
        acc, loss = [(0.5, 2), (0.4, 1), (0.3, 3), (0.2, 3)][trainer.updater.epoch - 1]
        return {"main/acc": acc, "main/loss": loss, "main/bleu": acc}

    monkeypatch.setattr(DecodingEvaluator, "evaluate", evaluate)
    flags = ["--opt", "adam", "--epochs", 4]
    first = train(*flags)
    best = first.weights("model.loss.best")
    assert not same_weights(best, first.weights("snapshot.ep.2"))
    for out in ("other", "out"):
        resumed = train(*flags, "--resume", first.folder / "snapshot.ep.3", out=out)
        assert same_weights(resumed.weights("model.loss.best"), best)


def test_it_learns(trained):
    last = toy.Run(trained).log[-1]
    assert last["validation/main/acc"] > 0.9
    assert last["validation/main/bleu"] > 50
    assert last["validation/main/cer_ctc"] < 0.3


def test_the_log_opens_with_the_options_and_parameters_and_shows_a_sample(train):
    run = train("--report-cer", "--report-wer")
    count = sum(tensor.numel() for tensor in run.weights("model.acc.best").values())
    opening, _, rest = run.printed.partition(f"parameters: {count:,}\n")
    assert opening.startswith("options:")
    assert "adim=32" in opening
    assert rest.count("REF: ") == rest.count("HYP: ") == 2
    assert "ETA" in rest
    statistics = ["loss", "loss_st", "loss_asr", "loss_mt", "acc", "acc_asr", "acc_mt"]
    validated = [*statistics, "bleu", "cer_ctc", "cer", "wer"]
    keys = [f"main/{name}" for name in statistics] + [f"validation/main/{n}" for n in validated]
    assert set(run.log[0]) == {"epoch", "iteration", "lr", "main/grad_norm", *keys}


def test_the_noam_rate(train):
    rates = train("--transformer-warmup-steps", 4, "--report-interval-iters", 1).column("lr")
    expected = [0.3 / math.sqrt(32) * min(n**-0.5, n / 8) for n in range(1, 11)]
    assert rates == pytest.approx(expected)


@pytest.mark.parametrize("normalised", ["true", "false"])
def test_accumulation_equals_a_larger_batch(train, normalised):
    common = ["--sortagrad", -1, "--train-dtype", "float64", "--report-interval-iters", 1]
    common += ["--transformer-length-normalized-loss", normalised]
    large = train(*common, "--batch-size", 8, out="large")
    accumulated = train(*common, "--batch-size", 2, "--accum-grad", 4, out="accumulated")
    small = train(*common, "--batch-size", 2, out="small")
    assert accumulated.log == [pytest.approx(record) for record in large.log]
    final = [run.weights("snapshot.ep.2") for run in (large, accumulated, small)]
    assert distance(final[0], final[1]) < 1e-7 < 1e-3 < distance(final[0], final[2])


def test_accumulation_is_flushed_at_the_end_of_an_epoch(train):
    run = train("--accum-grad", 2, "--epochs", 3)  # five batches an epoch
    assert run.column("iteration") == [3, 6, 9]
    assert len(run.column("validation/main/loss")) == len(run.names("snapshot.*")) == 3


@pytest.mark.parametrize(
    ("name", "computed"),
    [
        ("float32", torch.float32),
        ("float64", torch.float64),
        ("float16", torch.float16),
        ("bfloat16", torch.bfloat16),
        ("O0", torch.float32),
        ("O1", torch.float16),
        ("O2", torch.float16),
        ("O3", torch.float16),
    ],
)
def test_each_precision_is_used_and_learns(train, monkeypatch, name, computed):
    seen, construct = set(), StModel.__init__

    def spy(model, *arguments, **family):
        construct(model, *arguments, **family)
        model.decoder.output_layer.register_forward_hook(lambda _, __, out: seen.add(out.dtype))

    monkeypatch.setattr(StModel, "__init__", spy)
    run = train("--train-dtype", name, "--epochs", 4)
    losses = run.column("validation/main/loss")
    assert seen == {computed}
    assert losses[-1] < 0.8 * losses[0]
    state = torch.load(run.folder / "snapshot.ep.4", weights_only=True)
    stored = {tensor.dtype for tensor in state["model"].values()}
    assert stored == {torch.float64 if name == "float64" else torch.float32}
    scaler = state["trainer"]["updater"]["optimizers"]["main"]["scaler"]
    assert bool(scaler) == (computed == torch.float16)


@pytest.mark.parametrize(
    "change",
    [
        ["--grad-noise", "true"],
        ["--grad-clip", "0.001"],
        ["--dropout-rate", "0.2"],
        ["--sortagrad", "1"],
        ["--seed", str(toy.SEED + 1)],
        ["--opt", "adamw"],
        ["--weight-decay", "0"],
    ],
    ids=" ".join,
)
def test_an_option_changes_the_weights(train, change):
    common = ["--epochs", 1, "--opt", "adam", "--weight-decay", 0.1]
    first, again, changed = (
        train(*common),
        train(*common, out="b"),
        train(*common, *change, out="c"),
    )
    assert same_weights(first.weights("snapshot.ep.1"), again.weights("snapshot.ep.1"))
    assert not same_weights(first.weights("snapshot.ep.1"), changed.weights("snapshot.ep.1"))


@pytest.mark.parametrize("criterion", ["acc", "loss"])
@pytest.mark.parametrize(("opt", "setting"), [("adadelta", "eps"), ("adam", "lr"), ("adamw", "lr")])
def test_a_worse_epoch_restores_the_best_and_decays(
    train, validation_gives, opt, setting, criterion
):
    validation_gives(0.1, 0.5, 0.4, 0.6, 0.7)
    decay = [f"--{setting}", 1e-3, f"--{setting}-decay", 0.1]
    run = train("--opt", opt, *decay, "--criterion", criterion, "--epochs", 5)
    assert run.column(setting) == pytest.approx([1e-3, 1e-3, 1e-3, 1e-4, 1e-4])
    weights = [run.weights(f"snapshot.ep.{epoch}") for epoch in range(1, 6)]
    assert [same_weights(weights[1], w) for w in weights] == [False, True, True, False, False]
    for metric in ("acc", "loss", "bleu"):
        assert same_weights(run.weights(f"model.{metric}.best"), weights[4])


def test_decay_waits_for_its_patience(train, validation_gives):
    validation_gives(0.5, 0.4, 0.3, 0.6)
    run = train("--opt", "adam", "--lr-decay", 0.5, "--decay-patience", 2, "--epochs", 4)
    assert run.column("lr") == [1e-3, 1e-3, 1e-3, 5e-4]
    assert not same_weights(run.weights("snapshot.ep.1"), run.weights("snapshot.ep.2"))
    assert same_weights(run.weights("snapshot.ep.1"), run.weights("snapshot.ep.3"))


def test_real_divergence_restores_the_best_and_stops_early(train):
    run = train("--opt", "adam", "--lr", 3, "--lr-decay", 0.9, "--epochs", 50, "--patience", 3)
    accuracies = run.column("validation/main/acc")
    assert len(accuracies) == np.argmax(accuracies) + 4 < 50
    assert run.column("lr")[-1] < 3
    assert "restored" in run.printed


@pytest.mark.parametrize("criterion", ["acc", "loss", "bleu"])
def test_early_stopping(train, validation_gives, criterion):
    validation_gives(0.1, 0.5, 0.4, 0.6, 0.6, 0.2, 0.9)
    flags = ["--patience", 2, "--early-stop-criterion", f"validation/main/{criterion}"]
    run = train(*flags, "--epochs", 7)
    assert run.column("epoch")[-1] == 6
    assert same_weights(run.weights("model.acc.best"), run.weights("snapshot.ep.4"))
    assert "already finished" in train(*flags, "--epochs", 7, "--resume", "auto").printed


def test_snapshots_by_iteration(train):
    run = train("--save-interval-iters", 4)
    assert run.names("snapshot.*") == ["snapshot.iter.10", "snapshot.iter.4", "snapshot.iter.8"]
    assert [r["iteration"] for r in run.log if "validation/main/acc" in r] == [4, 8, 10]


def test_keep_snapshots_spares_those_for_averaging(train, validation_gives):
    validation_gives(0.1, 0.9, 0.2, 0.8, 0.3, 0.4, 0.5, 0.1)
    run = train("--epochs", 8, "--keep-snapshots", 1, "--n-average", 2)
    assert run.names("snapshot.*") == [f"snapshot.ep.{epoch}" for epoch in (2, 4, 7, 8)]


def test_a_corpus_without_transcripts(train, refused, corpus, tmp_path):
    path = corpus.edited(
        tmp_path / "st.json", lambda utts: [u["output"].pop() for u in utts.values()]
    )
    data = ["--train-json", path, "--valid-json", path]
    assert "--asr-weight 0" in refused(*corpus.train_command(tmp_path / "out", *data))
    run = train(*data, "--asr-weight", 0, "--mt-weight", 0)
    assert run.column("main/loss") == run.column("main/loss_st")


def test_unusable_utterances_are_named_and_the_rest_trains(train, corpus, tmp_path):
    def spoil(utts):
        toy.set_features(utts["utt01"], tmp_path / "short.npy", np.zeros((6, toy.WIDTH)))
        toy.set_features(utts["utt02"], tmp_path / "nan.npy", np.full((99, toy.WIDTH), np.nan))
        toy.set_features(utts["utt03"], tmp_path / "one.npy", np.zeros((7, toy.WIDTH)))
        utts["utt04"]["output"][0] = toy.text_entry("target1", [])
        utts["utt05"]["output"].pop()

    path = corpus.edited(tmp_path / "spoilt.json", spoil)
    run = train("--train-json", path, "--valid-json", path, "--batch-size", 1)
    assert "fewer than 7 frames and are skipped: utt01" in run.printed
    assert "utt02 has NaN" in run.printed
    assert "utt03 are too long for CTC" in run.printed
    assert "1 utterances have no translation and are skipped: utt04" in run.printed
    assert all(math.isfinite(value) for record in run.log for value in record.values())


def test_parts_start_from_other_models(train, trained):
    donor = trained / "model.acc.best"
    run = train(
        *[
            "--transformer-lr",
            0,
            "--enc-init",
            donor,
            "--enc-init-mods",
            "encoder.embed, encoder.encoders",
        ],
        *["--dec-init", trained / "snapshot.ep.40", "--dec-init-mods", "decoder"],
    )
    ours, donors = run.weights("snapshot.ep.1"), toy.Run(trained)
    for name, prefixes in [
        (donor.name, ("encoder.embed", "encoder.enc")),
        ("snapshot.ep.40", "decoder."),
    ]:
        theirs = donors.weights(name)
        moved = [key for key in ours if key.startswith(prefixes)]
        assert all(torch.equal(ours[key], theirs[key]) for key in moved)
        assert not any(torch.equal(ours[k], theirs[k]) for k in ours if k.startswith("decoder_asr"))
    assert f"took encoder.encoders from {donor}" in run.printed


def test_model_json_is_espnet1_s_list(train):
    features, size, arguments = read_json(train().folder / "model.json")
    assert (features, size, arguments["char_list"]) == (toy.WIDTH, len(toy.TOKENS), toy.TOKENS)
    assert arguments["model_module"] == "espnet.nets.pytorch_backend.e2e_st_transformer:E2E"
    assert (arguments["adim"], arguments["espst_format"]) == (32, 1)
