"""A corpus that a tiny model learns in seconds, and ways to look at a run on it.

Each letter of a transcript is a noisy fixed vector held for some frames. The translation is the
transcript reversed, in capitals.
"""

import json
import os
from dataclasses import dataclass
from pathlib import Path

import kaldiio
import numpy as np
import pytest
import torch
from tensorboardX.proto.event_pb2 import Event

CHECKOUT = Path(__file__).parents[1]
# Training rounds differently on each kind of CPU, much as if its seed had changed. So a test of a
# model that the suite trains must pass with any seed.
SEED = int(os.environ.get("ESPST_TEST_SEED", 1))
STORED = CHECKOUT / "test/fixtures/format1"
DRAW = "espst.training.extensions.figure_report.FigureReport._draw"  # slower than training
LETTERS = "abcd"
TOKENS = ["<blank>", "<unk>", "<space>", *LETTERS.upper(), *LETTERS, "<eos>"]
WIDTH = 12

CONFIG = f"""\
seed: {SEED}
model-module: transformer
adim: 32
aheads: 2
elayers: 1
eunits: 32
dlayers: 1
dunits: 32
subsampling-channels: 8
small-embeddings: true
lsm-weight: 0.1
batch-size: 4
opt: noam
transformer-lr: 0.3
transformer-warmup-steps: 30
epochs: 2
patience: 0
ngpu: 0
"""
CONFIGS = {
    "st": CONFIG + "asr-weight: 0.3\nmtlalpha: 0.5\nmt-weight: 0.2\n",
    "asr": CONFIG,
    "mt": CONFIG,
    "lm": f"seed: {SEED}\nngpu: 0\n"
    "layer: 1\nunit: 32\nopt: adam\nlr: 0.01\nbatchsize: 8\nepoch: 2\n",
}
DECODERS = {
    "st": ["st_trans.py", "--trans-json"],
    "asr": ["asr_recog.py", "--recog-json"],
    "mt": ["mt_trans.py", "--trans-json"],
}


def text_entry(name, words):
    tokens = " <space> ".join(words).split()
    return {
        "name": name,
        "shape": [len(tokens), len(TOKENS)],
        "text": " ".join(words),
        "token": " ".join(tokens),
        "tokenid": " ".join(str(TOKENS.index(token)) for token in tokens),
    }


def read_json(path):
    return json.loads(Path(path).read_text(encoding="utf-8"))


@dataclass
class Corpus:
    folder: Path

    @classmethod
    def make(cls, folder, size=20):
        rng = np.random.default_rng(0)
        sounds = dict(zip(LETTERS, rng.normal(size=(len(LETTERS), WIDTH)), strict=True))
        utts = {}
        for index in range(size):
            key, letters = f"utt{index:02}", list(rng.choice(list(LETTERS), rng.integers(2, 6)))
            frames = np.repeat([sounds[c] for c in letters], rng.integers(12, 17, len(letters)), 0)
            frames = (frames + 0.1 * rng.normal(size=frames.shape)).astype(np.float32)
            kaldiio.save_mat(str(folder / f"{key}.mat"), frames)
            speech = {"feat": str(folder / f"{key}.mat"), "name": "input1", "shape": frames.shape}
            target = text_entry("target1", [letter.upper() for letter in reversed(letters)])
            outputs = [target, text_entry("target2", letters)]
            utts[key] = {"input": [speech], "output": outputs, "utt2spk": "speaker"}
        (folder / "data.json").write_text(json.dumps({"utts": utts}))
        heard = {key: entry | {"output": entry["output"][1:]} for key, entry in utts.items()}
        (folder / "asr.json").write_text(json.dumps({"utts": heard}).replace("target2", "target1"))
        written = {key: entry | {"input": []} for key, entry in utts.items()}
        (folder / "mt.json").write_text(json.dumps({"utts": written}))
        sentences = (output["token"] for entry in utts.values() for output in entry["output"])
        (folder / "text.txt").write_text("".join(f"{sentence}\n" for sentence in sentences))
        lines = (f"{token} {index}\n" for index, token in enumerate(TOKENS[1:-1], 1))
        (folder / "dict.txt").write_text("".join(lines))
        for task, config in CONFIGS.items():
            (folder / f"{task}.yaml").write_text(config)
        return cls(folder)

    @property
    def json(self):
        return self.folder / "data.json"

    def json_for(self, task):
        return self.json if task == "st" else self.folder / f"{task}.json"

    def edited(self, path, edit):
        """Write a copy of data.json after `edit` has changed its utterances in place."""
        utts = read_json(self.json)["utts"]
        edit(utts)
        path.write_text(json.dumps({"utts": utts}))
        return path

    def train_command(self, out, *flags, task="st"):
        """Later flags override earlier ones."""
        files = ["--config", self.folder / f"{task}.yaml", "--dict", self.folder / "dict.txt"]
        kind, path = ("label", self.folder / "text.txt") if task == "lm" else ("json", None)
        path = path or self.json_for(task)
        data = [f"--train-{kind}", path, f"--valid-{kind}", path, "--outdir", out]
        return [str(word) for word in [f"{task}_train.py", *files, *data, *flags]]


def set_features(utterance, path, frames):
    np.save(path, frames)
    utterance["input"] = [{"feat": str(path), "filetype": "npy", "shape": frames.shape}]


@dataclass
class Run:
    folder: Path
    printed: str = ""

    @property
    def log(self):
        """The records, without their times."""
        records = read_json(self.folder / "log")
        return [{k: v for k, v in r.items() if k != "elapsed_time"} for r in records]

    def column(self, key):
        return [record[key] for record in self.log if key in record]

    def weights(self, name):
        content = torch.load(self.folder / name, weights_only=True)
        return content.get("model", content)

    def names(self, pattern="*"):
        return sorted(path.name for path in self.folder.glob(pattern))


def right(outputs):
    return sum(o["rec_token"] == f"{o['token']} <eos>" for o in outputs.values()) / len(outputs)


def same_weights(first, second):
    return first.keys() == second.keys() and all(torch.equal(first[k], second[k]) for k in first)


def distance(first, second):
    return max(float((first[key] - second[key]).abs().max()) for key in first)


def assert_same_result(ours, theirs):
    """Compare with a result of ESPnet1's, which does not flag a hypothesis that was cut."""
    for entry in theirs["utts"].values():
        for output in entry["output"]:
            output["score"] = pytest.approx(output["score"], abs=1e-3)
    for entry in [*ours["utts"].values(), *theirs["utts"].values()]:
        for output in entry["output"]:
            output.pop("truncated", None)
    assert ours == theirs


def read_events(folder):
    """Return TensorBoard's values with their steps. A record has checksums around its event."""
    raw, values = b"".join(path.read_bytes() for path in sorted(folder.glob("events.*"))), []
    while raw:
        length = int.from_bytes(raw[:8], "little")
        event, raw = Event.FromString(raw[12 : 12 + length]), raw[16 + length :]
        values += [(event.step, value) for value in event.summary.value]
    return values


def files_in(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}
