"""A tiny project as a user has it: a table, its recordings, and the recipe from `espst new`."""

import json
import re
import shutil
import subprocess
import tarfile
from dataclasses import dataclass
from pathlib import Path

import tones
from running import run, shell
from toy import read_json

NETWORK = """\
model-module: transformer
adim: 8
aheads: 1
elayers: 1
eunits: 8
dlayers: 1
dunits: 8
batch-size: 4
opt: adam
lr: 0.01
epochs: 2
patience: 0
criterion: none
"""
SPEECH = NETWORK + "subsampling-channels: 2\nnum-save-attention: 0\nnum-save-ctc: 0\n"
CONFIGS = {
    "train.yaml": SPEECH + "upper-layers: 1\nasr-weight: 0.3\nmtlalpha: 1\nreport-bleu: false\n",
    "asr.yaml": SPEECH + "mtlalpha: 1\n",
    "mt.yaml": NETWORK + "report-bleu: false\n",
    "decode.yaml": "beam-size: 1\nmaxlenratio: -6\n",
    "fbank.conf": "--num-mel-bins=8\n",
}
OPTIONS = """\
nj=1 ngpu=0 dec_ngpu=0 n_models=1 speeds= confidence=false bpemode=bpe nbpe=40 tag=a
asr_config= mt_config= preprocess_config= n_average=2 src_ngram_order= on_change=
export PYTHONPATH=.${PYTHONPATH:+:$PYTHONPATH}
"""
OWN_MODEL = """\
import espst

PENALTY = 0.1


class Own(espst.StModel):
    family = "transformer"

    def forward(self, batch, totals=None):
        size = sum(weights.square().sum() for weights in self.parameters())
        loss, statistics = super().forward(batch, totals)
        return loss + PENALTY * size, statistics
"""
PRETRAINING = "asr_config=conf/asr.yaml mt_config=conf/mt.yaml"


@dataclass
class Project:
    folder: Path
    environment: dict

    @classmethod
    def make(cls, folder, environment, rows=10, splits=True):
        table = tones.write_table(folder / "table.csv", rows)
        if splits:
            names = ["split", "test", "test", "valid", "valid", *["train"] * (rows - 4)]
            lines = zip(table.read_text("utf-8").splitlines(), names, strict=True)
            table.write_text("".join(f"{line},{name}\n" for line, name in lines), "utf-8")
        shell("espst new recipe --corpus table.csv", folder, environment)
        project = cls(folder, environment)
        for name, text in CONFIGS.items():
            (project.recipe / "conf" / name).write_text(text)
        project.edit("recipe/run.sh", "prepare_data()", f"{OPTIONS}\nprepare_data()")
        return project

    @property
    def recipe(self):
        return self.folder / "recipe"

    def experiment(self, name="a"):
        return self.recipe / f"exp/train_tc_pytorch_{name}"

    def edit(self, name, old, new):
        text = (self.folder / name).read_text("utf-8")
        assert old in text
        (self.folder / name).write_text(text.replace(old, new), "utf-8")

    def reword(self, row, word="Zut"):
        """Change the first word of a row's translation. Rows 1 and 2 are the test set's."""
        lines = (table := self.folder / "table.csv").read_text("utf-8").splitlines(keepends=True)
        lines[row] = re.sub(r",\w+", f",{word}", lines[row], count=1)
        table.write_text("".join(lines), "utf-8")

    def use_own_model(self):
        (self.recipe / "own.py").write_text(OWN_MODEL)
        self.edit("recipe/conf/train.yaml", "model-module: transformer", "model-module: own:Own")

    def pretrain(self):
        self.edit("recipe/run.sh", "asr_config= mt_config=", PRETRAINING)

    def copy(self, folder):
        return Project(shutil.copytree(self.folder, folder, symlinks=True), self.environment)

    def move(self, folder):
        return Project(self.folder.rename(folder), self.environment)

    def run(self, *words, succeeds=True):
        return run(self.recipe, *words, succeeds=succeeds, environment=self.environment)

    def start(self, *words, **variables):
        return subprocess.Popen(
            ["./run.sh", *map(str, words)],
            cwd=self.recipe,
            env=self.environment | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            process_group=0,
        )

    def shell(self, commands):
        return shell(f". ./path.sh; {commands}", self.recipe, self.environment)

    def result(self):
        """Return the utterances of the latest scores."""
        entry = read_json(self.recipe / "exp/summary.json")["test"]
        return read_json(self.recipe / entry["result"])["utts"]


def stages_run(printed):
    return [int(number) for number in re.findall(r"^== stage (\d): .*\(\d+:\d+\)", printed, re.M)]


def packed(path):
    """Return a pack's files by the options that name them, and its manifest."""
    with tarfile.open(path) as archive:
        files = {entry.name: archive.extractfile(entry).read() for entry in archive}
    manifest = json.loads(files["pack.json"])
    named = {k: files[v] for k, v in manifest.items() if isinstance(v, str) and v in files}
    return named, manifest
