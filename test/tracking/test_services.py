"""Weights & Biases and MLflow, by their real clients, with no server."""

import json
import struct

import pytest

from espst.recipe.tracked_scores import send_test_scores
from espst.tracking.addresses import reopened
from toy import STORED, read_json

pytestmark = pytest.mark.full


@pytest.fixture
def tracked(train, tmp_path, monkeypatch):
    """Train for an epoch, resume for another, and add test scores as a recipe does."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))

    def run(extension):
        flags = ["--extensions", extension, "--resume", "auto", "--num-save-attention", 1]
        train(*flags, "--epochs", 1, out="exp/a/results")
        finished = train(*flags, "--num-save-ctc", 0, out="exp/a/results", plots=True)
        (tmp_path / "exp/a/summary.json").write_text('{"dev": {"bleu": 12.5, "result": "x"}}')
        send_test_scores(finished.folder.parent.relative_to(tmp_path))
        return finished

    return run


def test_mlflow_gets_one_run(tracked, tmp_path):
    pytest.importorskip("mlflow")
    uri = f"sqlite:///{tmp_path}/mlflow.db"
    run = tracked(f"MLflow(uri={uri}, experiment=paper)")
    from mlflow import MlflowClient

    client = MlflowClient(uri)
    (found,) = client.search_runs([client.get_experiment_by_name("paper").experiment_id])
    assert (found.info.run_name, found.info.status) == ("a", "FINISHED")
    assert (found.data.params["adim"], found.data.tags["now.epochs"]) == ("32", "2")
    assert found.data.metrics["test/dev/bleu"] == 12.5
    history = client.get_metric_history(found.info.run_id, "main/grad_norm")
    assert {own.step: own.value for own in history} == dict(
        zip([5, 10], run.column("main/grad_norm"), strict=True)
    )
    files = {"/".join(path.parts[-2:]) for path in tmp_path.glob("mlruns/**/*.*")}
    assert files >= {"sample/5.txt", "sample/10.txt", "utt00/10.png", "loss/10.png"}


def wandb_records(path):
    """Read the log that `wandb sync` would send: LevelDB's blocks, after a header of 7 bytes."""
    from wandb.proto.wandb_internal_pb2 import Record

    raw, at, pending = path.read_bytes(), 7, b""
    while at + 7 <= len(raw):
        if (room := -at % 32768) in range(1, 7):
            at += room
        length, kind = struct.unpack_from("<4xHB", raw, at)
        pending, at = pending + raw[at + 7 : at + 7 + length], at + 7 + length
        if kind in (1, 4):  # a whole record, or its last piece
            yield Record.FromString(pending)
            pending = b""


@pytest.mark.parametrize("samples", [True, False])
def test_wandb_gets_one_run(tracked, tmp_path, monkeypatch, samples):
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    wandb = pytest.importorskip("wandb")
    run = tracked(f"WandB(mode=offline, project=paper, samples={samples})")
    wandb.teardown()
    logs = sorted(tmp_path.glob("wandb/offline-*/*.wandb"))
    address = read_json(run.folder / "trackers.json")["runs"]["WandbRun"]
    assert {path.name for path in logs} == {f"run-{address['id']}.wandb"}
    records = [record for path in logs for record in wandb_records(path)]

    def values(items):
        return {own.key or own.nested_key[0]: json.loads(own.value_json) for own in items}

    rows = [values(record.history.item) for record in records]
    assert {row["iteration"]: row["main/grad_norm"] for row in rows if "main/loss" in row} == dict(
        zip([5, 10], run.column("main/grad_norm"), strict=True)
    )
    assert [row["test/dev/bleu"] for row in rows if "test/dev/bleu" in row] == [12.5]
    assert any(values(record.config.update).get("adim") == 32 for record in records)
    keys = {key for row in rows for key in row}
    assert "plots/loss" in keys
    assert ("validation/sample" in keys, "plots/att_ws/utt00" in keys) == (samples, samples)


def test_a_stored_address_is_read(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    wandb = pytest.importorskip("wandb")
    (run,) = reopened(STORED)
    run.close()
    wandb.teardown()
    assert run.address == read_json(STORED / "trackers.json")["runs"]["WandbRun"]
