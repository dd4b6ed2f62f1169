"""Packing a model, and opening packs and ESPnet1's archives."""

import io
import json
import os
import shutil
import tarfile

import kaldiio
import numpy as np
import pytest
import torch

from espst import load
from tones import PACK, say, translation, write

EXP = "exp/train_tc_pytorch_train_bpe100_char"
WEIGHTS = f"{EXP}/results/model.last1.avg.best"


@pytest.fixture
def recipe(tmp_path, monkeypatch):
    """The stored pack, laid out again as the recipe that it came from."""
    with tarfile.open(PACK) as archive:
        archive.extractall(folder := tmp_path / "recipe", filter="data")
    (folder / "pack.json").rename(folder / "path.sh")
    monkeypatch.chdir(tmp_path)
    return folder


def members(path):
    with tarfile.open(path) as archive:
        return {member.name: archive.extractfile(member).read() for member in archive}


def archive_of(path, files):
    with tarfile.open(path, "w:gz") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            if isinstance(content, str):
                entry.type, entry.linkname, content = tarfile.SYMTYPE, content, b""
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return path


def works(model):
    return load(model).translate(say("cadb")).text == translation("cadb")


def test_a_pack_works_alone_and_is_the_same_each_time(espst, recipe, tmp_path):
    assert works(recipe / EXP)
    shutil.copytree(recipe / EXP / "results", recipe / EXP / "results2")
    for name in ("first", "second"):
        assert f"ensemble: {EXP}/results2/" in espst("pack", recipe / EXP, "-o", name)
    shutil.rmtree(recipe)
    assert works("first")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()


def test_packing_a_pack_changes_only_what_is_asked(espst, tmp_path):
    (config := tmp_path / "wide.yaml").write_text("beam-size: 20\n")
    espst("pack", PACK, "--decode-config", config, "--detokenize", "true", "-o", tmp_path / "new")
    old, new = (json.loads(members(path)["pack.json"]) for path in (PACK, tmp_path / "new"))
    assert {key for key in old if old[key] != new[key]} - {"espst"} == {
        "decode_config",
        "detokenize",
    }
    assert members(tmp_path / "new")[new["decode_config"]] == config.read_bytes()
    assert works(tmp_path / "new")


def test_an_experiment_is_packed_as_its_recipe_decoded_it(espst, recipe):
    shutil.copytree(recipe / EXP / "results", recipe / EXP / "results2")
    (recipe / EXP / "pack.yaml").write_text(f"model: {WEIGHTS}\ntgt_lang: fr\n")
    said = espst("pack", recipe / EXP, "-o", recipe / "exp/model.espst")
    assert ("ensemble" in said, "tgt-lang: fr" in said) == (False, True)
    assert works(recipe)


def test_a_model_without_its_cmvn_is_refused(refused, espst, recipe):
    cmvn = shutil.move(next(recipe.rglob("cmvn.ark")), "stats")
    assert "--cmvn FILE" in refused("pack", recipe / EXP)
    espst("pack", recipe / EXP, "--cmvn", cmvn)
    assert works("model.espst")
    espst("pack", recipe / EXP, "--cmvn", "none")
    assert load("model.espst").translate(say("ab")).duration > 0


def test_other_refusals(refused, recipe, train):
    assert "one of the files to pack" in refused("pack", recipe / EXP, "-o", recipe / WEIGHTS)
    assert "is no pack" in refused("pack", recipe / EXP, "-o", recipe / "path.sh")
    assert "holds no model" in refused("pack", recipe / "conf")
    assert "reads text, not speech" in refused("pack", train("--epochs", 1, task="mt").folder)
    (recipe / "conf/fbank.conf").write_text("--num-mel-bins=30\n")
    assert "reads 23 dimensions" in refused("pack", recipe / EXP)


class Callable:
    def __reduce__(self):
        return os.mkdir, ("ran",)


def pickled_callable():
    torch.save({"weight": Callable()}, file := io.BytesIO())
    return file.getvalue()


def manifest(**changes):
    return {"pack.json": json.dumps(json.loads(members(PACK)["pack.json"]) | changes).encode()}


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"../outside": b"text"}, "'../outside', which is not a plain file inside it"),
        ({"link": "..", "link/outside": b"text"}, "'link', which is not a plain file"),
        ({WEIGHTS: pickled_callable()}, f"bad.espst: {WEIGHTS}"),
        (manifest(format=2), "upgrade espst"),
        (manifest(cmvn="../../cmvn.ark"), "cmvn.ark"),
        ({"pack.json": b"[]"}, "is damaged"),
    ],
)
def test_a_harmful_or_damaged_pack_is_refused(refused, tmp_path, monkeypatch, changes, expected):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    archive_of("bad.espst", members(PACK) | changes)
    assert expected in refused("translate", "--model", "bad.espst", "any.wav")
    assert os.listdir() == ["bad.espst"]  # noqa: PTH208


@pytest.mark.parametrize("kept", [0.5, 0.9999])
def test_a_pack_that_was_cut_short_is_refused(refused, tmp_path, kept):
    content = PACK.read_bytes()
    (tmp_path / "cut").write_bytes(content[: int(kept * len(content))])
    assert "cut short" in refused("translate", "--model", tmp_path / "cut", "any.wav")


def test_espnet1_s_commands(espst, recipe, monkeypatch):
    monkeypatch.chdir(recipe)
    (recipe / "conf/train.yaml").write_text("adim: 24\n")
    files = ["conf/train.yaml", "conf/decode.yaml", next(recipe.rglob("cmvn.ark")), WEIGHTS]
    espst("pack_model.sh", "--dict", "data/lang_1spm", "--outfile", "shared", *files)
    assert {"conf/train.yaml", WEIGHTS} < members("shared.tar.gz").keys()
    sound = write(recipe / "sound.wav", say("cadb"))
    expected = f"Translated text: {translation('cadb')}\n"
    assert espst("translate_wav.sh", "--models", "shared.tar.gz", sound).endswith(expected)
    assert espst("translate_wav.sh", "--trans_model", WEIGHTS, sound).endswith(expected)


@pytest.mark.parametrize("name", ["st_transformer", "st_rnn", "asr_transformer"])
def test_espnet1_s_archive_gives_what_its_recipe_would(espst, decode, shared, tmp_path, name):
    model, data, task = shared / "espnet1/reference" / name, tmp_path / "data", name[:3].strip("_")
    sound = write(data / "u.wav", say("dcab"))
    (data / "wav.scp").write_text(f"u {sound}\n")
    (data / "utt2spk").write_text("u u\n")
    (tmp_path / "fbank.conf").write_text("--num-mel-bins=80\n--dither=0\n")
    espst("make_fbank.sh", "--fbank-config", tmp_path / "fbank.conf", "--compress", "false", data)
    espst("compute-cmvn-stats", f"scp:{data}/feats.scp", data / "cmvn.ark")
    espst(
        "dump.sh", "--compress", "false", data / "feats.scp", data / "cmvn.ark", data, data / "dump"
    )
    location = (data / "dump/feats.scp").read_text().split()[1]
    speech = {"feat": location, "name": "input1", "shape": np.shape(kaldiio.load_mat(location))}
    (data / "data.json").write_text(json.dumps({"utts": {"u": {"input": [speech], "output": []}}}))
    config = tmp_path / "decode.yaml"  # with room to finish, which `translate` would take anyway
    config.write_text((model / "decode.yaml").read_text() + "\nmaxlenratio: -100\n")
    flags = ["--config", config]
    expected = decode(task, model / "model.acc.best", *flags, data=data / "data.json")["u"]

    files = {f"exp/train/results/{n}": model / n for n in ("model.json", "model.acc.best")}
    files |= {"conf/decode.yaml": config, "data/train/cmvn.ark": data / "cmvn.ark"}
    archive = archive_of(tmp_path / "model.tar.gz", {k: v.read_bytes() for k, v in files.items()})
    command = "translate" if task == "st" else "transcribe"
    assert "gets 80 filterbanks at 16 kHz" in espst(command, "--model", archive, sound)
    espst("pack", archive, "--fbank-config", tmp_path / "fbank.conf", "-o", tmp_path / "undithered")
    heard = getattr(load(tmp_path / "undithered", vad="energy"), command)(sound)
    assert heard.text == expected["rec_text"].removesuffix("<eos>").strip() != ""
