"""Drive a project through random edits, stage ranges, seeds, kills, copies and moves.

After each step, every score and pack on show must be what a fresh run of its recorded inputs gives,
and none that was there before may have gone. ESPST_TEST_SEQUENCES=200 runs that many sequences.
"""

import functools
import hashlib
import io
import os
import random
import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import pytest
import torch

from espst.base.origin import Origin
from espst.models.run_inputs import RunInputs
from projects import Project, packed
from toy import SEED, read_json

SEQUENCES = int(os.environ.get("ESPST_TEST_SEQUENCES", 2))
STEPS = 12
# Each thing that can be edited has two versions.
VERSIONS = {
    "row": ("table.csv", ",Zut", ",Flûte"),
    "fbank": ("recipe/conf/fbank.conf", "bins=8", "bins=9"),
    "rate": ("recipe/conf/train.yaml", "lr: 0.01", "lr: 0.02"),
    "code": ("recipe/own.py", "PENALTY = 0.1", "PENALTY = 0.3"),
    "reference": ("table.csv", ",Ancien", ",Nouveau"),
    "beam": ("recipe/conf/decode.yaml", "beam-size: 1", "beam-size: 2"),
}


class Inputs(NamedTuple):
    """Which version of each, and the seeds. That of pretraining is 0 if there is none."""

    row: int = 0
    fbank: int = 0
    rate: int = 0
    code: int = 0
    reference: int = 0
    beam: int = 0
    seed: int = 1
    pretraining: int = 0


def make_project(folder, environment, inputs):
    project = Project.make(folder, environment)
    project.use_own_model()
    project.reword(6, "Zut")
    project.reword(1, "Ancien")
    if inputs.pretraining:
        project.pretrain()
    for name, (file, *versions) in VERSIONS.items():
        project.edit(file, versions[0], versions[getattr(inputs, name)])
    return project


def content_of(pack):
    """Leave out what tells only where the run lay."""
    files, manifest = packed(pack)
    weights = torch.load(io.BytesIO(files.pop("model")))
    digest = hashlib.sha256(b"".join(own.numpy().tobytes() for own in weights.values()))
    return digest.hexdigest(), files, manifest["typical_seconds"], manifest["origin"]["data"]


class Truth(NamedTuple):
    utts: dict
    scores: str
    figures: dict
    pack: tuple


@pytest.fixture(scope="module")
def fresh_run(served, tmp_path_factory):
    @functools.cache
    def run(inputs):
        project = make_project(tmp_path_factory.mktemp("fresh"), served, inputs)
        if inputs.pretraining:
            project.run("--stop-stage", 3, "--seed", inputs.pretraining)
        project.run("--stage", 4 if inputs.pretraining else 0, "--seed", inputs.seed)
        figures = read_json(project.recipe / "exp/summary.json")["test"]
        scores = (project.recipe / figures.pop("result")).with_name("result.tc.txt").read_text()
        return Truth(
            project.result(), scores, figures, content_of(project.recipe / "exp/model.espst")
        )

    return run


def trained_on(run, fresh_run):
    """Read a run's inputs from what it has recorded."""
    arguments = read_json(run / "results/model.json")[2]
    held, first = RunInputs.beside(run / "results/model.json"), fresh_run(Inputs()).pack[3]
    has_recogniser = (recogniser := run / "asr/model.json").exists()
    return Inputs(
        row=int("û" in held.file("dict").read_text("utf-8")),
        fbank=int("bins=9" in held.file("fbank_config").read_text()),
        rate=int(arguments["lr"] == 0.02),
        code=int(held.digests["the code of own:Own"] != first["the code of own:Own"]),
        seed=arguments["seed"],
        pretraining=read_json(recogniser)[2]["seed"] if has_recogniser else 0,
    )


def scored_on(folder, fresh_run):
    return trained_on(folder.parent, fresh_run)._replace(
        reference=int("Nouveau" in (folder / "ref.wrd.trn.detok").read_text("utf-8")),
        beam=Origin.read(folder / "decoding").settings["beam_size"] - 1,
    )


def on_show(project, fresh_run):
    """Check each score and pack against a fresh run, and return what tells them apart."""
    found, exp = set(), project.recipe / "exp"
    for scores in exp.glob("[!.]*/decode_*/result.tc.txt"):
        truth = fresh_run(scored_on(scores.parent, fresh_run))
        assert scores.read_text() == truth.scores, scores
        assert read_json(scores.with_name("data.1.json"))["utts"] == truth.utts, scores
        found.add(str(truth[:2]))
    for summary in [*exp.glob("summary.json"), *exp.glob("[!.]*/summary.json")]:
        for figures in read_json(summary).values():
            result = (project.recipe if summary.parent == exp else summary.parent) / figures.pop(
                "result"
            )
            truth = fresh_run(scored_on(result.parent, fresh_run))
            assert (figures, read_json(result)["utts"]) == (truth.figures, truth.utts), summary
    for pack in exp.glob("[!.]*/*.espst"):
        content = content_of(pack)
        beam = int(b"beam-size: 2" in content[1]["decode_config"])
        inputs = trained_on(pack.parent, fresh_run)._replace(beam=beam)
        assert content == fresh_run(inputs).pack, pack
        found.add(inputs)
    return found


@dataclass
class User:
    """Does one random thing at a time, and knows what the files say now."""

    project: Project
    inputs: Inputs
    chance: random.Random
    fresh_run: object
    home: Path
    seen: set = field(default_factory=set)

    def step(self, number):
        actions = {self.edit: 5, self.run: 7, self.kill: 4, self.revisit: 1, self.relocate: 2}
        (action,) = self.chance.choices(list(actions), actions.values())
        print(f"-- step {number}: {action.__name__}")
        action()
        shown = on_show(self.project, self.fresh_run)
        assert self.seen <= shown
        self.seen = shown

    def edit(self):
        file, *versions = VERSIONS[name := self.chance.choice(list(VERSIONS))]
        old = getattr(self.inputs, name)
        print(name)
        self.project.edit(file, versions[old], versions[1 - old])
        self.inputs = self.inputs._replace(**{name: 1 - old})

    def relocate(self):
        folder = self.home / f"place {len(list(self.home.iterdir()))}-{self.chance.random()}"
        self.project = self.chance.choice([self.project.copy, self.project.move])(folder)

    def options(self):
        first = self.chance.choice([0, 0, 0, 1, 2, 3, 4, 4, 5, 5, 6])
        last = max(first, self.chance.choice([1, 2, 4, 4, 5, 6, 6, 6, 6]))
        options = {"stage": first, "stop-stage": last, "tag": self.chance.choice("aaab")}
        return options | self.chance.choice([{}, {}, {"seed": 1}, {"seed": 2}])

    def call(self, options, **variables):
        words = [str(word) for name, value in options.items() for word in (f"--{name}", value)]
        with self.project.start(*words, **variables) as job:
            printed = job.stdout.read()
        print("./run.sh", *words, variables, f"\n{printed}")
        assert "Traceback" not in printed
        return job.returncode, printed

    def run(self, options=None):
        """A refusal must name a command, and following such advice must lead somewhere."""
        options = options or self.options()
        status, printed = self.call(options)
        if status:
            (advice, *_) = re.findall(r"run `\./run\.sh (.*?)`", printed)
            flags = (word.removeprefix("--") for word in shlex.split(advice))
            advised = dict(zip(flags, flags, strict=True))
            assert int(advised["stage"]) < int(options["stage"])
            if self.chance.random() < 0.7:
                self.run(advised)
        elif int(options["stage"]) <= 5 <= int(options.get("stop-stage", 6)):
            self.check_latest(options)

    def check_latest(self, options):
        """What has just been scored is of the files as they are now."""
        run = self.project.experiment(options["tag"])
        recorded = trained_on(run, self.fresh_run)
        seed = int(options.get("seed", 1 if int(options["stage"]) <= 4 else recorded.seed))
        pretraining = recorded.pretraining and (
            seed if int(options["stage"]) <= 3 else recorded.pretraining
        )
        truth = self.fresh_run(self.inputs._replace(seed=seed, pretraining=pretraining))
        assert self.project.result() == truth.utts
        if int(options.get("stop-stage", 6)) >= 6:
            assert content_of(self.project.recipe / "exp/model.espst") == truth.pack
            assert content_of(run / "model.espst") == truth.pack

    def kill(self):
        (tally := self.home / "tally").write_text("")
        count = self.chance.randint(1, self.chance.choice([15, 50, 150]))
        self.call(self.options() | {"stage": 0}, KILL_AT=str(count), TALLY=str(tally))

    def revisit(self):
        """An earlier run is decoded with its own inputs, on today's test set."""
        runs = sorted(own.parent for own in self.project.recipe.glob("exp/[!.]*/summary.json"))
        if runs:
            inputs = trained_on(run := self.chance.choice(runs), self.fresh_run)
            status, printed = self.call({"experiment": f"exp/{run.name}"})
            if status:
                assert "stage 0 is out of date" in printed or inputs.code != self.inputs.code
            else:
                now = inputs._replace(reference=self.inputs.reference, beam=self.inputs.beam)
                assert self.project.result() == self.fresh_run(now).utts


@pytest.mark.parametrize("number", range(SEQUENCES))
def test_results_are_those_of_their_inputs_and_none_is_lost(number, served, fresh_run, tmp_path):
    inputs = Inputs(pretraining=int(number % 4 == 2))
    project = make_project(tmp_path / "project", served, inputs)
    user = User(project, inputs, random.Random(f"{SEED} {number}"), fresh_run, tmp_path)
    if number % 5:
        user.run({"stage": 0, "tag": "a"})
    for step in range(STEPS):
        user.step(step)
    user.run({"stage": 0, "tag": "a"})
    assert user.seen <= on_show(user.project, fresh_run)
