"""The linguist's loop: train on ELAN files, draft, correct, and train again."""

import pytest

import tones
from annotation_files import correct, values, write_story
from projects import CONFIGS, OPTIONS, Project, stages_run
from running import shell


@pytest.mark.parametrize("translated", [False, True])
def test_corrected_drafts_are_trained_on(served, tmp_path, translated):
    *known, new = tones.sentences(13)
    rows = [
        (tones.say(own), "A", f"\u2018{' '.join(own)}:", tones.translation(own)) for own in known
    ]
    write_story(tmp_path / "texts/known.eaf", rows, translated)
    write_story(tmp_path / "texts/new.eaf", [(tones.say(new), "B", "", "")], translated)
    printed = shell("espst new recipe --corpus texts", tmp_path, served)
    assert "\u2018 12" in printed
    assert "minutes on this machine" in printed
    project = Project(tmp_path, served)
    for name, text in (
        CONFIGS | ({} if translated else {"train.yaml": CONFIGS["asr.yaml"]})
    ).items():
        (project.recipe / "conf" / name).write_text(text)
    options = OPTIONS if translated else OPTIONS.replace("bpemode=bpe", "")
    project.edit("recipe/run.sh", "prepare_data()", f"{options}\nprepare_data()")
    if translated:
        project.pretrain()

    printed = project.run()
    carried = project.shell("espst evaluate --model exp/model.espst").splitlines()[0]
    assert (carried.startswith("test: CER"), "BLEU" in carried) == (True, translated)
    assert carried in printed
    assert "said:  \u2018" in printed

    project.shell("espst transcribe --model exp/model.espst ../texts/new.eaf -o ../texts/draft.eaf")
    assert len(values(tmp_path / "texts/draft.eaf")["draft-transcript@B"]) == 1
    assert 4 not in stages_run(project.run())
    correct(tmp_path / "texts/draft.eaf", "draft-transcript@B", 0, "\u014ba -ni")
    assert 4 in stages_run(project.run())
    assert any(
        "\u014ba -ni" in own.read_text("utf-8") for own in project.recipe.glob("data/train/text*")
    )
    assert '"\u014b"' in next(project.recipe.glob("exp/train*_a/results/model.json")).read_text(
        "utf-8"
    )
