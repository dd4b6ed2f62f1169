"""Training and using synthesisers, on the language of tones."""

import io
import json
import shutil
import sys

import pytest
import soundfile
import torch
from tensorboardX.proto.event_pb2 import Event

import tones
import toy
from running import assert_two_processes_resume_exactly, examples, versions
from side_tasks import SPECTRA, VOICE_CONFIG, make_voice_data, succeed, tts_command

KINDS = ["transformer", "fastspeech", "deepvoice3", "vocoder"]


@pytest.fixture(scope="module")
def voices(tmp_path_factory):
    """The data, and a folder for each kind."""
    folder = make_voice_data(tmp_path_factory.mktemp("voices"), 48)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(toy.DRAW, lambda *_: None)
        for kind, epochs in zip(KINDS, (60, 30, 90, 4), strict=True):
            once = ["--epochs", epochs, "--save-interval-iters", 1000]
            succeed(*tts_command(folder, kind, folder / kind, *once))
    return folder


@pytest.fixture
def tts(espst, voices, tmp_path, monkeypatch):
    def run(kind, *flags, out="out", plots=False):
        with monkeypatch.context() as patch:
            if not plots:
                patch.setattr(toy.DRAW, lambda *_: None)
            return toy.Run(
                tmp_path / out, espst(*tts_command(voices, kind, tmp_path / out, *flags))
            )

    return run


@pytest.mark.parametrize("kind", KINDS[:3])
def test_each_model_says_what_it_has_not_seen_in_either_voice(espst, voices, tmp_path, kind):
    assert "cadb" not in tones.sentences(48)
    levels = []
    for speaker in ("soft", "loud"):
        wav = tmp_path / f"{speaker}.wav"
        printed = espst("speak", "--model", voices / kind, "--speaker", speaker, "-o", wav, "CADB!")
        assert "cap" not in printed.replace(str(tmp_path), "")
        levels.append(soundfile.read(wav)[0].std())
    assert tones.letters_in(wav) == "cadb"
    assert levels[1] > 3 * levels[0]


def test_a_set_is_spoken_scored_and_shown(espst, refused, voices, tmp_path):
    spaced = (f"{key} {' '.join(key[5:])}\n" for key in toy.read_json(voices / "data.json")["utts"])
    (tmp_path / "text").write_text("".join(spaced))
    distinct = next(own for own in tones.sentences(48)[1::2] if len(set(own)) == len(own))
    for kind in ("vocoder", "fastspeech"):
        out, fast = tmp_path / kind, ["--griffin-lim-iters", 8]
        files = ["--model", voices / kind, "--json", voices / "data.json", *fast, "--out"]
        espst("tts_decode.py", *files, out)
        judge = ["--judge", tones.PACK, "--summary", tmp_path / "summary.json"]
        espst("score_synthesis", out, tmp_path / "text", *judge)
        scores = toy.read_json(tmp_path / "summary.json")[kind]
        assert scores["wer"] < 70  # the stored recogniser has heard only recordings
        assert tones.letters_in(out / f"wav/soft-{distinct}.wav") == distinct
        assert scores["rtf"] > 0
    espst("report", out, "-o", tmp_path / "report.html", "--examples", 1)
    assert (tmp_path / "report.corpus-examples.html").read_text().count("<audio") == 2
    assert "has a wav.scp of its own" in refused("tts_decode.py", *files, voices / "data")
    (tmp_path / "mine/wav").mkdir(parents=True)
    assert "has a wav of its own" in refused("tts_decode.py", *files, tmp_path / "mine")
    assert "lacks" in refused("score_synthesis", out, voices / "dict.txt", *judge)


@pytest.mark.parametrize("kind", KINDS)
def test_a_run_resumes_exactly(tts, kind):
    flags = [
        "--save-interval-iters",
        4,
        "--epochs",
        2,
    ]
    whole = tts(kind, *flags)
    resumed = tts(kind, *flags, "--resume", whole.folder / "snapshot.iter.4", out="resumed")
    assert whole.log == resumed.log
    assert toy.same_weights(whole.weights("snapshot.iter.12"), resumed.weights("snapshot.iter.12"))


def test_validation_may_reuse_training_s_ids(tts, voices, tmp_path):
    utts = toy.read_json(voices / "data.json")["utts"]
    swapped = dict(zip(utts, reversed(utts.values()), strict=True))
    (tmp_path / "valid.json").write_text(json.dumps({"utts": swapped}))
    runs = tts("fastspeech"), tts("fastspeech", "--valid-json", tmp_path / "valid.json", out="b")
    plain, renamed = (run.column("validation/main/loss") for run in runs)
    assert renamed == pytest.approx(plain, rel=1e-4)


@pytest.mark.full
@pytest.mark.parametrize("kind", ["fastspeech", "deepvoice3"])
def test_two_processes(voices, tmp_path, kind):
    flags = ["--num-save-samples", 1, "--train-part", "seq2seq" if kind == "deepvoice3" else "both"]
    assert_two_processes_resume_exactly(tts_command(voices, kind, tmp_path, *flags), tmp_path)


@pytest.mark.parametrize("kind", KINDS)
def test_other_precisions_and_checkpointing(tts, kind):
    flags = ["--minibatches", 1, "--checkpoint-activations", "true"]
    exact, rough = (tts(kind, *flags, "--train-dtype", t, out=t) for t in ("float64", "bfloat16"))
    assert rough.column("main/loss") == pytest.approx(exact.column("main/loss"), rel=0.05)


def board_values(folder):
    (path,) = folder.glob("events.*")
    with path.open("rb") as file:
        while header := file.read(12):
            record = file.read(int.from_bytes(header[:8], "little") + 4)
            yield from Event.FromString(record[:-4]).summary.value


def test_validation_writes_pictures_and_sound(tts, tmp_path):
    key, board = "soft-" + tones.sentences(2)[1], tmp_path / "board"
    run = tts("transformer", "--plot-utts", key, "--tensorboard-dir", board, plots=True)
    names = [f"spectra/{key}", f"att_ws/{key}", f"audio/{key}"]
    files = sorted(str(path.relative_to(run.folder)) for path in run.folder.glob("*/*.ep.*"))
    assert files == [f"{names[1]}.ep.1.png", f"{names[2]}.ep.1.wav", f"{names[0]}.ep.1.png"]
    values = {value.tag: value for value in board_values(board)}
    assert values[names[2]].audio.encoded_audio_string == (run.folder / files[1]).read_bytes()
    assert all(values[name].image.width for name in [*names[:2], "alpha"])
    assert 1 != values["validation/main/decoder_alpha"].simple_value > 0
    tts("vocoder", "--num-save-samples", 1, plots=True)
    # The others were moved aside.
    assert run.names("*.png") == ["grad_flow.png", "grad_norm.png", "loss.png", "lr.png"]
    assert len(run.names("audio/*.wav")) == 1


def test_the_parts_of_deep_voice_3_train_alone(tts, espst, refused, voices, tmp_path):
    def changed(before, after):
        before, after = (run.weights("model.loss.best") for run in (before, after))
        names = (name for name in before.keys() - {"learnt"} if not before[name].equal(after[name]))
        return {name.startswith("converter.") for name in names}

    def part(name, start, *flags, out):
        init = ["--model-init", start.folder / "model.loss.best"] if start else []
        return tts("deepvoice3", "--train-part", name, *init, *flags, out=out, plots=not start)

    both = toy.Run(voices / "deepvoice3")
    first = part("seq2seq", both, out="first")
    second = part("converter", first, out="second")
    assert (changed(both, first), changed(first, second)) == ({False}, {True})
    learnt = [run.weights("model.loss.best")["learnt"].tolist() for run in (both, first, second)]
    assert learnt == [[1, 1], [1, 0], [1, 1]]
    mel = ["--converter-input", "mel", "--num-save-samples", 1]
    alone = part("converter", None, *mel, out="alone")
    speak = ["speak", "-o", tmp_path / "a.wav", "ab", "--model"]
    assert "only its converter" in refused(*speak, alone.folder)
    whole = part("seq2seq", alone, *mel, out="whole")
    assert whole.weights("model.loss.best")["learnt"].tolist() == [1, 1]
    assert "s of speech" in espst(*speak, whole.folder)


def test_speak(espst, refused, voices, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    espst("pack", voices / "fastspeech", "--vocoder", voices / "vocoder", "-o", "packs/")
    shutil.move("packs/model.espst", "v.espst")

    def said(*words, model="v.espst"):
        espst("speak", "--model", model, *words)
        return torch.from_numpy(soundfile.read("speech.wav")[0])

    plain, folder = said("abcd"), voices / "fastspeech"
    assert plain.equal(said("abcd", "--vocoder", voices / "vocoder", model=folder))
    assert plain.equal(said("ab\u00adcd", "--vocoder", "v.espst", model=folder))
    assert not plain.equal(said("abcd", model=folder))
    assert len(said("abcd", "--speed", 0.5)) == pytest.approx(2 * len(plain), abs=1001)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"abcd. Abcd\n")))
    assert len(said("-")) == 2 * len(plain) + 2000
    assert "the cap on the length" in espst("speak", "--model", folder, "ab", "--length-cap", 0.2)
    (tmp_path / "speech.wav").unlink()
    for words, message in [
        ([""], "nothing to say"),
        (["..."], "nothing to say"),
        (["ab é"], "not learnt to read 'é'; spell the text, and any numbers, with a b c d"),
        (["ab", "--speaker", "z"], "no speaker 'z'; give one of loud, soft"),
        (["ab", "-o", "v.espst"], "end it in .wav"),
        (["ab", "--vocoder", folder], "is no vocoder"),
        (["ab", "--model", voices / "vocoder"], "give it as --vocoder"),
        (["ab", "--model", tones.PACK], "makes no speech"),
        (["ab", "--model", voices / "transformer", "--speed", 2], "--speed is for fastspeech"),
    ]:
        assert message in refused("speak", "--model", "v.espst", *words)
    assert not (tmp_path / "speech.wav").exists()
    assert "give it to `espst speak`" in refused("translate", "--model", "v.espst", "a.wav")


def test_a_translation_is_spoken(espst, refused, voices, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tones.write(tmp_path / "talk.wav", tones.say("cd"))
    chain = ["translate", "--model", tones.PACK, "--speak", voices / "fastspeech", "talk.wav"]
    printed = espst(*chain)
    assert "Bleu doré." in printed
    assert "cannot read 'l', 'e', 'u', 'o', 'r', 'é'; left out" in printed
    assert tones.letters_in("talk.spoken.wav") == "bd"
    espst(*chain, "-o", "own.wav", "--speaker", "soft")
    espst(*chain, "-o", "all/")
    assert soundfile.read("own.wav")[0].std() < soundfile.read("all/talk.spoken.wav")[0].std() / 3
    assert (tmp_path / "all/talk.txt").read_text("utf-8") == "Bleu doré.\n"
    assert "is an input" in refused(*chain, "-o", "talk.wav")
    assert "two would go there" in refused(*chain, "own.wav", "-o", "both.wav")


def test_training_refuses(refused, voices, corpus, tmp_path):
    def refusal(kind, *flags):
        return refused(*tts_command(voices, kind, tmp_path / "out", *flags))

    def written(name, text):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    def spectra(line):
        data = shutil.copytree(voices / "data", tmp_path / "data", dirs_exist_ok=True)
        return ["make_spectra", "--nj", 1, data, "--spectra-config", written("c", SPECTRA + line)]

    model, text = voices / "deepvoice3/model.loss.best", (voices / "data.json").read_text()
    stranger = written("valid.json", text.replace('"soft"', '"new"'))
    assert "training has no speaker new" in refusal("transformer", "--valid-json", stranger)
    assert "make_spectra" in refusal("vocoder", "--train-json", corpus.json)
    assert "lower n-mels" in refused(*spectra("--n-mels=900"))
    succeed(*spectra("--n-mels=20"))
    other = written("other.json", text.replace(str(voices), str(tmp_path)))
    assert "different settings" in refusal("vocoder", "--valid-json", other)
    assert "other spectra" in refusal("fastspeech", "--train-json", other, "--valid-json", other)
    assert "is a folder" in refusal("fastspeech", "--teacher", voices / "transformer")
    assert "give a transformer" in refusal("fastspeech", "--teacher", model)
    assert "as --teacher" in refusal("fastspeech", "--teacher", "")
    assert "other speakers" in refusal("fastspeech", "--speaker-dim", 0)
    assert "another kind" in refusal("transformer", "--model-init", model)
    assert "--model-init" in refusal("deepvoice3", "--train-part", "converter")
    assert "--bpemode char" in refusal("transformer", "--dict", written("d", "<unk> 1\n\u2581a 2"))
    assert not list(tmp_path.glob("out/[!.]*"))


@pytest.mark.parametrize("page", versions("synthesis.md"))
@pytest.mark.usefixtures("forked")
def test_the_examples_in_the_docs(page, espst, voices, tmp_path, monkeypatch):
    for name in ("train", "valid"):
        shutil.copytree(voices / "data", tmp_path / "data" / name)
    (tmp_path / "conf").mkdir()
    (tmp_path / "conf/spectra.conf").write_text(SPECTRA)
    for kind in ("transformer", "vocoder"):
        (tmp_path / f"conf/{kind}.yaml").write_text(f"{VOICE_CONFIG}model-module: {kind}")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(toy.DRAW, lambda *_: None)
    monkeypatch.setattr("espst.kaldi.feature_store.map_in_processes", lambda f, x: [*map(f, x)])
    for line in "".join(examples(page)[1:3]).replace("\\\n", "").splitlines():
        espst(*line.removeprefix("espst ").split())
    assert len(list(tmp_path.glob("spoken/wav/*.wav"))) == 48
    assert (tmp_path / "voice.espst").is_file()
