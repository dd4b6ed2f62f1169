"""`espst check` names every problem at once."""

import numpy as np
import pytest
import soundfile

import toy
from espst.base.json_stream import read_json
from espst.bin import main
from espst.kaldi.tables import write_table


@pytest.fixture
def check(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*words):
        """Return the status, and the details under each heading."""
        status, sections = main.run(["check", "--pipes", "true", *map(str, words)]), {}
        for line in capsys.readouterr().out.splitlines():
            if not line.startswith(" "):
                details = sections[line.partition(" (")[0]] = []
            else:
                details.append(line.strip())
        return status, {heading: "\n".join(lines) for heading, lines in sections.items()}

    return run


def test_a_directory(check, tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.1, 16000)
    soundfile.write("good.wav", noise, 16000)
    soundfile.write("narrow.wav", noise, 8000)
    soundfile.write("zero.wav", 0 * noise, 16000)
    soundfile.write("nan.wav", np.nan * noise, 16000, "FLOAT")
    (tmp_path / "words.wav").write_text("not audio")
    names = ["good", "narrow", "zero", "nan", "words", "gone"]
    write_table(tmp_path / "d/wav.scp", {n: f"{n}.wav" for n in names} | {"pipe": "exit 3 |"})
    spans = {n: f"{n} 0 1" for n in [*names, "pipe"]} | {"late": "good 0 9", "odd": "good one 2"}
    write_table(tmp_path / "d/segments", spans | {"narrow": "narrow 0 2"})
    write_table(tmp_path / "d/utt2spk", dict.fromkeys(spans, "s"))
    texts = dict.fromkeys(spans, "a b") | {"good": "a" * 13, "zero": "", "nan": "z" * 400}
    del texts["pipe"]
    write_table(tmp_path / "d/text", texts)
    with (tmp_path / "d/utt2spk").open("a") as table:
        table.write("good t\nlate t\n")
    (tmp_path / "d/text.fr").write_bytes("good été".encode("latin-1"))
    (tmp_path / "dict").write_text("<unk> 1\n<space> 2\na 3\nb 4\n")

    status, found = check("d", "--dict", "dict", "--max-frames", 150)
    assert status == 1
    expected = {
        "ERROR: faults of form": ["utt2spk:10: ", "utt2spk:11: ", "segments: odd", "Latin-1"],
        "ERROR: ids that a table lacks": ["d/text lacks pipe"],
        "ERROR: inputs that cannot be read": ["gone.wav: No such", "words.wav is", "status 3"],
        "WARNING: segments past their recording's end": ["late ends at 9.0 s"],
        "WARNING: empty, silent or very short inputs": ["zero: every sample"],
        "WARNING: inputs with NaN or infinite values": ["nan"],
        "WARNING: inputs beyond --max-frames": ["narrow: 200 frames"],
        "WARNING: several sampling rates": ["8000 Hz: narrow", "16000 Hz: "],
        "WARNING: empty texts": ["text: zero"],
        "WARNING: texts beyond --maxchars": ["nan: 400 characters"],
        "WARNING: many unknown tokens": ["unknown, such as z"],
        "WARNING: transcripts too long for CTC": ["good: needs 25 frames, has 24"],
    }
    assert [
        (h, w) for h, words in expected.items() for w in words if w not in found.get(h, "")
    ] == []
    assert len(found) == len(expected) + 1
    assert "status 3" not in str(check("d", "--pipes", "false"))


def test_a_json(check, corpus, tmp_path):
    def spoil(utts):
        utts["utt00"]["input"][0]["feat"] = "gone.ark:3"
        utts["utt01"]["input"][0]["feat"] = "touch ran |"
        utts["utt02"]["input"][0]["shape"][0] += 1
        toy.set_features(utts["utt03"], tmp_path / "wide.npy", np.full((90, 5), np.nan))
        utts["utt04"]["output"][0]["tokenid"] = "3 x"
        utts["utt05"]["output"][0]["tokenid"] = "99"
        utts["utt06"]["output"][1] = toy.text_entry("target2", "ab" * 20)
        utts["utt07"] = []

    status, found = check(
        corpus.edited(tmp_path / "d.json", spoil), "--dict", corpus.folder / "dict.txt"
    )
    assert status == 1
    assert all(f"utt0{index}" in str(found) for index in range(8))
    assert "5 dimensions: utt03" in found["ERROR: features of several widths"]
    assert "utt03" in found["WARNING: inputs with NaN or infinite values"]
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("task", ["st", "asr", "mt"])
def test_a_sound_set_passes_and_warnings_fail_only_if_asked(check, corpus, task):
    status, found = check(corpus.json_for(task), "--strict")
    assert (status, len(found)) == (0, 1)
    assert check(corpus.json_for(task), "--maxchars", 4)[0] == 0
    assert check(corpus.json_for(task), "--maxchars", 4, "--strict")[0] == 1


def test_a_json_is_measured_in_frames_since_a_pretrained_encoders_are_longer(check, corpus):
    path = corpus.json_for("st")
    frames = [own["input"][0]["shape"][0] for own in read_json(path)["utts"].values()]
    (fact,) = check(path)[1]
    assert fact.endswith(f"{sum(frames)} frames; {min(frames)} to {max(frames)} each")
