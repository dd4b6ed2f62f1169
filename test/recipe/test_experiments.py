"""`--set`, `--sweep` and `--inputs-from`."""

import csv
import io
import os

import pytest

import toy
from projects import stages_run
from toy import read_json

SBATCH = """#!/bin/bash
echo "$*" >> submitted
echo 42
[[ $* =~ --array=1-([0-9]+) ]] || exec bash "${@: -1}"
for n in $(seq "${BASH_REMATCH[1]}"); do
    [ "$n" != "$(cat lost 2>/dev/null)" ] || exit 1
    SLURM_ARRAY_TASK_ID=$n bash "${@: -1}" || exit 1
done
"""


def options(run):
    return read_json(run / "results/model.json")[2]


def test_set_changes_any_option_and_names_the_run(project):
    project.pretrain()
    project.run()
    first = toy.files_in(project.experiment())
    words = ["--set", "seed=1 lr=0.02", "--set", "beam-size=2", "--set=model-args.a=1,2"]
    printed = project.run("--stage", 4, *words)
    (run,) = project.recipe.glob("exp/*_a_lr-0.02_a-1+2_seed-1")
    assert (options(run)["lr"], options(run)["model_args"]) == (0.02, ["a=1,2"])
    assert printed.count("which has the same settings") == 2
    assert (run / "asr/snapshot.ep.2").samefile(project.experiment() / "asr/snapshot.ep.2")
    assert (run / "decode_test_decode_beam-size-2/data.json").is_file()
    assert (run / "decode.yaml").read_text() == 'beam-size: "2"\nmaxlenratio: -6\n'
    assert toy.files_in(project.experiment()) == first
    assert stages_run(project.run(*words)) == []
    board = project.recipe / "tensorboard" / run.name
    assert {"main/loss", "test/test/bleu"} <= {own.tag for _, own in toy.read_events(board)}


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["--set", "dropuot-rate=0.1"], "did you mean dropout-rate"),
        (["--set", "opt=noam lr=0.1"], "opt noam has no lr; set transformer-lr"),
        (["--set", "lr"], "expected NAME=VALUE"),
        (["--set", "outdir=x"], "no setting of a run"),
        (["--sweep", "lr=0.1,fast"], "lr: 'fast' is not a number"),
        (["--sweep", "lr="], "lr has no values"),
    ],
)
def test_a_bad_setting_is_refused_before_anything_runs(project, words, expected):
    assert expected in project.run(*words, succeeds=False)
    assert not (project.recipe / "data").exists()


def test_a_sweep_is_one_array_job_and_goes_on_after_a_stop(project, tmp_path):
    (tmp_path / "sbatch").write_text(SBATCH)
    (tmp_path / "sbatch").chmod(0o755)
    path = f"{tmp_path}{os.pathsep}{project.environment['PATH']}"
    project.environment = project.environment | {"PATH": path, "cmd_backend": "slurm"}
    project.use_own_model()
    (project.recipe / "lost").write_text("4")
    words = ["--sweep", "lr=0.01,0.02 seed=1,2", "--set", "epochs=1"]
    assert stages_run(project.run(*words, succeeds=False)) == [0, 1, 2]
    printed = project.run(*words)
    assert stages_run(printed) == [6] * 4
    assert "--model-module own:Own RECORDING" in printed
    first, second = (project.recipe / "submitted").read_text().splitlines()
    assert "--cpus-per-task=4" in first
    assert "--array=1-4" in first
    assert "--array=1-1" in second
    runs = sorted(project.recipe.glob("exp/train_*"))
    grid = [(lr, seed) for lr in (0.01, 0.02) for seed in (1, 2)]
    assert [(options(run)["lr"], options(run)["seed"]) for run in runs] == grid
    assert all((run / "model.espst").is_file() for run in runs)
    rows = csv.reader(io.StringIO(project.shell("espst compare exp/* --format csv")))
    assert [row[:2] for row in rows] == [["lr", "seeds"], ["0.01", "2"], ["0.02", "2"]]


def test_a_recipe_reuses_a_model_s_inputs(finished, tmp_path):
    other = finished.copy(tmp_path / "other")
    for row in range(5, 11):
        other.reword(row, "Xyz")
    other.edit("table.csv", other.folder.joinpath("table.csv").read_text().splitlines()[-1], "")
    other.run("--inputs-from", finished.experiment(), "--stop-stage", 4, "--set", "epochs=1")
    held = finished.experiment() / "results/model.inputs"
    reused = other.experiment("a_epochs-1") / "results/model.inputs"
    assert (reused / "dict.txt").read_bytes() == (held / "dict.txt").read_bytes() + b"Xyz 12\n"
    for name in ("src_dict.txt", "tokeniser.model", "cmvn.ark"):
        assert (reused / name).read_bytes() == (held / name).read_bytes()
    pack = ["--inputs-from", finished.recipe / "exp/model.espst", "--stop-stage", 2]
    assert "give --bpemode bpe" in other.run(*pack, "--bpemode", "char", succeeds=False)
    other.edit("recipe/conf/fbank.conf", "=8", "=9")
    assert "write --num-mel-bins=8 into" in other.run(*pack, succeeds=False)


def test_a_decoding_has_plain_files_in_the_corpus_s_order(project):
    header, *rows = (table := project.folder / "table.csv").read_text("utf-8").splitlines()
    rows[:2] = sorted(rows[:2], reverse=True)
    table.write_text("\n".join([header, *rows]), "utf-8")
    project.run("--stop-stage", 5)
    folder = project.experiment() / "decode_test_decode"
    source, reference, ids, hypothesis = (
        (folder / f"{name}.txt").read_text("utf-8").splitlines()
        for name in ("source", "reference", "id", "hypothesis")
    )
    assert [*zip(reference, source, strict=True)] == [(*row.split(",")[1:3],) for row in rows[:2]]
    assert ids == sorted(ids, reverse=True)
    scored = (folder / "hyp.wrd.trn.detok").read_text("utf-8").splitlines()
    assert hypothesis == scored[::-1]
