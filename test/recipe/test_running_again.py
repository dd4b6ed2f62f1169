"""Change something, run some stages again, and compare: what users do all day."""

import contextlib
import os
import re
import shlex
import shutil
import signal
import time

import psutil
import pytest

import tones
from espst.kaldi.matrices import read_matrix
from espst.kaldi.tables import read_table
from projects import Project, packed, stages_run
from toy import files_in, read_json

EDITS = {
    "table": lambda project: project.reword(6),
    "fbank.conf": lambda project: project.edit(
        "recipe/conf/fbank.conf", "=8", "=8\n--low-freq=300"
    ),
}


def advice(printed):
    return [shlex.split(command)[1:] for command in re.findall(r"`(\./run\.sh.*?)`", printed)]


def states(project, *words):
    return [line[31:] for line in project.run("--status", *words).splitlines()[1:]]


@pytest.mark.parametrize("edit", EDITS)
def test_old_weights_are_never_scored_or_packed_with_new_inputs(finished, edit):
    before, result = files_in(finished.experiment()), finished.result()
    pack, _ = packed(finished.experiment() / "model.espst")
    EDITS[edit](finished)
    finished.run("--stop-stage", 2)
    retrain, as_it_is = advice(finished.run("--stage", 5, succeeds=False))
    assert files_in(finished.experiment()) == before
    if edit == "fbank.conf":  # decoding checks for itself
        assert "other feature settings" in finished.run("--stage", 5, "--force", succeeds=False)
    finished.run(*as_it_is)
    assert finished.result() == result
    assert packed(finished.experiment() / "model.espst")[0] == pack
    assert stages_run(finished.run(*retrain)) == [4, 5, 6]
    assert finished.result() != result


def test_a_retrained_run_shows_none_of_the_earlier_one_s_results(finished):
    finished.run("--stage", 4, "--stop-stage", 4, "--seed", 2)
    run = finished.experiment()
    finished.shell(f"espst report exp/{run.name} --output page.html")
    assert "BLEU" not in (finished.recipe / "page.html").read_text("utf-8")
    assert read_json(finished.recipe / "exp/summary.json") == {}
    assert not (run / "model.espst").exists()
    assert (finished.recipe / "exp/model.espst").resolve().parent.name == f"{run.name}.previous.1"
    finished.run("--stage", 5)
    command = "espst translate ../sounds/*.wav --format json --model exp/{} --output {}/"
    for name, folder in ((run.name, "run"), (f"{run.name}/model.espst", "pack")):
        finished.shell(command.format(name, folder))
    assert files_in(finished.recipe / "run") == files_in(finished.recipe / "pack") != {}


@pytest.mark.parametrize("change", [["--seed", 2], ["--N", 1]])
def test_a_replaced_run_moves_aside_whole_and_still_works(finished, change):
    before, result = files_in(finished.experiment()), finished.result()
    finished.run("--stage", 4, *change)
    earlier = finished.experiment("a.previous.1")
    assert files_in(earlier) == before
    assert finished.result() != result
    for folder in ("data/lang_1spm", "dump", "fbank"):
        shutil.rmtree(finished.recipe / folder)
    finished.edit("recipe/conf/fbank.conf", "=8", "=9")
    finished.shell(f"espst pack exp/{earlier.name} --output again.espst; espst report .")
    assert packed(finished.recipe / "again.espst")[0] == packed(earlier / "model.espst")[0]
    assert (finished.recipe / "report.html").read_text("utf-8").count("<td>test_decode</td>") == 2
    finished.run("--experiment", f"exp/{earlier.name}")
    assert finished.result() == result


def test_an_edited_table_is_not_taken_for_trained(finished):
    finished.reword(6)
    refusal = finished.run("--stage", 3, succeeds=False)
    assert "stage 0 is out of date: ../table.csv has changed" in refusal
    assert stages_run(finished.run(*advice(refusal)[0])) == [0, 1, 2, 4, 5, 6]


def test_a_change_to_your_own_model_retrains_it_but_a_comment_does_not(project):
    project.use_own_model()
    project.run("--stop-stage", 4)
    project.edit("recipe/own.py", "0.1", "0.1  # of the weights")
    assert "already finished" in project.run("--stage", 4, "--stop-stage", 4)
    project.edit("recipe/own.py", "0.1", "0.25")
    assert "the code of own:Own changed" in project.run("--stage", 4)
    assert (project.experiment() / "model.espst").is_file()
    assert "restore it" in project.run(
        "--experiment", project.experiment("a.previous.1"), succeeds=False
    )


def test_a_copy_reads_its_own_table_and_features(finished, tmp_path):
    copy, original = finished.copy(tmp_path / "copy"), files_in(finished.folder)
    copy.reword(1)
    assert stages_run(copy.run()) == [0, 1, 2, 5, 6]  # as the pack carries the scores
    assert "Zut" in str(copy.result())
    assert files_in(finished.folder) == original
    held = [text for name, text in files_in(copy.recipe).items() if name.name != "digests.json"]
    assert not any(b"my project" in text for text in held)


@pytest.mark.parametrize("stage", [-1, 2, 4])
def test_a_moved_project_goes_on(project, tmp_path, stage):
    project.run("--stop-stage", 2)
    moved = project.move(tmp_path / "elsewhere")
    assert stages_run(moved.run("--stage", stage)) == [4, 5, 6]
    moved.shell(
        'cd /; espst check "$OLDPWD"/dump/test/*/data_*.json; espst check "$OLDPWD/data/test"'
    )


def test_a_recipe_that_is_sent_without_its_corpus_trains(project, tmp_path):
    project.run("--stop-stage", 2)
    (tmp_path / "colleague").mkdir()
    project.recipe.rename(tmp_path / "colleague/recipe")
    sent = Project(tmp_path / "colleague", project.environment)
    assert stages_run(sent.run("--stage", 4)) == [4, 5, 6]
    assert "no such file or folder: ../table.csv" in sent.run(succeeds=False)


def test_data_directories_of_one_name_get_their_own_archives(espst, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (config := tmp_path / "fbank.conf").write_text("--num-mel-bins=8\n")
    seen = {}
    for language, letters in (("en", "ab"), ("fr", "cd")):
        sound = tones.write(tmp_path / language / "train/one.wav", tones.say(letters))
        sound.with_name("wav.scp").write_text(f"one {sound}\n")
        sound.with_name("utt2spk").write_text("one ann\n")
        espst("make_fbank.sh", "--fbank-config", config, f"{language}/train", "l", "fb")
        place = read_table(sound.with_name("feats.scp"))["one"]
        seen[place] = read_matrix(place).copy()
    assert [(read_matrix(place) == matrix).all() for place, matrix in seen.items()] == [True, True]
    assert all(place.startswith("/") for place in seen)  # as Kaldi's are


def test_the_test_set_stays_as_rows_are_added_and_edited(served, tmp_path):
    def held_out():
        project.run("--stop-stage", 0)
        return [read_table(project.recipe / f"data/{s}/segments") for s in ("valid", "test")]

    project = Project.make(tmp_path, served, rows=60, splits=False)
    before = held_out()
    tones.write_table(tmp_path / "table.csv", 90)
    for row in range(1, 31):
        project.reword(row, f"Mot{row}")
    assert held_out() == before
    assert len(read_table(project.recipe / "data/train/segments")) == 90 - sum(map(len, before))


def test_a_new_row_that_repeats_a_test_sentence_is_left_out_and_counted(served, tmp_path):
    project = Project.make(tmp_path, served, rows=30, splits=False)
    project.run("--stop-stage", 0)
    trained = read_table(project.recipe / "data/train/text")
    (sentence, *_) = read_table(project.recipe / "data/test/text").values()
    tones.write(tmp_path / "again.wav", tones.say("abab"))
    with (tmp_path / "table.csv").open("a", encoding="utf-8") as table:
        table.write(f"again.wav,{sentence.upper()},d d d d d d d\n")
    assert "1 utterances share their sound or text" in project.run("--stop-stage", 0)
    assert read_table(project.recipe / "data/train/text") == trained


@pytest.fixture
def training(project):
    """A run.sh whose training has begun, and will not end."""
    project.run("--stop-stage", 2)
    shutil.copy(project.recipe / "conf/train.yaml", project.recipe / "conf/short.yaml")
    project.edit("recipe/conf/train.yaml", "epochs: 2", "epochs: 100000\nkeep-snapshots: 1")
    with project.start("--stage", 4) as job:
        assert any("ETA" in line for line in job.stdout)
        started = psutil.Process(job.pid).children(recursive=True)
        yield job, started
        with contextlib.suppress(ProcessLookupError):
            os.killpg(job.pid, signal.SIGKILL)


def test_a_second_run_is_refused_unless_it_has_another_tag(project, training):
    assert "another ./run.sh is running" in project.run(succeeds=False).splitlines()[-1]
    assert re.search(r"running for .* left", states(project)[3])
    assert stages_run(project.run("--tag", "b", "--train-config", "conf/short.yaml")) == [4, 5, 6]
    project.reword(6)
    assert "using the data" in project.run("--tag", "b", succeeds=False)
    assert training[0].poll() is None


def test_sigterm_stops_the_training_after_a_snapshot(project, training):
    job, started = training
    job.terminate()
    deadline = time.monotonic() + 30
    assert any("stopped by SIGTERM" in line or time.monotonic() > deadline for line in job.stdout)
    assert job.wait(10) == -signal.SIGTERM
    assert not psutil.wait_procs(started, 10)[1]
    assert states(project)[3] == "out of date: it did not finish"
    assert "run `./run.sh --stage 4`" in project.run("--stage", 5, succeeds=False)


def test_only_what_a_change_bears_on_runs_again(finished):
    assert stages_run(finished.run()) == []
    assert states(finished) == ["done"] * 6
    finished.edit("recipe/conf/decode.yaml", "beam-size: 1", "beam-size: 2")
    assert states(finished)[3:] == [
        "done",
        "out of date: conf/decode.yaml has changed",
        "out of date: stage 5 comes first",
    ]
    assert stages_run(finished.run()) == [5, 6]
    kept = ["decode_test_decode.previous.1/result.tc.txt", "model.previous.1.espst"]
    assert all((finished.experiment() / name).is_file() for name in kept)
    assert stages_run(finished.run("--character-level")) == [5, 6]
    assert states(finished, "--tag", "b")[3:] == ["not run"] * 3
    tones.write(next(finished.folder.glob("sounds/*")), tones.say("dddd"))
    assert stages_run(finished.run("--stop-stage", 1)) == [0, 1]


def test_going_back_to_a_tag_makes_its_results_the_latest(finished):
    result = finished.result()
    finished.run("--tag", "b", "--seed", 2)
    assert finished.result() != result
    assert stages_run(finished.run()) == []
    assert finished.result() == result
    assert (finished.recipe / "exp/model.espst").resolve().parent == finished.experiment().resolve()


def test_an_option_of_an_earlier_stage_need_not_be_given_again(project):
    shutil.copy(project.folder / "table.csv", project.folder / "other.csv")
    project.run("--stop-stage", 2, "--corpus", "../other.csv", "--maxchars", 300)
    project.run("--stage", 4, "--stop-stage", 4)
    refusal = project.run("--stage", 4, "--maxchars", 200, succeeds=False)
    assert "--maxchars was '300', and is now '200'" in refusal
    assert "--seed was '1', and is now '3'" in project.run(
        "--stage", 5, "--seed", 3, succeeds=False
    )


def test_more_epochs_continue_a_copy_and_fewer_start_afresh(finished):
    before = files_in(finished.experiment())
    finished.edit("recipe/conf/train.yaml", "epochs: 2", "epochs: 3")
    assert "resuming from" in finished.run()
    assert files_in(finished.experiment("a.previous.1")) == before
    finished.edit("recipe/conf/train.yaml", "epochs: 3", "epochs: 1")
    assert "trained for 3 epochs, not 1" in finished.run()


def test_pretraining_serves_another_seed_and_a_larger_ensemble(project):
    project.pretrain()
    project.run()
    recogniser = files_in(project.experiment() / "asr")
    project.run("--stage", 4, "--seed", 2)
    assert files_in(project.experiment("a.previous.1") / "asr") == recogniser
    assert (project.experiment() / "asr/snapshot.ep.2").is_file()
    project.run("--tag", "b")
    printed = project.run("--tag", "b", "--n-models", 2)
    assert re.findall(r"--outdir \S+/(\w+)", printed) == ["mt2", "results2"]
    assert len(packed(project.experiment("b") / "model.espst")[1]["ensemble"]) == 1


def test_the_printed_training_command_can_be_copied(project):
    (command,) = re.findall("^st_train.py .*", printed := project.run("--stop-stage", 4), re.M)
    assert "adim=8" in (project.experiment() / "train.log").read_text()
    assert "adim=8" not in printed
    project.shell(f"{command} --outdir mine")
    assert (
        read_json(project.recipe / "mine/log")[-1]["main/loss"]
        == (read_json(project.experiment() / "results/log")[-1]["main/loss"])
    )


@pytest.mark.parametrize("averaging", [["--use-valbest-average", "true"], ["--n-average", 0]])
def test_ctc_alone_is_averaged_by_what_it_reports(project, averaging):
    project.edit("recipe/conf/decode.yaml", "beam-size: 1", "ctc-weight: 1")
    project.run("--task", "asr", "--train-config", "conf/asr.yaml", *averaging)
    assert "cer" in read_json(project.recipe / "exp/summary.json")["test"]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["--tgt-lang", "ko"], "needs a word segmenter"),
        (["--decode-config", "conf/mt.yaml"], "conf/mt.yaml:2: unknown option"),
        (["--use-valbest-average", "--metric", "wer"], "does not report validation/main/wer"),
    ],
)
def test_what_stage_5_needs_is_checked_before_training(project, words, expected):
    assert expected in project.run(*words, succeeds=False)
    assert not any(project.recipe.glob("exp/**/snapshot.*"))


def test_a_run_stays_in_place_if_its_successor_cannot_start(finished):
    before = files_in(finished.experiment())
    finished.edit("recipe/conf/train.yaml", "aheads: 1", "aheads: 3")
    finished.run(succeeds=False)
    assert files_in(finished.experiment()) == before


def test_trimming_shortens_training_alone_and_makes_a_run_of_its_own(finished):
    def frames(name):
        return sum(map(int, read_table(finished.recipe / f"data/{name}/utt2num_frames").values()))

    before, tested = files_in(finished.experiment()), frames("test")
    finished.run("--trim-silence", "true", "--tag", "b")
    assert frames("train_trim") < frames("train")
    assert frames("test") == tested
    assert [*finished.recipe.glob("exp/train_trim_*_b/model.espst")]
    assert files_in(finished.experiment()) == before
