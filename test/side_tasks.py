"""Toy data and training commands for synthesis, enhancement and unpaired data."""

import json

import tones
import toy
from espst.bin import main
from espst.kaldi.datadir import DataDir
from espst.kaldi.tables import read_table

SPECTRA = "--fs=8000\n--n-fft=400\n--n-shift=200\n--n-mels=24\n--eps=1e-4\n"
VOICE_CONFIG = f"""
seed: {toy.SEED}
adim: 32
aheads: 2
eprenet-layers: 0
elayers: 1
eunits: 32
duration-chans: 32
dprenet-units: 32
dlayers: 1
dunits: 32
postnet-layers: 2
postnet-chans: 32
converter-layers: 1
converter-chans: 32
cbhg-kernels: 2
cbhg-highways: 1
conv-kernel: 3
speaker-dim: 2
reduction-factor: 5
dropout-rate: 0.02
binary-divergence-weight: 0.7  # tones are sparse, so L1 would be content with silence
batch-size: 8
opt: muon
lr: 0.01
schedulers: lr=trapezoid
epochs: 1
ngpu: 0
"""
SMALL = ["--enhancer-layers", 1, "--enhancer-units", 16, "--ngpu", 0, "--seed", toy.SEED]
SPECAUG = "process:\n- {type: time_mask, T: 5}\n- {type: time_warp, max_time_warp: 3}\n"


def succeed(*words):
    assert main.run(list(map(str, words))) == 0


def make_voice_data(folder, count):
    """The speaker `soft` is 20 dB below `loud`."""
    tables = {"wav.scp": {}, "utt2spk": {}, "text": {}}
    for number, letters in enumerate(tones.sentences(count)):
        speaker, gain = (("loud", 1), ("soft", 0.1))[number % 2]
        key = f"{speaker}-{letters}"
        wav = tones.write(folder / f"{key}.wav", gain * tones.say(letters)[3200:-1200])
        for table, value in zip(tables.values(), (wav, speaker, letters), strict=True):
            table[key] = value
    DataDir(folder, tables).write(data := folder / "data")
    (folder / "spectra.conf").write_text(SPECTRA)
    (folder / "train.yaml").write_text(VOICE_CONFIG)
    succeed("make_spectra", "--nj", 1, "--spectra-config", folder / "spectra.conf", data)
    succeed("make_dict", data / "text", "--bpemode", "char", "--out", folder / "dict.txt")
    files = ["--feat", data / "feats.scp", "--out", folder / "data.json", data, folder / "dict.txt"]
    succeed("data2json.sh", *files)
    return folder


def tts_command(folder, kind, out, *flags):
    sets = ["--train-json", folder / "data.json", "--valid-json", folder / "data.json"]
    own = ["--dict", folder / "dict.txt"]
    teacher = ["--teacher", folder / "transformer/model.loss.best"] * (kind == "fastspeech")
    settings = ["--config", folder / "train.yaml", "--model-module", kind, "--outdir", out]
    return ["tts_train.py", *sets, *own, *teacher, *settings, *flags]


def make_sound_sets(corpus, folder):
    """The toy corpus's sentences as sound: `clean`, its twin `noisy`, and their JSONs."""
    utts = toy.read_json(corpus.json)["utts"]
    said = {key: entry["output"][1]["text"].split() for key, entry in utts.items()}
    sounds = {
        key: tones.write(folder / f"{key}.wav", tones.say(said[key])[2400:-2400]) for key in said
    }
    tables = {"wav.scp": sounds, "utt2spk": dict.fromkeys(utts, "s")}
    DataDir(folder, tables).write(folder / "clean")
    tones.write(folder / "noise/train/hiss.flac", tones.hiss(3, 0.1, 22_050), 22_050)
    succeed("mix_noise", folder / "clean", folder / "noisy", "--noise", folder / "noise")
    for name in ("clean", "noisy"):
        succeed("make_waveforms", "--nj", 1, folder / name)
        places, counts = (read_table(folder / name / t) for t in ("feats.scp", "utt2num_frames"))
        for task in ("st", "asr"):
            own = toy.read_json(corpus.json_for(task))
            for key, entry in own["utts"].items():
                entry["input"] = [{"feat": places[key], "shape": [int(counts[key]), 160]}]
            (folder / f"{name}.{task}.json").write_text(json.dumps(own))
    (folder / "fbank.conf").write_text(f"--num-mel-bins={toy.WIDTH}\n")
    (folder / "specaug.yaml").write_text(SPECAUG)
    return folder


def enh_command(sets, corpus, task, out, *flags, data="clean"):
    common = [*SMALL, "--fbank-config", sets / "fbank.conf"]
    common += ["--noise", sets / "noise"] * (data == "clean")
    if task == "enh":
        own = ["--train-data", sets / data, "--valid-data", sets / data, "--outdir", out]
        own += ["--batch-size", 4, "--lr", 0.02, "--epochs", 2]
        return ["enh_train.py", *own, *common, *flags]
    name, *own = corpus.train_command(out, task=task)
    data_json = sets / f"{data}.{task}.json"
    jsons = ["--train-json", data_json, "--valid-json", data_json]
    return [f"enh_{name}", *own, *jsons, *common, *flags]


def make_unpaired(corpus, folder):
    """Speech with no outputs, under other ids; and text and bigrams of each side."""
    utts = toy.read_json(corpus.json)["utts"]
    speech = {f"alone-{key}": entry | {"output": []} for key, entry in utts.items()}
    (folder / "speech.json").write_text(json.dumps({"utts": speech}))
    for index, side in enumerate(["translation", "transcript"]):
        lines = (entry["output"][index]["token"] for entry in utts.values())
        (text := folder / f"{side}.txt").write_text("\n".join(lines))
        succeed("count_ngrams", text, folder / f"{side}.2", "--order", 2)
    return folder


def semi_command(corpus, unpaired, out, method, *flags, task="asr", side="transcript"):
    name, *own = corpus.train_command(out, task=task)
    own += ["--method", method, "--unpaired-json", unpaired / "speech.json"]
    own += ["--unpaired-text", unpaired / f"{side}.txt", "--ngrams", unpaired / f"{side}.2"]
    own += ["--text-side", side, "--unpaired-batch-size", 7, "--text-batch-size", 9]
    return [f"semi_{name}", *own, "--gan-units", 8, *flags]
