"""Training on unpaired speech and text, and pseudo-labelling, on the toy corpus."""

import json
import math
import shutil

import pytest
import torch

import toy
from running import assert_two_processes_resume_exactly, examples, versions
from side_tasks import make_unpaired, semi_command

METHODS = ["adversarial", "eodm"]
COMPRESSION = ["--upper-layers", 1, "--ctc-compression", "true", "--mtlalpha", 1]


@pytest.fixture(scope="module")
def unpaired(corpus, tmp_path_factory):
    return make_unpaired(corpus, tmp_path_factory.mktemp("unpaired"))


@pytest.fixture
def semi(espst, corpus, unpaired, tmp_path, monkeypatch):
    def run(method, *flags, out="semi", plots=False, **choices):
        with monkeypatch.context() as patch:
            if not plots:
                patch.setattr(toy.DRAW, lambda *_: None)
            printed = espst(
                *semi_command(corpus, unpaired, tmp_path / out, method, *flags, **choices)
            )
        return toy.Run(tmp_path / out, printed)

    return run


@pytest.mark.parametrize(
    ("method", "flags", "choices"),
    [
        ("adversarial", ["--gan-steps", 2, "--accum-grad", 2], {}),
        ("adversarial", [*COMPRESSION, "--train-dtype", "bfloat16"], {"task": "st"}),
        ("eodm", ["--opt", "muon", "--supervised-iters", 1, "--train-dtype", "float64"], {}),
        ("eodm", ["--translation-ctc-weight", 0.3], {"task": "st", "side": "translation"}),
    ],
)
def test_every_stream_resumes_exactly(semi, method, flags, choices):
    flags = [*flags, "--save-interval-iters", 2, "--dropout-rate", 0.1]
    unbroken = semi(method, *flags, out="unbroken", **choices)
    resumed = semi(method, *flags, "--resume", unbroken.folder / "snapshot.iter.2", **choices)
    assert unbroken.log == resumed.log
    assert toy.same_weights(*(run.weights("snapshot.iter.6") for run in (unbroken, resumed)))


@pytest.mark.full
@pytest.mark.parametrize("method", METHODS)
def test_two_processes(corpus, unpaired, tmp_path, method):
    flags = ["--num-save-attention", 0, "--num-save-ctc", 0]
    own = semi_command(corpus, unpaired, tmp_path, method, *flags)
    assert_two_processes_resume_exactly(own, tmp_path)


def test_each_stream_goes_at_its_own_pace(semi):
    run = semi("adversarial", "--gan-steps", 2, "--supervised-iters", 4, plots=True)
    assert run.column("speech/epoch") == pytest.approx([1 / 3, 2])  # each has three batches
    assert run.column("text/epoch") == pytest.approx([2 / 3, 4])
    assert {"validation/main/cer", "validation/main/wer"} < run.log[0].keys()
    assert "HYP:" in run.printed
    assert "adversarial.png" in run.names()


@pytest.mark.parametrize("method", METHODS)
def test_the_warm_up_is_ordinary_training(semi, train, method):
    # The discriminator's first weights take random numbers, but no dropout is on to need any.
    warmed, plain = semi(method, "--supervised-iters", 10), train(task="asr")
    assert toy.same_weights(warmed.weights("snapshot.ep.2"), plain.weights("snapshot.ep.2"))


@pytest.mark.parametrize("method", METHODS)
def test_the_text_steers_what_the_model_hears(semi, decode, trained, tmp_path, method):
    """A text of one letter outweighs the pairs. The result is an ordinary model."""
    (tmp_path / "text").write_text("a <space> a <space> a\n" * 9)
    (tmp_path / "ngrams").write_text("1 a <space>\n")
    flags = ["--unpaired-text", tmp_path / "text", "--ngrams", tmp_path / "ngrams", "--lr", 0.01]
    flags += ["--opt", "adam", "--unpaired-weight", 100 if method == "adversarial" else 3]
    flags += ["--model-init", trained / "model.acc.best", "--gan-lr", 0.1]
    run = semi(method, *flags, task="st")
    assert run.column("validation/main/cer_ctc")[-1] > 0.2
    assert run.weights("snapshot.ep.2").keys() == toy.Run(trained).weights("model.acc.best").keys()
    assert len(decode("st", run.folder / "model.loss.best")) == 20
    unheeded = semi(method, *flags, "--unpaired-weight", 0, "--lr", 0, out="none", task="st")
    start = toy.Run(trained).weights("model.acc.best")
    assert toy.distance(unheeded.weights("snapshot.ep.2"), start) == 0


def test_both_of_eodm_s_optimizers_decay(semi):
    flags = ["--opt", "adadelta", "--eps", 1, "--criterion", "loss", "--epochs", 4]
    state = torch.load(semi("eodm", *flags, "--unpaired-weight", 9).folder / "snapshot.ep.4")
    twin = state["trainer"]["updater"]["optimizers"]["eodm"]["optimizer"]
    assert twin["param_groups"][0]["eps"] < 1


def test_phones_get_their_own_rate_and_leave_cer_to_the_decoder(semi, trained, corpus, tmp_path):
    def miswrite(utts):
        """Every transcript gains a phone, and every translation three words."""
        for entry in utts.values():
            pairs = zip(entry["output"], ["abc", "A"], strict=True)
            entry["output"] = [toy.text_entry("t", [*o["text"].split(), *new]) for o, new in pairs]

    start = ["--model-init", trained / "model.acc.best", "--transformer-lr", 0, "--epochs", 1]
    flags = [*start, "--report-per", "--valid-json", corpus.edited(tmp_path / "v.json", miswrite)]
    (record,) = semi("eodm", *flags, task="st").log
    (plain,) = semi("eodm", *start, "--report-per", task="st", out="plain").log
    utts = toy.read_json(corpus.json)["utts"].values()
    phones = sum(len(entry["output"][1]["text"].split()) for entry in utts)
    for key, added in {"validation/main/per": 20, "validation/main/wer": 60}.items():
        # By the triangle inequality, the count is off by no more than the model's own errors.
        assert plain[key] < 0.25
        assert record[key] * (phones + added) == pytest.approx(
            added, abs=plain[key] * phones + 0.01
        )
    assert "validation/main/cer_ctc" not in record


def test_pseudo_labels_of_translations(espst, decode, train, trained, corpus, unpaired, tmp_path):
    speech, out = unpaired / "speech.json", tmp_path / "labelled.json"
    outputs = decode("st", trained / "model.acc.best", data=speech)
    files = [speech, tmp_path / "decoded", out]
    espst("pseudo_label", *files, "--keep", 0.5, "--paired", corpus.json, "--repeat", 2)
    sure = {k: math.exp(o["score"] / len(o["rec_token"].split())) for k, o in outputs.items()}
    best, utts = sorted(sure, key=sure.get)[10:], toy.read_json(out)["utts"]
    assert len(utts) == 10 + 2 * 20
    for key in best:
        assert utts[key]["output"][0]["token"] == outputs[key]["rec_token"].replace(" <eos>", "")
    assert "50 utterances" in train("--train-json", out, "--epochs", 1).printed
    espst("pseudo_label", *files, "--min-confidence", sure[best[-3]])
    assert set(toy.read_json(out)["utts"]) == set(best[-3:])


def test_the_copies_of_a_recording_share_the_label_that_most_agree_on(espst, refused, tmp_path):
    heard = {"a1": ("xyq", -1), "a2": ("xyz", -9), "a3": ("wyz", -2), "b1": ("z", -1.5)}
    entry = {"input": [{"feat": "unread.ark:1", "shape": [9, 2]}], "output": []}
    results = {
        key: {"output": [{"rec_token": " ".join(t), "rec_tokenid": "2 " * len(t), "score": score}]}
        for key, (t, score) in heard.items()
    }
    (tmp_path / "speech.json").write_text(json.dumps({"utts": dict.fromkeys(heard, entry)}))
    (tmp_path / "data.json").write_text(json.dumps({"utts": results}))
    (table := tmp_path / "utt2uniq").write_text("".join(f"{key} {key[0]}\n" for key in heard))
    files = [tmp_path / "speech.json", tmp_path, tmp_path / "out.json", "--utt2uniq", table]
    espst("pseudo_label", *files, "--keep", 0.75)
    utts = toy.read_json(tmp_path / "out.json")["utts"]
    assert {key: own["output"][0]["text"] for key, own in utts.items()} == dict.fromkeys(
        ["a1", "a2", "a3"], "xyz"
    )
    table.write_text("a1 a\n")
    assert "utt2uniq lacks a2" in refused("pseudo_label", *files)


def test_refusals(refused, semi, decode, trained, corpus, unpaired, tmp_path):
    def refusal(method, *flags, **choices):
        return refused(*semi_command(corpus, unpaired, tmp_path / "out", method, *flags, **choices))

    def ngrams(text):
        (tmp_path / "ngrams").write_text(text)
        return refusal("eodm", "--ngrams", tmp_path / "ngrams")

    assert "give --unpaired-text" in refusal("adversarial", "--unpaired-text", "")
    assert "give mtlalpha above 0" in refusal("eodm", "--mtlalpha", 0)
    assert "translation-ctc-weight" in refusal("eodm", task="st", side="translation")
    assert "ngrams:2: has 1 tokens, and the first line 2" in ngrams("3 a b\n2 a\n")
    assert "ngrams:1: expected a count" in ngrams("a b\n")
    assert "only 1 of its 3 tokens" in ngrams("1 a x y\n")
    assert "every n-gram has an unknown" in ngrams("1 a b x\n")
    assert not list(tmp_path.glob("out/[!.]*"))
    run = semi("eodm", "--epochs", 1, out="out")
    changed = ["--ngrams", unpaired / "translation.2", "--resume", run.folder / "snapshot.ep.1"]
    assert "the n-grams changed" in refusal("eodm", *changed)
    decode("st", trained / "model.acc.best")
    files = ["pseudo_label", corpus.json, tmp_path / "decoded", tmp_path / "labelled.json"]
    assert "no hypothesis is kept" in refused(*files, "--min-confidence", 1)
    assert "remove them from one" in refused(*files, "--paired", corpus.json)
    assert "would be lost" in refused(*files[:3], corpus.json)
    assert "would be lost" in refused("count_ngrams", *[unpaired / "transcript.txt"] * 2)


@pytest.mark.parametrize("page", versions("unpaired.md"))
def test_the_examples_in_the_docs(page, espst, corpus, unpaired, tmp_path, monkeypatch):
    files = {"train.yaml": "asr.yaml", "train.json": "asr.json", "valid.json": "asr.json"}
    for name, source in (files | {"dict.txt": "dict.txt"}).items():
        shutil.copy(corpus.folder / source, tmp_path / name)
    shutil.copy(unpaired / "transcript.txt", tmp_path / "text.txt")
    utts = toy.read_json(unpaired / "speech.json")["utts"]
    (tmp_path / "data/speech").mkdir(parents=True)
    (tmp_path / "data/speech/utt2spk").write_text("".join(f"{key} s\n" for key in utts))
    (tmp_path / "dump/speech").mkdir(parents=True)
    places = (f"{key} {entry['input'][0]['feat']}\n" for key, entry in utts.items())
    (tmp_path / "dump/speech/feats.scp").write_text("".join(places))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(toy.DRAW, lambda *_: None)
    espst(*corpus.train_command("supervised", "--epochs", 8, task="asr"))
    for line in "".join(examples(page)).replace("\\\n", "").splitlines():
        espst(*line.removeprefix("espst ").split())
    trained = sorted(path.parent.name for path in tmp_path.glob("*/model.loss.best"))
    assert trained == ["adversarial", "eodm", "pseudo", "supervised"]
