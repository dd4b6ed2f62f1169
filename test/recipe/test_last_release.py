"""Recipes that were written, or run, with the last release keep working."""

import os
import shutil
import subprocess

import pytest

import tones
from running import run, scored, shell, shortened, shrink_demo
from toy import CHECKOUT, read_json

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
def test_each_stage_can_be_overridden(demo, stages, options):
    stages = ["download", *stages]
    override(demo, "\n".join(f"{name}() {{ echo own {name}; }}" for name in stages))
    (demo / "local/show_results.sh").write_text("#!/bin/sh\n")
    printed = run(demo, *options).splitlines()
    assert [line.removeprefix("own ") for line in printed if line.startswith("own ")] == stages


@pytest.mark.full
def test_its_demo_runs_with_a_stage_of_the_user_s(demo):
    override(demo, 'pack() { wanted 6 || die no; espst pack "$expdir" --output own.espst; }')
    assert "translated:" in run(demo, *QUICK)
    assert len(scored(demo, "test")[1]) == 100
    assert (demo / "own.espst").is_file()
    assert not (demo / "exp/model.espst").exists()


@pytest.mark.full
def test_a_recipe_from_its_espst_new_runs(new):
    assert "use the model" in run(new, *QUICK)
    assert len(scored(new, "test")[1]) == 1


@pytest.fixture
def released(tmp_path):
    """An environment in which the commands are the last release's."""
    archive = ["git", "archive", "-o", tmp_path / "release.tar", RELEASE, "espst", "utils"]
    if subprocess.run(archive, cwd=CHECKOUT, capture_output=True).returncode:
        pytest.skip(f"needs a git checkout whose history reaches {RELEASE}")
    shell("mkdir release && tar -xf release.tar -C release", tmp_path)
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "release")}
    assert shell("espst utils_dir", tmp_path, environment).startswith(str(tmp_path.resolve()))
    return environment


@pytest.mark.full
def test_a_folder_that_it_ran_goes_on_with_nothing_retrained(new, released):
    def trained():
        return {path: path.read_bytes() for path in new.glob("exp/**/snapshot.*")}

    run(new, *QUICK, environment=released)
    snapshots, scores = trained(), read_json(new / "exp/summary.json")
    assert len(snapshots) == 3
    run(new, *QUICK)
    assert trained() == snapshots
    assert read_json(new / "exp/summary.json") == scores
