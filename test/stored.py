"""Resume the snapshots that earlier releases stored."""

import os
from pathlib import Path

import pytest
import torch

import toy
from espst.bin import main
from espst.training import Trainer

SNAPSHOTS = toy.CHECKOUT / "test/fixtures/snapshots"


def snapshots_of(*tasks):
    """Return the folder of each task's snapshot, in each format that has one."""
    folders = [path for task in tasks for path in sorted(SNAPSHOTS.glob(f"format*/{task}"))]
    assert {folder.name for folder in folders} == set(tasks)
    return [os.path.relpath(folder, SNAPSHOTS) for folder in folders]


def resume_command(folder, out, monkeypatch):
    monkeypatch.chdir(SNAPSHOTS)  # the paths in its files are relative
    monkeypatch.syspath_prepend(SNAPSHOTS)
    monkeypatch.setattr(toy.DRAW, lambda *_: None)
    task = Path(folder).name
    configs = ["--config", "conf/common.yaml", "--config2", f"conf/{task}.yaml"]
    start = ["--resume", f"{folder}/snapshot.iter.3", "--outdir", str(out)]
    return [f"{task}_train.py", *configs, *start]


def assert_holds(state, stored, where="trainer"):
    """All that was stored must be there. Today's state may have more."""
    if isinstance(stored, dict):
        for key in (key for key in stored if stored[key] is not None):
            assert key in state, f"{where}/{key}"
            assert_holds(state[key], stored[key], f"{where}/{key}")
    elif isinstance(stored, list | tuple):
        for index, pair in enumerate(zip(state, stored, strict=True)):
            assert_holds(*pair, f"{where}/{index}")
    else:
        assert torch.equal(state, stored) if torch.is_tensor(stored) else state == stored, where


def assert_resumes_whole(folder, out, monkeypatch, capsys):
    command, load = resume_command(folder, out, monkeypatch), Trainer.load_state_dict
    stored = torch.load(f"{folder}/snapshot.iter.3", weights_only=True)["trainer"]
    loaded = []

    def checked_load(trainer, state):
        load(trainer, state)
        assert_holds(trainer.state_dict(), stored)
        loaded.append(state)

    monkeypatch.setattr(Trainer, "load_state_dict", checked_load)
    status, printed = main.run(command), capsys.readouterr().err
    assert (status, len(loaded)) == (0, 1), printed
    assert "WARNING" not in printed
    if torch.__version__ < "2.11":
        pytest.skip("the state is whole, but the stored log has a later PyTorch's dropout masks")
    expected = toy.read_json(f"{folder}/continued_log.json")
    for record, then in zip(toy.Run(out).log, expected, strict=True):
        del then["elapsed_time"]
        assert {key: record.get(key) for key in then} == pytest.approx(then, rel=1e-4, abs=1e-6)
