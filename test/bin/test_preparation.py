"""From a data directory to a data.json."""

import os
import subprocess

import kaldiio
import numpy as np
import pytest
import soundfile

from espst.kaldi.matrices import read_matrix
from espst.kaldi.tables import read_table
from toy import read_json


def write(folder, **tables):
    """Write files; `__` in a name stands for a dot."""
    folder.mkdir(exist_ok=True)
    for name, text in tables.items():
        (folder / name.replace("__", ".")).write_text(text, encoding="utf-8")


def tone(path, seconds, rate=16000):
    soundfile.write(path, 0.3 * np.sin(2 * np.pi * 1000 * np.arange(seconds * rate) / rate), rate)


@pytest.fixture
def data(tmp_path, monkeypatch):
    """Work beside data/, which has two recordings at two rates."""
    monkeypatch.chdir(tmp_path)
    tone("a é.wav", 1)
    tone("b.wav", 2, 44100)
    write(tmp_path / "conf", fbank__conf="--num-mel-bins=40\n")
    tables = {"wav__scp": "b b.wav\na a é.wav\n", "utt2spk": "a s\nb s\n"}
    write(
        tmp_path / "data",
        **tables,
        text="a L&apos; été\nb oui oui\n",
        text__src="a summer\nb yes\n",
    )
    return tmp_path / "data"


def features(folder):
    return {key: read_matrix(place) for key, place in read_table(folder / "feats.scp").items()}


def test_rates_agree_in_a_c_locale_and_in_parallel(data):
    environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    subprocess.run(
        ["espst", "make_fbank", "--nj", "8", "data", "log", "fé b"], env=environment, check=True
    )
    a, b = features(data).values()
    assert read_table(data / "utt2num_frames") == {"a": "98", "b": "198"}
    assert a.mean(0).argmax() == b.mean(0).argmax()
    assert a.max() == pytest.approx(b.max(), abs=0.05)


def test_segments_of_a_pipe_at_three_speeds(data, espst, tmp_path):
    write(
        data,
        wav__scp="r echo >>runs; cat b.wav | \n",
        segments="a r 0,5 2.005\nb r 1.0 5.0\n",
    )
    espst("perturb_speed", data, "sp")
    printed = espst("make_fbank.sh", "--nj", 1, "sp")
    assert (tmp_path / "runs").read_text() == "\n"
    assert "sp0.9-b ends at 5.0 s, but the recording r lasts 2.00 s" in printed
    found = features(tmp_path / "sp")
    assert {key: len(m) for key, m in found.items()} == {
        "sp0.9-a": 165,
        "sp1.0-a": 148,
        "sp1.1-a": 134,
    }
    assert found["sp0.9-a"].mean(0).argmax() < found["sp1.1-a"].mean(0).argmax()
    assert read_table(tmp_path / "sp/spk2utt")["sp1.1-s"] == "sp1.1-a sp1.1-b"


@pytest.mark.parametrize("size", [0, 44])
def test_an_empty_recording_is_named_and_the_rest_goes_on(data, espst, size):
    os.truncate("b.wav", size)
    assert "wav.scp: b is empty" in espst("make_fbank.sh", "--nj", 1, data)
    assert list(features(data)) == ["a"]


def test_failed_recordings_are_all_named_and_the_old_features_survive(data, espst, refused):
    espst("make_fbank.sh", "--nj", 1, data)
    before = {path: path.read_bytes() for path in data.rglob("*.*") if path.name != "wav.scp"}
    write(data, wav__scp="a head -c 9000 b.wav; echo torn >&2; false |\nb gone.wav\n")
    message = refused("make_fbank.sh", "--nj", 1, data)
    assert "failed with status 1: torn" in message
    assert "wav.scp: b: gone.wav: No such file" in message
    assert {
        path: path.read_bytes() for path in data.rglob("*.*") if path.name != "wav.scp"
    } == before


def test_tables_that_disagree_are_named_and_can_be_repaired(data, espst, refused):
    write(data, text="b oui\nc non\n")
    message = refused("validate_data_dir.sh", data)
    assert f"{data}/text lacks a" in message
    assert f"{data}/utt2spk lacks c" in message
    espst("fix_data_dir.sh", data)
    assert "give --no-feats" in refused("validate_data_dir.sh", data)
    espst("validate_data_dir.sh", "--no-feats", data)
    assert read_table(data / "wav.scp") == {"b": "b.wav"}
    assert read_table(data / ".backup/text") == {"b": "oui", "c": "non"}


@pytest.mark.parametrize("line", ["a r 1.0", "a r one 2", "a r 2 1", "a r nan 1"])
def test_a_bad_segment_is_named(data, refused, line):
    write(data, segments=f"{line}\nb r 0 1\n", wav__scp="r b.wav\n")
    assert f"{data}/segments: a: " in refused("validate_data_dir.sh", data)


@pytest.mark.parametrize(
    ("limit", "kept"),
    [
        (["--maxframes", 198], "a"),
        (["--minframes", 98], "b"),
        (["--minchars", 7], "a"),
        (["--maxchars", 11], "b"),
    ],
)
def test_length_limits_are_exclusive_and_large_losses_are_loud(data, espst, tmp_path, limit, kept):
    write(data, utt2num_frames="a 98\nb 198\n")
    printed = espst("remove_longshortdata.sh", *limit, data, "out")
    assert printed.startswith("WARNING")
    assert "keeps 1 of 2" in printed
    assert list(read_table(tmp_path / "out/text")) == [kept]


def test_a_subset_replaces_whatever_was_there(data, espst, refused, tmp_path):
    write(tmp_path / "out", feats__scp="stale x\n")
    espst("subset_data_dir.sh", "--last", data, 1, "out")
    assert read_table(tmp_path / "out/utt2spk") == {"b": "s"}
    assert not (tmp_path / "out/feats.scp").exists()
    assert "is the source" in refused("subset_data_dir.sh", "--first", data, 1, data)


@pytest.mark.parametrize(("filetype", "mode"), [("mat", "char"), ("hdf5", "bpe")])
def test_the_whole_way_to_json(data, espst, tmp_path, filetype, mode):
    espst("make_fbank.sh", "--nj", 1, data)
    espst("compute-cmvn-stats", f"scp:{data}/feats.scp", "cmvn.ark")
    assert kaldiio.load_mat("cmvn.ark")[0, -1] == 296
    store = ["--nj", 1, "--filetype", filetype, "--do_delta", "true"]
    espst("dump.sh", *store, data / "feats.scp", "cmvn.ark", "log", "dump")
    dumped = np.concatenate(list(features(tmp_path / "dump").values()))
    np.testing.assert_allclose(dumped[:, :40].mean(axis=0), 0, atol=0.02)
    np.testing.assert_allclose(dumped[:, :40].std(axis=0), 1, atol=0.02)

    units = ["--bpemode", mode, "--nbpe", 30, "--bpemodel", "spm", "--nlsyms", "nlsyms"]
    espst("make_dict", *units, "--out", "dict", data / "text", data / "text.src")
    text = ["--nlsyms", "nlsyms", "--bpecode", "spm" if mode == "bpe" else ""]
    espst(
        "data2json.sh",
        *text,
        "--feat",
        "dump/feats.scp",
        "--lang",
        "fr",
        "--out",
        "d.json",
        data,
        "dict",
    )
    for _ in range(2):
        espst("update_json.sh", *text, "--text", data / "text.src", "d.json", data, "dict")

    entry, ids = read_json("d.json")["utts"]["a"], read_table(tmp_path / "dict")
    assert (entry["lang"], entry["utt2spk"]) == ("fr", "s")
    assert entry["input"][0]["shape"] == [98, 120]
    assert entry["input"][0].get("filetype", "mat") == filetype
    assert [(o["name"], o["text"]) for o in entry["output"]] == [
        ("target1", "L&apos; été"),
        ("target2", "summer"),
    ]
    tokens = entry["output"][0]["token"].split()
    assert "&apos;" in tokens
    assert entry["output"][0]["tokenid"].split() == [ids[token] for token in tokens]
    assert entry["output"][0]["shape"] == [len(tokens), len(ids) + 2]
