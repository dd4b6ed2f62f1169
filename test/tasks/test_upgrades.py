"""Stored runs and models, in a later release that has other options or defaults."""

import dataclasses
import json
import shutil

import pytest
import torch

import stored
import toy
from espst.models.loading import load_model
from espst.models.network_options import NetworkOptions
from espst.training.options import UpdateOptions


@pytest.fixture
def change_default(monkeypatch):
    def change(group, name, default):
        field = next(field for field in dataclasses.fields(group) if field.name == name)
        monkeypatch.setattr(field, "default", default)

    return change


def forget(snapshot, name):
    """Make a snapshot look as if it were older than an option."""
    content = torch.load(snapshot, weights_only=True)
    del content["metadata"]["options"][name]
    torch.save(content, snapshot)


def test_an_option_that_a_snapshot_lacks_is_unchanged_only_at_its_default(train, refused, corpus):
    out = train().folder
    forget(out / "snapshot.ep.2", "src_noise")
    assert "already finished" in train("--resume", "auto").printed
    assert "already finished" in train("--resume", "auto", "--src-noise", 0).printed
    message = refused(*corpus.train_command(out, "--resume", "auto", "--src-noise", 0.1))
    assert "src-noise was not set, now 0.1" in message


def test_format_1_says_what_an_option_that_it_lacks_was(refused, tmp_path, monkeypatch):
    command = stored.resume_command("format1/st", tmp_path / "out", monkeypatch)
    forget(snapshot := shutil.copy("format1/st/snapshot.iter.3", tmp_path), "src_noise")
    assert "src-noise was 0.0, now 0.1" in refused(
        *command, "--resume", snapshot, "--src-noise", 0.1
    )


@pytest.mark.parametrize("folder", stored.snapshots_of("st"))
def test_a_stored_run_keeps_the_defaults_that_it_started_with(
    change_default, folder, tmp_path, monkeypatch, capsys
):
    change_default(NetworkOptions, "lsm_weight", 0.3)
    change_default(UpdateOptions, "accum_grad", 2)
    stored.assert_resumes_whole(folder, tmp_path, monkeypatch, capsys)


def test_a_new_default_is_for_new_runs_and_for_those_that_ask(
    train, refused, corpus, change_default
):
    out = train().folder
    change_default(UpdateOptions, "accum_grad", 5)
    recipe = ["--resume", "auto", "--on-change", "restart"]
    assert "already finished" in train(*recipe).printed
    for epochs in (3, 4):
        assert train(*recipe, "--epochs", epochs).column("iteration")[-1] == 5 * epochs
    asked = corpus.train_command(out, "--resume", "auto", "--accum-grad", 5)
    assert "accum-grad was 1, now 5" in refused(*asked)
    assert train(*recipe, "--adim", 16).column("iteration") == [1, 2]


def test_an_option_that_is_no_longer_given_has_changed(train, refused, corpus):
    out = train("--accum-grad", 2).folder
    assert "accum-grad was 2, now 1" in refused(*corpus.train_command(out, "--resume", "auto"))


def test_a_key_that_model_json_lacks_has_the_default_of_its_time(change_default, tmp_path):
    folder = shutil.copytree(toy.STORED / "run", tmp_path / "run")
    config = toy.read_json(folder / "model.json")
    assert config[2].pop("dlayers") == 1
    (folder / "model.json").write_text(json.dumps(config))
    change_default(NetworkOptions, "dlayers", 6)
    assert len(load_model(folder / "model.acc.best", "st").model.decoder.decoders) == 1


def test_files_of_a_later_release_are_refused(refused, corpus, tmp_path):
    folder = shutil.copytree(toy.STORED, tmp_path / "later")
    torch.save({"format": 99, "trainer": {}, "metadata": {}}, folder / "snapshot")
    assert "upgrade espst" in refused(
        *corpus.train_command(tmp_path, "--resume", folder / "snapshot")
    )
    for name, key in (("run/model.json", "espst_format"), ("decoded/data.1.json", "format")):
        (folder / name).write_text(
            (folder / name).read_text().replace(f'"{key}": 1', f'"{key}": 99')
        )
    assert "upgrade espst" in refused(
        "pack", folder / "run/model.acc.best", "-o", tmp_path / "pack"
    )
    assert "upgrade espst" in refused("score_bleu.sh", folder / "decoded", "en")


def test_the_pretrained_settings_are_no_option(refused, corpus, tmp_path):
    assert "unknown option" in refused(
        *corpus.train_command(tmp_path, "--pretrained-settings", "{}")
    )
