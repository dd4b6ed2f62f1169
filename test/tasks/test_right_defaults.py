"""What once gave a warning and a wrong result, or advice that led nowhere."""

import json
import resource
import shutil
import subprocess
import tarfile

import numpy as np
import pytest

import tones
import toy

RNN = "--model-module rnn --etype blstmp --eprojs 8 --opt adam --lr 0.01 --epochs 1"


def test_an_rnn_learns_its_transcripts(train):
    run = train(*RNN.split(), "--mtlalpha", 0, "--mt-weight", 0)
    assert run.column("main/loss_asr")[0] > 0
    assert "ESPnet1" not in run.printed


def test_validation_leaves_out_what_ctc_cannot_fit(train, refused, corpus, tmp_path):
    def lengthened(count):
        def edit(utts):
            for number, entry in enumerate(utts.values()):
                entry["output"] = entry["output"][1:]
                if number < count:
                    entry["output"] = [toy.text_entry("target1", [*"abcd" * 9])]

        return ["--valid-json", corpus.edited(tmp_path / f"{count}.json", edit), "--epochs", 1]

    def first_dropped(utts):
        del utts["utt00"]
        for entry in utts.values():
            entry["output"] = entry["output"][1:]

    rest = ["--valid-json", corpus.edited(tmp_path / "rest.json", first_dropped), "--epochs", 1]
    run, without = train(*lengthened(1), task="asr"), train(*rest, task="asr", out="rest")
    assert "utt00 are too long for CTC, and are left out of validation" in run.printed
    assert run.log == [pytest.approx(record) for record in without.log]
    assert "none fits" in refused(
        *corpus.train_command(tmp_path / "no", *lengthened(20), task="asr")
    )


def test_validation_leaves_out_an_utterance_that_gives_nan(train, refused, corpus, tmp_path):
    def huge(count):
        def edit(utts):
            for key in list(utts)[:count]:
                frames = np.full((40, toy.WIDTH), 1e37, np.float32)
                toy.set_features(utts[key], tmp_path / f"{key}.npy", frames)

        return ["--valid-json", corpus.edited(tmp_path / f"{count}.json", edit)]

    run = train(*huge(1))
    assert "utt00: the loss is NaN or infinite; left out of validation" in run.printed
    assert np.isfinite(run.column("validation/main/loss")).all()
    assert "NaN or infinite" in refused(*corpus.train_command(tmp_path / "no", *huge(20)))


def test_pruning_keeps_the_best_by_every_metric(train, monkeypatch):
    rates = iter([0.1, 0.5, 0.6, 0.7])
    scorer = "espst.tasks.decoding_evaluator.DecodingEvaluator._score"
    monkeypatch.setattr(scorer, lambda _, name, *texts: next(rates) if name == "wer" else 0)
    keep = ["--keep-snapshots", 1, "--n-average", 1, "--report-bleu", "false"]
    run = train("--epochs", 4, "--report-wer", "true", "--mtlalpha", 0, *keep, task="asr")
    assert "snapshot.ep.1" in run.names()


def test_a_fresh_run_moves_none_of_the_user_s_files(train, tmp_path):
    for name in ("att_ws/notes.txt", "audio/talk.wav", "my_model.best"):
        (tmp_path / "out" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "out" / name).write_text("mine")
    mine = toy.files_in(tmp_path / "out")
    train("--epochs", 1, plots=True)
    run = train("--epochs", 1)
    assert toy.files_in(run.folder).items() >= mine.items()
    assert any(run.folder.glob("previous.1/att_ws/*.png"))


def test_averaging_never_replaces_a_snapshot(refused, trained, tmp_path):
    snapshots = [shutil.copy(path, tmp_path) for path in trained.glob("snapshot.*")]
    message = refused("average_checkpoints.py", "--snapshots", *snapshots, "--out", snapshots[0])
    assert "is one of the snapshots" in message


def test_advice_on_resuming_leads_somewhere(train, refused, corpus, tmp_path):
    early = ["--resume", "auto", "--transformer-lr", 0, "--patience", 1]
    train(*early, "--epochs", 5)
    assert (
        "stopped early at epoch 2 of 9; to go on, raise patience"
        in train(*early, "--epochs", 9).printed
    )
    message = refused(*corpus.train_command(tmp_path / "out", *early, "--opt", "adam"))
    assert ("--on-change restart" in message, "continue" in message) == (True, False)


def test_a_text_that_ctc_has_no_room_for_is_as_good_as_without_ctc(train, decode, corpus, tmp_path):
    def doubled(utts):
        for entry in list(utts.values())[:3]:
            words = entry["output"][0]["text"].split()
            entry["output"][0] = toy.text_entry("target1", [*words, *"DCBA", *words])

    data = corpus.edited(tmp_path / "long.json", doubled)
    flags = "--opt muon --lr 0.01 --schedulers lr=trapezoid --epochs 80 --save-interval-iters 400"
    flags += " --translation-ctc-weight 0.3 --asr-weight 0 --mt-weight 0 --dropout-rate 0"
    model = train(*flags.split(), "--train-json", data).folder / "snapshot.iter.400"
    alone, joint = (
        decode("st", model, "--ctc-weight", w, "--maxlenratio", 5, "--beam-size", 3, data=data)
        for w in (0, 0.3)
    )
    learnt = [k for k in ("utt00", "utt01", "utt02") if toy.right({k: alone[k]})]
    assert learnt
    assert [joint[key]["rec_text"] for key in learnt] == [alone[key]["rec_text"] for key in learnt]


def test_a_language_model_that_is_given_counts(train, trained, decode):
    lm = train(task="lm").folder / "rnnlm.model.best"
    plain, fused = (decode("st", trained / "model.acc.best", *own) for own in ([], ["--rnnlm", lm]))
    assert fused["utt00"]["score"] < plain["utt00"]["score"]


def test_a_missing_preprocessing_config_is_refused(refused, espst, trained, corpus, tmp_path):
    model = shutil.copy(trained / "model.acc.best", tmp_path)
    *sizes, arguments = toy.read_json(trained / "model.json")
    del arguments["preprocess_steps"]
    config = [*sizes, arguments | {"preprocess_conf": "conf/cmvn.yaml"}]
    (tmp_path / "model.json").write_text(json.dumps(config))
    command = ["st_trans.py", "--model", model, "--trans-json", corpus.json]
    assert "names conf/cmvn.yaml, which is missing" in refused(
        *command, "--result-label", tmp_path / "r"
    )


def test_a_pack_or_an_experiment_serves_wherever_a_model_is_named(
    espst, decode, train, trained, tmp_path
):
    run = tmp_path / "exp/first"
    shutil.copytree(trained, run / "results")
    (config := tmp_path / "fbank.conf").write_text(f"--num-mel-bins={toy.WIDTH}\n")
    (search := tmp_path / "decode.yaml").write_text(
        f"beam-size: 2\nensemble: {run}/results/model.acc.best\n"
    )
    options = ["--cmvn", "none", "--fbank-config", config, "--decode-config", search]
    espst("pack", run, *options, "--ensemble", "", "--output", pack := tmp_path / "first.espst")
    with tarfile.open(pack) as archive:
        files = {entry.name: archive.extractfile(entry).read() for entry in archive}
    assert not [name for name, content in files.items() if str(tmp_path.parent).encode() in content]
    assert json.loads(files["pack.json"])["ensemble"] == []
    (run / "pack.yaml").write_text("cmvn: none\n")
    expected = decode("st", trained / "model.acc.best")
    assert decode("st", pack) == expected
    for start in (pack, run):
        printed = train(
            "--enc-init", start, "--dec-init", start, "--teacher", start, "--epochs", 1
        ).printed
        assert printed.count(f"from {start}") >= 2


@pytest.mark.parametrize(
    ("content", "expected"),
    [(b"", "is empty"), (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull")],
)
def test_what_stands_in_a_model_s_place_is_named(refused, corpus, tmp_path, content, expected):
    (model := tmp_path / "model.espst").write_bytes(content)
    assert expected in refused(
        "translate", "--model", model, tones.write(tmp_path / "a.wav", tones.say("a"))
    )
    files = ["--trans-json", corpus.json, "--result-label", tmp_path / "r"]
    assert expected in refused("st_trans.py", "--model", model, *files)


def with_little_room(*words):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    result = subprocess.run(
        ["espst", *map(str, words)], preexec_fn=limit, capture_output=True, text=True
    )
    assert result.returncode == 1
    return result.stderr.splitlines()[-1]


def test_a_full_disk_is_blamed_on_its_file(espst, trained, corpus, tmp_path):
    command = ["st_trans.py", "--model", trained / "model.acc.best", "--trans-json", corpus.json]
    command += ["--result-label", result := tmp_path / "result.json"]
    assert f"{result}: " in with_little_room(*command)
    espst(*command)
    assert len(toy.read_json(result)["utts"]) == 20
    assert "no room to unpack it" in with_little_room("pack", tones.PACK, "-o", tmp_path / "p")
