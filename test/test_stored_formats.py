"""What an earlier release stored still opens whole."""

import json
import shutil
from pathlib import Path

import pytest

import stored
import tones
import toy
from espst import load
from espst.decoding.journal import Journal

pytestmark = pytest.mark.usefixtures("in_stored_files")


def test_a_model_and_a_dump_decode_as_they_did(espst, tmp_path):
    files = ["--model", "run/model.acc.best", "--trans-json", "data.json"]
    espst("st_trans.py", *files, "--beam-size", 3, "--nbest", 2, "--result-label", tmp_path / "r")
    toy.assert_same_result(toy.read_json(tmp_path / "r"), toy.read_json("result.json"))


def test_a_snapshot_continues_as_it_did(espst, tmp_path):
    start = ["--resume", "run/snapshot.ep.40", "--epochs", 41, "--num-save-attention", 0]
    espst("st_train.py", "--config", "train.yaml", "--outdir", tmp_path, *start)
    log, expected = toy.Run(tmp_path).log, toy.read_json("continued_log.json")
    assert len(log) == 41
    for record, then in zip(log[-2:], expected, strict=True):
        assert record.keys() - {"main/grad_norm"} == then.keys()
        for key, value in then.items():
            # Adam magnifies a CPU's rounding in weights with no true gradient, such as a bias
            # before BatchNorm. Those show only in validation's losses.
            is_noisy = key.startswith("validation/main/loss")
            assert record[key] == pytest.approx(value, rel=2e-2 if is_noisy else 1e-4), key


@pytest.mark.parametrize("folder", stored.snapshots_of("st", "asr", "mt", "lm"))
def test_a_snapshot_resumes_with_all_its_state(folder, tmp_path, monkeypatch, capsys):
    stored.assert_resumes_whole(folder, tmp_path, monkeypatch, capsys)


def test_a_pack_translates_as_it_did(tmp_path):
    talk = tones.write(tmp_path / "talk.wav", tones.say("cadb"))
    assert load("tones.espst").translate(talk).text == tones.translation("cadb")


def test_the_parts_of_a_set_decode_and_their_results_are_scored(espst, refused, tmp_path):
    folder = shutil.copytree("decoded", tmp_path / "decoded")
    assert "= 28.21 " in espst("score_bleu.sh", folder, "en")
    (folder / "data.2.json").unlink()
    assert "lacks data.2.json" in refused("score_bleu.sh", folder, "en")
    files = ["--model", "run/model.acc.best", "--trans-json", "split2utt/data.2.json"]
    espst("st_trans.py", *files, "--result-label", folder / "data.2.json")
    ours, theirs = (toy.read_json(own / "data.2.json") for own in (folder, Path("decoded")))
    assert ours["shard"] | {"system": ""} == theirs["shard"] | {"system": ""}
    toy.assert_same_result({"utts": ours["utts"]}, {"utts": theirs["utts"]})


def test_a_journal_keeps_its_results(tmp_path):
    with Path(shutil.copy("result.journal", tmp_path)).open("r+b") as file:
        journal = Journal(file, json.loads(file.readline())["fingerprint"])
        assert [key for key, _ in journal.entries()] == ["utt01", "utt03", "utt04", "utt07"]


@pytest.mark.full
def test_a_fine_tuned_encoder_decodes_as_it_did(espst, tmp_path, monkeypatch):
    folder = Path("fine_tuned").absolute()
    monkeypatch.chdir(stored.SNAPSHOTS)
    files = ["--model", folder / "model.loss.best", "--recog-json", "data/waveform.json"]
    espst("asr_recog.py", *files, "--maxlenratio", -2, "--result-label", tmp_path / "r")
    toy.assert_same_result(toy.read_json(tmp_path / "r"), toy.read_json(folder / "result.json"))
