"""Recipes on corpora with gaps, overlaps, long clips and other scripts."""

import re

import pytest

import tones
from espst.corpus.entries import Entry
from espst.corpus.measuring import MeasuredEntry
from espst.kaldi.tables import read_table
from espst.recipe.sizing import plan_recipe
from projects import Project
from toy import read_json


def summary(project):
    return read_json(project.recipe / "exp/summary.json")["test"]


def rewrite(project, change):
    lines = (table := project.folder / "table.csv").read_text("utf-8").splitlines()
    table.write_text("\n".join(change(lines)), "utf-8")


def test_a_test_row_past_its_audio_counts_as_empty(project):
    rewrite(project, lambda rows: [f"{rows[0]},start,end", f"{rows[1]},50,51", *rows[2:]])
    assert "scored on 2 of 2 utterances" in (printed := project.run())
    assert "got no text from the model" in printed
    assert len(project.result()) == 2


def test_a_test_set_with_no_translations_is_decoded_and_not_scored(project):
    rewrite(project, lambda rows: [re.sub(r",.*,test", ",,,test", row) for row in rows])
    assert "none has a reference" in project.run()
    assert (len(project.result()), "bleu" in summary(project)) == (2, False)
    project.shell("./run.sh >log; espst report .")
    assert "Loss" in (project.recipe / "report.html").read_text("utf-8")


def test_the_overlap_in_the_user_s_own_split_is_counted(served, tmp_path):
    project = Project.make(tmp_path, served)
    (project.recipe / "data.splits.json").unlink()
    rewrite(
        project,
        lambda rows: [*rows, re.sub(r"^[^,]*", rows[5].split(",")[0], rows[1])[:-4] + "train"],
    )
    assert "1 have a reference that is also in the training set" in project.run()
    assert summary(project)["seen_in_training"] == 1


def test_a_model_that_writes_nothing_is_not_recommended(project):
    project.edit("recipe/conf/decode.yaml", "beam-size: 1", "beam-size: 30\npenalty: -100")
    assert "use the model" not in (printed := project.run())
    assert "the model gave no text" in printed


def test_a_pack_starts_another_recipe_and_a_missing_one_stops_it_at_once(finished):
    assert "from exp/model.espst" in finished.run("--asr-model", "exp/model.espst", "--tag", "b")
    assert "no such file" in finished.run("--asr-model", "gone", "--tag", "c", succeeds=False)
    assert "--train-config2" in finished.run("--help")


def test_a_recogniser_that_keeps_case_is_scored_with_it(project):
    project.edit("recipe/conf/decode.yaml", "beam-size: 1", "ctc-weight: 1")
    project.run("--task", "asr", "--train-config", "conf/asr.yaml", "--src-case", "tc")
    (scores,) = project.experiment().glob("decode_*/.scores.origin")
    assert read_json(scores)["settings"] == {"cased": True}


def test_clips_of_thirty_seconds_are_kept_and_longer_ones_counted(espst, served, tmp_path):
    seconds = {"a": 30, "b": 30, "c": 30, "d": 30, "e": 72}
    splits = ["train", "train", "valid", "test", "train"]
    rows = ["audio,translation,split"]
    for (name, length), split in zip(seconds.items(), splits, strict=True):
        tones.write(tmp_path / f"{name}.wav", tones.hiss(length, rate=8000), 8000)
        rows.append(f"{name}.wav,la phrase {name},{split}")
    (tmp_path / "t.csv").write_text("\n".join(rows))
    assert "1 of them (0.02 hours)" in espst(
        "new", tmp_path / "recipe", "--corpus", tmp_path / "t.csv"
    )
    Project(tmp_path, served).run("--stop-stage", 1, "--nj", 1)
    kept = [read_table(tmp_path / f"recipe/data/{s}.filtered/text") for s in ("train_sp", "valid")]
    assert list(map(len, kept)) == [6, 1]


@pytest.mark.parametrize(
    ("text", "language", "by_character"),
    [
        (
            "Aqagu illoqarfiliarniarpugut pisiniarfimmukarluta",
            "kl",
            False,
        ),
        ("ฉันจะไปตลาดพรุ่งนี้", "th", True),
        ("我们明天去北京", "", True),
        ("我们明天去北京", "zh-CN", False),
    ],
    ids=["Greenlandic", "Thai", "Chinese", "Chinese with its own tokeniser"],
)
def test_character_bleu_is_chosen_by_script(text, language, by_character):
    entries = (Entry(where="", audio="", translation=f"{text} {n}") for n in range(20))
    assert (
        plan_recipe([MeasuredEntry(own, 5, 16_000) for own in entries], language).unspaced
        == by_character
    )
