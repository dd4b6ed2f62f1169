"""Recipes that were written, or run, with the last release keep working."""

import os
import shutil
import subprocess
from unittest.mock import ANY

import pytest

import tones
from espst.kaldi.tables import read_table
from projects import Project, stages_run
from running import run, scored, shell, shortened, shrink_demo
from toy import CHECKOUT, STORED, files_in, read_json

RELEASE = "e56a18e"
RECIPES = CHECKOUT / "test/fixtures/release"
QUICK = ["--nj", 1, "--ngpu", 0, "--dec-ngpu", 0]
ST_STAGES = ["make_data", "make_features", "make_dictionary_and_json", "train_language_model"]
ST_STAGES += ["pretrain", "train_model", "decode_and_score", "pack"]
MT_STAGES = ["make_data", "filter_by_length", "make_dictionary_and_json", "train_model"]
MT_STAGES += ["decode_and_score", "cascade"]


@pytest.fixture
def demo(tmp_path):
    recipe = shutil.copytree(RECIPES / "demo", tmp_path / "demo")
    shutil.copytree(CHECKOUT / "egs/demo/st1/corpus", recipe / "corpus")
    shrink_demo(recipe)
    return recipe


@pytest.fixture
def new(tmp_path):
    tones.write_table(tmp_path / "recordings.csv", 12)
    return shortened(shutil.copytree(RECIPES / "new", tmp_path / "new"))


def override(recipe, functions):
    script = recipe / "run.sh"
    script.write_text(script.read_text().replace("\nrun_stages", f"\n{functions}\nrun_stages"))


@pytest.mark.parametrize(
    ("stages", "options"),
    [
        (ST_STAGES, ["--lm-config", "conf/train.yaml", "--asr-config", "conf/train.yaml"]),
        (MT_STAGES, ["--task", "mt", "--asr-recipe", "../asr1"]),
    ],
)
@pytest.mark.usefixtures("forked")
def test_each_stage_can_be_overridden(demo, stages, options):
    stages = ["download", *stages]
    override(demo, "\n".join(f"{name}() {{ echo own {name}; }}" for name in stages))
    (demo / "local/show_results.sh").write_text("#!/bin/sh\n")
    printed = run(demo, *options).splitlines()
    assert [line.removeprefix("own ") for line in printed if line.startswith("own ")] == stages


@pytest.mark.full
@pytest.mark.usefixtures("forked")
def test_its_demo_runs_with_a_stage_of_the_user_s(demo):
    override(demo, 'pack() { wanted 6 || die no; espst pack "$expdir" --output own.espst; }')
    assert "translated:" in run(demo, *QUICK)
    assert len(scored(demo, "test")[1]) == 100
    assert (demo / "own.espst").is_file()
    assert not (demo / "exp/model.espst").exists()


@pytest.mark.full
@pytest.mark.usefixtures("forked")
def test_a_recipe_from_its_espst_new_runs(new):
    run(new, *QUICK)
    assert (new / "exp/model.espst").is_file()
    assert len(scored(new, "test")[1]) == 1


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """An environment in which the commands are the last release's."""
    folder = tmp_path_factory.mktemp("released")
    archive = ["git", "archive", "-o", folder / "release.tar", RELEASE, "espst", "utils"]
    if subprocess.run(archive, cwd=CHECKOUT, capture_output=True).returncode:
        pytest.skip(f"needs a git checkout whose history reaches {RELEASE}")
    shell("mkdir release && tar -xf release.tar -C release", folder)
    environment = os.environ | {"PYTHONPATH": str(folder / "release")}
    assert shell("espst utils_dir", folder, environment).startswith(str(folder.resolve()))
    return environment


@pytest.fixture(scope="module")
def stored(released, tmp_path_factory):
    """A project that the last release made and ran, with pretraining. Tests must not change it."""
    project = Project.make(tmp_path_factory.mktemp("stored") / "original", released)
    project.pretrain()
    project.run()
    return project


@pytest.fixture
def copy(stored, served, tmp_path):
    return Project(stored.copy(tmp_path / "copy").folder, served)


def snapshots(project):
    return {k: v for k, v in files_in(project.recipe).items() if k.name.startswith("snapshot")}


@pytest.mark.full
@pytest.mark.xdist_group("stored")
def test_a_folder_that_it_ran_goes_on_with_nothing_retrained(stored, copy):
    assert "set corpus=../table.csv" in copy.run(succeeds=False)
    copy.edit("recipe/run.sh", str(stored.folder), "..")
    original = files_in(stored.folder)
    assert "--outdir" not in copy.run()
    assert snapshots(copy) == snapshots(stored)
    assert len(snapshots(copy)) == 6
    scores = [read_json(own.recipe / "exp/summary.json") for own in (copy, stored)]
    assert scores[0]["test"].items() > scores[1]["test"].items()  # and it gains CER and WER
    assert not any(copy.experiment().glob("decode_*.previous.*"))
    assert stages_run(copy.run()) == []
    assert files_in(stored.folder) == original


@pytest.mark.full
@pytest.mark.xdist_group("stored")
def test_its_features_are_found_in_a_folder_that_has_moved(stored, copy):
    assert stages_run(copy.run("--stage", 4, "--seed", 2)) == [4, 5, 6]
    tables = [*copy.recipe.glob("d*/**/*.scp"), *copy.recipe.glob("dump/**/*.json")]
    assert not any(str(stored.folder) in path.read_text("utf-8") for path in tables)
    assert read_json(copy.experiment("a.previous.1") / "summary.json")["test"]["result"]


@pytest.mark.full
@pytest.mark.xdist_group("stored")
def test_its_runs_keep_their_inputs_when_the_recipe_changes(stored, copy):
    copy.edit("recipe/run.sh", str(stored.folder), "..")
    copy.edit("recipe/conf/fbank.conf", "=8", "=8\n--low-freq=300")
    copy.run("--stop-stage", 2)
    assert "other CMVN statistics" in copy.run("--stage", 5, succeeds=False)
    assert copy.result() == stored.result()
    assert (copy.experiment() / "model.espst").is_file()
    copy.run("--experiment", copy.experiment())
    assert copy.result() == {k: v | {"rec_transcript": ANY} for k, v in stored.result().items()}
    assert "starts afresh" in copy.run()
    copy.reword(6)
    assert "table.csv has changed" in copy.run("--stage", 4, succeeds=False)


def test_a_project_with_the_first_records_goes_on(served, tmp_path):
    shutil.unpack_archive(STORED / "project.tar.gz", tmp_path)
    project = Project(tmp_path, served)
    trained, split = snapshots(project), read_table(project.recipe / "data/test/segments")
    project.run("--stage", 5)
    assert "--outdir" not in project.run("--force")
    assert snapshots(project) == trained
    project.reword(1)
    assert "table.csv has changed" in project.run("--stage", 4, succeeds=False)
    shutil.rmtree(project.recipe / "data")
    project.run("--stop-stage", 0)
    assert read_table(project.recipe / "data/test/segments") == split
