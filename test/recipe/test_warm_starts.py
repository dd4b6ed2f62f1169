"""Going on from the last model, and starting from a colleague's."""

import shutil

import pytest

import tones
import toy
from espst.kaldi.tables import read_table
from espst.models import trained_rows
from espst.models.trained_rows import RowTexts, TrainedRows
from espst.translate.memory import TranslationMemory
from projects import Project, stages_run
from running import run, shell


@pytest.fixture
def warm(served, tmp_path):
    project = Project.make(tmp_path / "project", served)
    project.edit("recipe/run.sh", " on_change=\n", " on_change=warm\n")
    project.run()
    return project


def trained(project):
    return toy.read_json(project.experiment() / "results/model.json")[2]


def test_a_corrected_row_is_learnt_briefly_from_the_last_model(warm):
    warm.reword(7)
    assert "goes on from its last models" in warm.run()
    assert (trained(warm)["epochs"], trained(warm)["lr"]) == (1, 0.003)
    start = warm.recipe / trained(warm)["init"]
    earlier = warm.experiment("a.previous.1") / "results/model.last2.avg.best"
    assert start.read_bytes() == earlier.read_bytes()
    assert "training is already finished" in warm.run("--stage", 4, "--stop-stage", 4, "--force")
    assert "starts afresh" in warm.run(
        "--stage", 4, "--stop-stage", 4, "--force", "--on-change", "restart"
    )
    assert (trained(warm)["epochs"], trained(warm)["init"]) == (2, None)


@pytest.mark.full
@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("table.csv", ",train\n", ",test\n"),
        ("recipe/conf/train.yaml", "lr: 0.01", "lr: 0.02"),
        ("recipe/conf/fbank.conf", "=8", "=8\n--low-freq=100"),
    ],
)
def test_a_learnt_row_in_the_test_set_or_another_setting_starts_afresh(warm, name, old, new):
    warm.reword(7)
    text = (warm.folder / name).read_text("utf-8")
    (warm.folder / name).write_text(text.replace(old, new, 1), "utf-8")
    assert "starts afresh" in warm.run("--stop-stage", 4)
    assert trained(warm)["init"] is None


def test_a_row_is_known_after_a_correction_but_an_id_alone_is_not():
    rows = TrainedRows.of([RowTexts("sp0.9-1", "wa ámituungá obia", "L&apos; enfant mange .")])
    assert rows.has(RowTexts("other", "Wa ámituungá, obia!", ""))
    assert rows.has(RowTexts("1", "wa ámitungá obiá", ""))
    assert not rows.has(RowTexts("1", "ngá atúe", "Il pleut."))
    assert rows.has_unchanged(RowTexts("1", "wa ámituungá obia", "L'enfant mange."))
    assert not rows.has_unchanged(RowTexts("1", "wa ámituungá obia", "L'enfant ne mange."))


@pytest.mark.full
def test_a_new_recipe_starts_from_a_pack_and_never_tests_on_its_rows(served, tmp_path):
    def make(name, *flags):
        said = shell(f"espst new {name} --corpus table.csv {' '.join(flags)}", tmp_path, served)
        for config in (tmp_path / name / "conf").glob("*.yaml"):
            lines = config.read_text().replace("160", "16").splitlines()
            config.write_text("\n".join("epochs: 1" if "epochs" in own else own for own in lines))
        return said + run(tmp_path / name, "--speeds", "", "--nj", 1, environment=served)

    tones.write_table(tmp_path / "table.csv", 12)
    assert "nearest in the corpus" in make("first")
    learnt = read_table(tmp_path / "first/data/train/text").keys()
    rows = tones.write_table(tmp_path / "table.csv", 16).read_text("utf-8").splitlines()
    corrected = next(n for n, row in enumerate(rows) if row[7:].split(".")[0] in learnt)
    rows[corrected] += " ε"
    marked = [
        f"{rows[0]},split",
        *(row + ",test" * (row[7:].split(".")[0] in learnt) for row in rows[1:]),
    ]
    (tmp_path / "table.csv").write_text("\n".join(marked), "utf-8")
    shutil.copy(tmp_path / "first/exp/model.espst", tmp_path / "sent.espst")
    printed = make("second", "--from sent.espst")
    assert f"was trained on {len(learnt)} of the held-out rows" in printed
    assert stages_run(printed)[-1] == 6
    assert not read_table(tmp_path / "second/data/test/text").keys() & learnt
    old, new = (
        toy.read_json(next(tmp_path.glob(f"{n}/exp/*/asr/model.json")))[2]
        for n in ("first", "second")
    )
    assert new["char_list"][: len(old["char_list"]) - 1] == old["char_list"][:-1]
    assert "ε" in new["char_list"]
    logs = "".join(path.read_text("utf-8") for path in tmp_path.glob("second/exp/*/pretrain*.log"))
    assert "took encoder=encoder_upper from start.espst" in logs
    assert "took ctc=ctc from start.espst" in logs


def test_the_nearest_sentence_goes_by_its_rare_letters():
    memory = TranslationMemory([("wa la mwána", "one"), ("wa la ngóo", "two"), ("wa la", "")])
    assert memory.nearest("Wa la ngo!") == "wa la ngóo = two"
    assert memory.nearest("") is None


def test_rows_that_are_digested_in_parts_give_the_same_file(monkeypatch, tmp_path):
    rows = [RowTexts(f"u{n}", f"mot {n}", f"word {n % 3}") for n in range(7)]
    monkeypatch.setattr(trained_rows, "ROWS_A_PART", 3)
    TrainedRows.of(rows).write(tmp_path / "whole/model")
    TrainedRows.of_parts(rows.__getitem__, len(rows)).write(tmp_path / "parts/model")
    whole, parts = (
        trained_rows.trained_rows_file(tmp_path / n / "model") for n in ("whole", "parts")
    )
    assert parts.read_bytes() == whole.read_bytes() != b""
