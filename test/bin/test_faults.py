"""Faults that users of speech toolkits report, where no other file's tests cover them."""

import errno
import json
import shutil
import struct
import subprocess

import numpy as np
import pytest
import soundfile
import torch

import toy
from espst import InputError
from espst.audio import recordings
from espst.audio.recordings import read_source
from espst.kaldi.matrices import read_matrix
from espst.kaldi.tables import read_table, write_table
from espst.models.st import StModel

TONE = 0.3 * np.sin(np.arange(16000) / 5)


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_an_empty_text_is_neither_trained_on_nor_scored(train, trained, espst, corpus, tmp_path):
    def blank(utts):
        utts["utt00"]["output"][0] = toy.text_entry("target1", [])

    data = corpus.edited(tmp_path / "d.json", blank)
    assert "1 utterances have no translation" in train("--train-json", data).printed
    files = ["--model", trained / "model.acc.best", "--result-label", "r/data.1.json"]
    espst("st_trans.py", "--trans-json", data, *files)
    assert "scored on 19 of 20" in espst("score_bleu.sh", "r", "en")
    assert "scored on 19 of 20" in espst("score_sclite.sh", "r")
    assert "utt00" not in (tmp_path / "r/result.txt").read_text()


def test_untidy_text_gives_the_clean_file_s_json(espst, tmp_path):
    write_table(tmp_path / "d/utt2spk", {"é": "s", "b": "s"})
    (tmp_path / "dict").write_text("<unk> 1\n<space> 2\na 3\né 4\n")
    (tmp_path / "clean").write_text("b a a é\né é\n")
    untidy = "\ufeffe\u0301\u200b\te\u0301 \r\n\r\n\xa0\r\nb a\u200b\x85a\u2028é"
    (tmp_path / "untidy").write_bytes(untidy.encode())
    clean, other = (
        espst("data2json.sh", "--text", name, "d", "dict") for name in ("clean", "untidy")
    )
    assert other == clean
    assert json.loads(clean)["utts"]["b"]["output"][0]["tokenid"] == "3 2 3 2 4"


def test_a_call_s_two_sides_come_from_the_channels_that_segments_name(espst, tmp_path):
    soundfile.write("call.wav", np.stack([TONE, TONE / 100], axis=1), 16000)
    write_table(tmp_path / "d/wav.scp", {"r": "call.wav"})
    write_table(tmp_path / "d/segments", {"a": "r 0 1 0", "b": "r 0 1 1"})
    write_table(tmp_path / "d/utt2spk", {"a": "a", "b": "b"})
    (tmp_path / "fbank.conf").touch()
    (tmp_path / "d/data/.partial-raw_fbank_d.ab12cd34").mkdir(parents=True)
    espst("make_fbank.sh", "--nj", 1, "--fbank-config", "fbank.conf", "d")
    loud, quiet = (read_matrix(p).max() for p in read_table(tmp_path / "d/feats.scp").values())
    assert loud - quiet == pytest.approx(np.log(100**2), abs=0.1)
    assert [path.name for path in tmp_path.glob("d/data/[!.]*")] == ["raw_fbank_d.1.ark"]
    assert not any(tmp_path.glob("d/data/.partial*"))


def streamed_flac(path):
    soundfile.write(path, TONE, 16000, format="FLAC")
    content = bytearray(path.read_bytes())
    struct.pack_into(">I", content, 22, 0)  # the count of samples, which a pipe cannot fill in
    path.write_bytes(content)
    return f"cat {path.name} |"


def unscaled_floats(path):
    soundfile.write(path, TONE * 32768, 16000, "FLOAT", format="WAV")
    return str(path)


def early_reader(path):
    soundfile.write(path, np.tile(TONE, 20), 16000, format="WAV")
    return f"cat {path.name} | head -c 32044 |"


def wav_archive(path):
    soundfile.write(path, TONE, 16000, format="WAV")
    path.write_bytes(b"one " + path.read_bytes() + b"two " + path.read_bytes())
    return f"{path}:4"


@pytest.mark.parametrize("write", [streamed_flac, unscaled_floats, wav_archive, early_reader])
def test_other_ways_to_store_the_same_sound(tmp_path, write):
    np.testing.assert_allclose(read_source(write(tmp_path / "a")).samples, TONE * 32768, atol=1.5)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("a.wav", "there is a.WAV, so correct the letter case"),
        ("sox a.WAV -t wav -", "if it is a command, end it with"),
        ("yes |", "prints over 100,000 bytes"),
        ("a.WAV", "has more than 9,000 samples"),
    ],
)
def test_a_source_that_cannot_be_read_says_why(monkeypatch, source, expected):
    monkeypatch.setattr(recordings, "MAX_PIPED_BYTES", 100_000)
    monkeypatch.setattr(recordings, "MAX_SAMPLES", 9000)
    soundfile.write("a.WAV", TONE, 16000)
    with pytest.raises(InputError, match=expected):
        read_source(source)


@pytest.mark.parametrize("claimed", [360_000, 50])
def test_an_hour_long_utterance_is_refused(refused, corpus, trained, tmp_path, claimed):
    def lengthen(utts):
        toy.set_features(utts["utt00"], tmp_path / "hour.npy", np.zeros((360_000, toy.WIDTH), "f"))
        utts["utt00"]["input"][0]["shape"] = [claimed, toy.WIDTH]

    data = corpus.edited(tmp_path / "d.json", lengthen)
    decode = ["st_trans.py", "--model", trained / "model.acc.best", "--result-label", "out/r.json"]
    for words in (
        [*decode, "--trans-json", data],
        corpus.train_command("out", "--train-json", data),
    ):
        assert "utt00: has 360000 frames, and the limit is 20000" in refused(*words)
    assert not list(tmp_path.glob("out/*"))


def test_a_skipped_step_leaves_batch_norm_as_it_was(train, monkeypatch):
    forward, calls = StModel.forward, []

    def overflowing(model, batch, totals):
        calls.append(batch)
        if len(calls) == 2:
            batch.speech.values.fill_(torch.inf)
        return forward(model, batch, totals)

    monkeypatch.setattr(StModel, "forward", overflowing)
    run = train("--model-module", "conformer", "--use-cnn-module")
    assert run.printed.count("this update is skipped") == 1
    assert all(tensor.isfinite().all() for tensor in run.weights("snapshot.ep.2").values())


def test_a_batch_that_subsamples_to_one_frame(train, corpus, tmp_path):
    def shorten(utts):
        toy.set_features(utts["utt00"], tmp_path / "short.npy", np.ones((7, toy.WIDTH), "f"))

    data = ["--train-json", corpus.edited(tmp_path / "d.json", shorten), "--batch-size", 1]
    run = train(*data, "--model-module", "conformer", "--use-cnn-module", "--epochs", 1)
    assert run.column("iteration") == [20]
    assert np.isfinite(run.column("validation/main/loss")).all()


def test_a_full_disk_leaves_the_last_snapshot_to_resume_from(train, refused, corpus, monkeypatch):
    whole, save = train("--epochs", 3, out="whole"), torch.save
    folder = train("--epochs", 1).folder

    def full(content, file):
        if "trainer" not in content:
            return save(content, file)
        file.write(b"PK")
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(torch, "save", full)
        message = refused(*corpus.train_command(folder, "--resume", "auto"))
    assert "snapshot.ep.2: No space left on device" in message
    resumed = train("--epochs", 3, "--resume", "auto")
    assert "snapshot.ep.1" in resumed.printed
    assert toy.same_weights(resumed.weights("snapshot.ep.3"), whole.weights("snapshot.ep.3"))


def test_a_passing_read_error_is_not_taken_for_damage(train, refused, corpus, monkeypatch):
    def stale(*_, **__):
        raise OSError(errno.ESTALE, "Stale file handle")

    folder = train().folder
    monkeypatch.setattr(torch, "load", stale)
    assert "Stale file handle" in refused(*corpus.train_command(folder, "--resume", "auto"))
    assert (folder / "snapshot.ep.2").exists()


def test_features_that_are_all_nan_are_refused_before_training(refused, corpus, tmp_path):
    def spoil(utts):
        for utterance in utts.values():
            toy.set_features(utterance, tmp_path / "nan.npy", np.full((99, toy.WIDTH), np.nan))

    data = corpus.edited(tmp_path / "d.json", spoil)
    assert "NaN or infinite; check" in refused(*corpus.train_command("out", "--train-json", data))
    assert "1 errors" in refused("check", data)


@pytest.mark.parametrize(("interval", "last"), [(2, "snapshot.iter.10"), (0, "snapshot.ep.2")])
def test_the_last_snapshot_is_the_last_however_the_run_saved(train, espst, interval, last):
    train("--epochs", 1, "--save-interval-iters", 2 - interval)
    folder = train("--resume", "auto", "--save-interval-iters", interval).folder
    snapshots = ["--snapshots", *folder.glob("snapshot.*")]
    assert espst("average_checkpoints.py", *snapshots, "--num", 1, "--out", "a").split()[-1] == last


def test_a_result_can_go_to_redirected_standard_output(trained, corpus, tmp_path):
    words = ["st_trans.py", "--model", trained / "model.acc.best", "--trans-json", corpus.json]
    with (tmp_path / "r.json").open("w") as file:
        subprocess.run([*words, "--result-label", "/proc/self/fd/1"], stdout=file, check=True)
    assert len(toy.read_json("r.json")["utts"]) == 20


def test_another_task_s_snapshot_is_refused(refused, corpus, trained):
    command = corpus.train_command("out", "--resume", trained / "snapshot.ep.40", task="asr")
    assert "is a snapshot of st, not asr" in refused(*command)


def test_prefixes_may_have_spaces_and_what_moved_is_listed(train):
    rnn = ["--model-module", "rnn", "--eprojs", 8, "--epochs", 1]
    donor = train(*rnn, out="donor").folder / "model.loss.best"
    printed = train(*rnn, "--dec-init", donor, "--dec-init-mods", "att., dec.").printed
    assert all(f"took {prefix} from {donor}" in printed for prefix in ("att.", "dec."))


def test_a_hostile_id_stays_text(train, trained, espst, corpus, tmp_path):
    key = "../$(touch ran)<b>$x^2$"

    def rename(utts):
        utts[key] = utts.pop("utt00")

    data = corpus.edited(tmp_path / "d.json", rename)
    run = train("--valid-json", data, "--plot-utts", key, "--epochs", 1, plots=True)
    assert [path.parent.name for path in tmp_path.rglob("*touch*")] in (
        ["att_ws", "ctc_prob"],
        ["ctc_prob", "att_ws"],
    )
    files = ["--model", run.folder / "model.acc.best", "--result-label", "r/data.1.json"]
    espst("st_trans.py", "--trans-json", data, *files)
    espst("score_bleu.sh", "r", "en")
    assert key in (tmp_path / "r/utt_id").read_text().splitlines()
    assert not list(tmp_path.rglob("ran"))


@pytest.mark.usefixtures("forked")
def test_a_stage_never_builds_on_one_that_failed_or_is_out_of_date(tmp_path):
    for name in ("path.sh", "cmd.sh"):
        shutil.copy(toy.CHECKOUT / "egs/demo/st1" / name, tmp_path)
    stages = (
        "make_data() { :; }; make_features() { [ -e mended ]; }; make_dictionary_and_json() { :; }"
    )
    script = (
        f'set -e; . ./path.sh; . recipe_options.sh; . recipe_stages.sh; {stages}; run_stages "$@"'
    )

    def run(first, last):
        words = ["bash", "-c", script, "run.sh", "--stage", str(first), "--stop-stage", str(last)]
        result = subprocess.run(words, capture_output=True, text=True)
        return result.returncode and (result.stderr.rpartition("; ")[2].strip() or "failed")

    assert [run(0, 2), run(2, 2)] == ["failed", "run `run.sh --stage 1`"]
    (tmp_path / "mended").touch()
    assert [run(1, 3), run(1, 1), run(4, 4), run(2, 3)] == [0, 0, "run `run.sh --stage 2`", 0]
