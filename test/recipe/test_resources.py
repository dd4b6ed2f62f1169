"""A recipe's jobs get the device and the cores that its options ask for."""

import pytest

from espst.devices.options import DeviceOptions
from espst.recipe import launching
from espst.recipe.launching import Launcher


def test_ngpu_0_holds_in_every_stage(project):
    """The GPU here does not exist, so a command that took the default would fail."""
    project.edit("recipe/run.sh", " ngpu=0 dec_ngpu=0", "")
    project.environment = project.environment | {"ESPST_DEVICE": "cuda:9"}
    own = "pack() { espst transcribe --model $expdir ../sounds/ad.wav; }\n"
    project.edit("recipe/run.sh", 'run_stages "', own + 'run_stages "')
    assert "of audio took" in project.run("--ngpu", 0)
    assert "is not one of auto" in project.run("--device", "GPU 1", succeeds=False)


@pytest.mark.parametrize(
    ("command", "options", "resources", "flags"),
    [
        ("slurm.pl", {}, "--gpu 1 --num-threads 5", "--ngpu 1"),
        ("slurm.pl", {"ngpu": 4}, "--gpu 4 --num-threads 20", "--ngpu 4"),
        ("queue.pl --mem 4G", {"ngpu": 0}, "--gpu 0 --num-threads 7", "--ngpu 0"),
        ("slurm.pl --num-threads 9", {"device": "cpu"}, "--gpu 0", "--ngpu 0"),
        ("run.pl", {}, "--gpu 0", "--ngpu 0"),
        ("run.pl", {"device": "mps"}, "--gpu 0", "--ngpu 0 --device mps"),
        ("utils/run.pl", {"device": "cuda:1"}, "--gpu 1", "--ngpu 1 --device cuda:1"),
    ],
)
def test_a_job_s_resources_come_from_the_options(monkeypatch, command, options, resources, flags):
    monkeypatch.setattr(launching, "_usable_gpus", lambda: 0)
    monkeypatch.setattr(launching, "run_command", (words := []).extend)
    (launcher := Launcher(command, DeviceOptions(**options))).launch(["log"], workers=3)
    assert " ".join(words) == f"{command} {resources} log"
    assert " ".join(launcher.device_flags()) == flags
