"""Every task and family trains, resumes and decodes on a device. A new feature adds a case here."""

import shutil
from collections import Counter
from typing import NamedTuple

import kaldiio
import pytest
import soundfile

import side_tasks
import tones
import toy
from on_device import DEVICE, IS_SIMULATED

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("device")]


class Case(NamedTuple):
    """`steps` counts the optimizer steps of an update, and `others` its waits beyond theirs."""

    task: str
    flags: str
    decoding: str = ""
    steps: int = 1
    others: tuple = ()


RNN = "--model-module rnn --eprojs 8 --eunits 8 --dunits 8 --adim 8 --opt adadelta"
RNN += " --aconv-filts 3 --aconv-chans 2"
CONFORMER = "--model-module conformer --use-cnn-module --macaron-style --cnn-module-kernel 3 "
CONFORMER += "--transformer-encoder-pos-enc-layer-type rel_pos "
CONFORMER += "--transformer-encoder-selfattn-layer-type rel_selfattn"
COMPRESSED = "--upper-layers 1 --upper-input tokens --ctc-compression true --mtlalpha 1"
GAN = "--gan-weight 0.5 --gan-units 8 --gan-input fbank"
CASES = {
    "st": Case("st", "--accum-grad 2 --batch-size 2 --grad-noise --ema-decay 0.9 --report-cer"),
    "st conformer": Case(
        "st",
        f"{CONFORMER} --opt muon --tie-classifier --translation-ctc-weight 0.3 --src-noise 0.2 "
        "--checkpoint-activations true --teacher {st}",
        "--ctc-weight 0.3 --ensemble {model}",
    ),
    "st e_branchformer": Case(
        "st",
        f"--model-module e_branchformer --cnn-module-kernel 3 {COMPRESSED} --elayers 2 "
        "--intermediate-ctc-layer 1 --intermediate-ctc-weight 0.3 --self-conditioning true "
        "--src-ngram-buckets 50",
        others=("ctc_compress: _to_copy",),  # the host needs the new lengths
    ),
    "st rnn": Case("st", f"{RNN} --etype vggblstmp --mend-rnn-losses true"),
    "asr": Case("asr", "--opt adam --n-iter-processes 1", "--ctc-weight 0.5 --rnnlm {lm}"),
    "asr rnn": Case("asr", f"{RNN} --etype bgru --atype coverage_location", "--ctc-weight 0.5"),
    "mt": Case("mt", "--opt sgd --lr 0.1 --src-ngram-buckets 50"),
    "mt rnn": Case("mt", f"{RNN} --etype blstmp --atype multi_head_loc --aheads 2"),
    "lm": Case("lm", ""),
    "lm transformer": Case("lm", "--model-module transformer --att-unit 8 --embed-unit 8"),
    "enh": Case("enh", GAN, steps=2),
    "enh_asr": Case("enh_asr", f"{GAN} --feature-weight 1 --coral-weight 1", steps=2),
    "enh_st": Case("enh_st", "--preprocess-conf {sounds}/specaug.yaml"),
    "semi_asr": Case("semi_asr", "--method eodm", steps=2),
    "semi_st": Case("semi_st", "--method adversarial --gan-steps 1", steps=2),
    "tts transformer": Case("tts", "--model-module transformer"),
    "tts fastspeech": Case("tts", "--model-module fastspeech --teacher {tts}"),
    "tts deepvoice3": Case("tts", "--model-module deepvoice3"),
    "tts vocoder": Case("tts", "--model-module vocoder"),
}


class Data:
    """Four utterances for each task, and on request a model that was trained on the CPU."""

    def __init__(self, folder):
        for name in ("text", "sounds", "unpaired", "voices"):
            (folder / name).mkdir()
        self.folder, self.corpus = folder, toy.Corpus.make(folder / "text", 4)
        self.sounds = side_tasks.make_sound_sets(self.corpus, folder / "sounds")
        self.unpaired = side_tasks.make_unpaired(self.corpus, folder / "unpaired")
        self.voices = side_tasks.make_voice_data(folder / "voices", 4)

    def __getitem__(self, task):
        if task == "sounds":
            return self.sounds
        if not (self.folder / task).exists():
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(toy.DRAW, lambda *_: None)
                side_tasks.succeed(*self.training(task, self.folder / task))
        return best_model(self.folder / task)

    def training(self, task, out):
        kind, _, own = task.partition("_")
        if kind == "enh":
            return side_tasks.enh_command(self.sounds, self.corpus, own or kind, out)
        if kind == "semi":
            return side_tasks.semi_command(self.corpus, self.unpaired, out, "eodm", task=own)
        if kind == "tts":
            return side_tasks.tts_command(self.voices, "transformer", out)
        return self.corpus.train_command(out, task=task)

    def decoding(self, task, model, out):
        kind, _, own = task.partition("_")
        if task == "enh":
            return ["enhance", self.sounds / "utt00.wav", "--model", model, "--output", f"{out}/"]
        if task == "tts":
            files = ["--json", self.voices / "data.json", "--model", model, "--out", out]
            return ["tts_decode.py", *files, "--griffin-lim-iters", 1, "--length-cap", 0.5]
        if task == "lm":
            return [*self.decoding("asr", self["asr"], out), "--rnnlm", model]
        own = own or kind
        data = self.sounds / f"noisy.{own}.json" if kind == "enh" else self.corpus.json_for(own)
        files = [data, "--model", model, "--result-label", out / "data.json"]
        return [*toy.DECODERS[own], *files, "--beam-size", 2, "--maxlenratio", -3]


def best_model(folder):
    return next(
        filter(None, (next(folder.glob(n), None) for n in ("model.loss.best", "rnnlm*best")))
    )


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    return Data(tmp_path_factory.mktemp("tasks"))


def decoded(folder):
    """Return the texts and their scores, or no texts and the samples."""
    if sounds := sorted(folder.rglob("*.wav")):
        return [], [sample for path in sounds for sample in soundfile.read(path)[0]]
    outputs = [own["output"][0] for own in toy.read_json(folder / "data.json")["utts"].values()]
    return [own["rec_token"] for own in outputs], [own["score"] for own in outputs]


@pytest.mark.parametrize("name", CASES)
def test_training_resuming_and_decoding(name, device, data, espst, tmp_path):
    case = CASES[name]
    flags = [*(word.format_map(data) for word in case.flags.split()), "--epochs", 2]
    flags += ["--dropout-rate", 0.1] * (case.task != "enh")
    whole, resumed = toy.Run(tmp_path / "whole"), toy.Run(tmp_path / "resumed")
    outcome = device(*data.training(case.task, whole.folder), *flags, has_float64=False)
    assert f"on {DEVICE}" in outcome.printed
    if IS_SIMULATED:
        expected = ["fetch_with: _to_copy"] * case.steps + [*case.others]
        assert Counter(outcome.updates[-1]) == Counter(expected)

    resume = ["--resume", whole.folder / "snapshot.ep.1"]
    device(*data.training(case.task, resumed.folder), *flags, *resume, has_float64=False)
    gap = toy.distance(*(run.weights("snapshot.ep.2") for run in (whole, resumed)))
    # A GPU adds up some gradients in no fixed order, and Adam magnifies that where they are tiny.
    assert gap <= (0 if IS_SIMULATED or DEVICE == "cpu" else 0.05)
    assert resumed.column("main/loss") == pytest.approx(whole.column("main/loss"), rel=1e-4)

    model = best_model(whole.folder)
    flags = [word.format(model=model, lm="{lm}").format_map(data) for word in case.decoding.split()]
    espst(*data.decoding(case.task, model, tmp_path / "cpu"), *flags, "--device", "cpu")
    texts, values = decoded(tmp_path / "cpu")
    for has_float64 in (True, False) if "--ctc-weight" in flags else (False,):
        device(*data.decoding(case.task, model, tmp_path / "own"), *flags, has_float64=has_float64)
        assert decoded(tmp_path / "own") == (texts, pytest.approx(values, abs=0.02))


def test_recordings_are_translated_and_transcribed(device, tmp_path):
    talk = tones.write(tmp_path / "talk.wav", tones.say("cadb"))
    assert tones.translation("cadb") in device("translate", "--model", tones.PACK, talk).printed
    assert "c a d b" in device("transcribe", "--model", tones.PACK, talk).printed


def test_text_is_aligned_and_translated(device, tmp_path):
    talk = tones.write(tmp_path / "talk.wav", tones.say("cadb"))
    (text := tmp_path / "talk.txt").write_text("c a d b")
    assert "0.2\t1.2\t" in device("align", "--model", tones.PACK, talk, text).printed
    assert (
        tones.translation("cadb")
        in device("translate", "--model", tones.PACK, "--text", text).printed
    )


def test_text_is_spoken(device, data, tmp_path):
    flags = ["--model", data["tts"], "--length-cap", 0.5, "--griffin-lim-iters", 1]
    device("speak", "ab", *flags, "--output", tmp_path / "ab.wav")
    assert soundfile.info(tmp_path / "ab.wav").frames


@pytest.mark.skipif(not IS_SIMULATED, reason="a real device may have float64")
def test_float64_is_refused_on_a_device_that_lacks_it(device, data, tmp_path):
    words = *data.training("mt", tmp_path), "--train-dtype", "float64"
    assert "has no float64" in device(*words, has_float64=False, succeeds=False).printed


def test_pretrained_features_are_computed_on_the_device(device, data, espst, tmp_path, monkeypatch):
    monkeypatch.setenv("ESPST_CACHE_GB", "0")  # or the device would read the CPU's
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    sizes |= {"intermediate_size": 16, "conv_dim": [8] * 7, "num_conv_pos_embedding_groups": 2}
    transformers.Wav2Vec2Model(transformers.Wav2Vec2Config(**sizes)).save_pretrained(tmp_path / "m")
    transformers.Wav2Vec2FeatureExtractor().save_pretrained(tmp_path / "m")
    for name in ("cpu", "own"):
        shutil.copytree(data.sounds / "clean", tmp_path / name, ignore=lambda *_: ["data"])
    flags = ["--model", tmp_path / "m", "--compress", "false"]
    espst("make_pretrained", tmp_path / "cpu", *flags, "--nj", 1, "--device", "cpu")
    outcome = device("make_pretrained", tmp_path / "own", *flags)
    assert outcome.waits.count("encode: _to_copy") == IS_SIMULATED
    cpu, own = (
        kaldiio.load_scp(f"{tmp_path}/{name}/feats.scp")["utt00"] for name in ("cpu", "own")
    )
    assert own == pytest.approx(cpu, abs=0.02)
