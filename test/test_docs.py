"""The docs' examples run, and their links and public names exist."""

import re
import runpy
import shutil
from pathlib import Path

import pytest

import espst
import tones
from espst import training
from espst.bin.commands import COMMANDS
from running import copy_recipe, examples, shell, shrink_demo, versions
from serving import serving
from toy import CHECKOUT, Run, read_json

PAGES = [
    page for name in ("*", "docs/*", "egs/*/*/RESULTS") for page in CHECKOUT.glob(f"{name}.md")
]


def names_in_code_font(*pages):
    """Whole names alone count, since `report` or `load` would be found in any page's prose."""
    text = "".join((CHECKOUT / page).read_text(encoding="utf-8") for page in pages)
    spans = re.findall(r"`([^`\n]+)`", re.sub(r"```.*?```", "", text, flags=re.S))
    return {re.sub(r"^espst[ .]|^training\.|\(.*", "", span) for span in spans}


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def folders(*names):
    return sorted({Path(page).parent for name in names for page in versions(name)})


@pytest.mark.parametrize("page", versions("trainer.md"))
def test_the_trainer_example(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (program,) = examples(page, "python")
    exec(program, {})
    last = read_json("result/log")[-1]
    assert last["validation/main/acc"] > 0.9
    assert last["main/norm"] > 1
    assert (tmp_path / "result/snapshot.ep.5").exists()


@pytest.mark.parametrize("page", versions("extending.md"))
@pytest.mark.usefixtures("forked")
def test_the_examples_of_an_extension_and_a_model(page, corpus, tmp_path):
    (tmp_path / "my_code.py").write_text("".join(examples(page, "python")))
    files = {"train.yaml": "st.yaml", "train.json": "data.json", "valid.json": "data.json"}
    for name, source in (files | {"dict.txt": "dict.txt"}).items():
        shutil.copy(corpus.folder / source, tmp_path / name)
    shell(*examples(page), tmp_path)
    (movement,) = Run(tmp_path / "results").column("movement")
    assert movement > 0
    assert len(read_json(tmp_path / "result.json")["utts"]) == 20


@pytest.fixture
def recordings(tmp_path):
    (tmp_path / "exp").mkdir()
    shutil.copy(tones.PACK, tmp_path / "exp/model.espst")
    tones.write(tmp_path / "talk.wav", tones.say("cadb"))
    tones.write_video(tmp_path / "film.mp4", tones.say("cadb", 48_000), 0)
    return tmp_path


@pytest.mark.parametrize("page", versions("translating.md"))
@pytest.mark.usefixtures("forked")
def test_the_examples_of_translating(page, recordings, monkeypatch, capsys):
    assert tones.translation("cadb") in shell(examples(page)[0], recordings)
    assert "-->" in (recordings / "film.srt").read_text(encoding="utf-8")
    assert read_json(recordings / "results/talk.json")[0]["text"] == "c a d b"
    monkeypatch.chdir(recordings)
    exec(*examples(page, "python"), {})
    assert capsys.readouterr().out.endswith(f"%: {tones.translation('cadb')}\n")


def test_the_examples_of_serving(recordings, monkeypatch, capsys):
    monkeypatch.chdir(recordings)
    with serving(recordings / "kept") as server:
        for program in examples("docs/serving.md", "python"):
            exec(program.replace("8765", str(server.base_url.port)), {})
    assert capsys.readouterr().out.splitlines() == ["c a d b", tones.translation("cadb")]


@pytest.mark.full
def test_the_example_of_simuleval(recordings, reference_program):
    folder = reference_program("simuleval", "simuleval").parents[1]
    (recordings / "recordings.txt").write_text("talk.wav\n" * 2)
    (recordings / "translations.txt").write_text(f"{tones.translation('cadb')}\n" * 2, "utf-8")
    flags = examples("docs/serving.md")[1].partition("\nsimuleval")[2].rstrip()
    flags += " --source-segment-size 200 --step 0.2 --output out"
    shell(f"PYTHONPATH='{folder}' python -m simuleval.cli {flags}", recordings)
    scores = dict(
        zip(*map(str.split, (recordings / "out/scores.tsv").read_text().splitlines()), strict=True)
    )
    assert float(scores["BLEU"]) == 100
    assert 0 < float(scores["LAAL"]) < 1200  # of 1,400 ms


@pytest.mark.full
@pytest.mark.xdist_group("hub")
@pytest.mark.parametrize("page", versions("translating.md"))
def test_the_example_of_whisper(page, recordings):
    command = examples(page)[1].splitlines()[0].replace("whisper-base", "whisper-tiny")
    assert "of audio took" in shell(command, recordings)


@pytest.mark.full
@pytest.mark.parametrize("docs", folders("recipes.md", "translating.md", "report.md"))
@pytest.mark.usefixtures("forked")
def test_the_examples_of_a_recipe_its_pack_and_its_report(docs, tmp_path):
    shrink_demo(recipe := copy_recipe("demo/st1", tmp_path))
    shell(*examples(docs / "recipes.md"), recipe)
    for name in ("NAME", "OTHER"):
        (recipe / "exp" / name).symlink_to("train_tc_pytorch_second")
    shell(examples(docs / "translating.md")[2] + "".join(examples(docs / "report.md")), recipe)
    assert espst.load(recipe / "my.espst").translate(recipe / "corpus/test_voice1.opus").segments
    assert (recipe / "comparison.corpus-examples.html").read_text("utf-8").count("<audio") == 80


@pytest.mark.full
@pytest.mark.usefixtures("forked")
def test_the_tutorial(tmp_path):
    shrink_demo(recipe := copy_recipe("demo/st1", tmp_path))
    shell("".join(examples("docs/tutorial.md")), recipe)
    assert "-->" in (recipe / "test.srt").read_text(encoding="utf-8")
    assert "train_tc_pytorch_short" in (recipe / "comparison.html").read_text(encoding="utf-8")


@pytest.mark.full
@pytest.mark.usefixtures("forked")
def test_the_tutorial_for_researchers(tmp_path):
    shrink_demo(recipe := copy_recipe("demo/st1", tmp_path))
    (code,) = examples("docs/research.md", "python")
    assert len(code.splitlines()) < 40
    (recipe / "gated.py").write_text(code)
    assert "of audio took" in shell("".join(examples("docs/research.md")), recipe)
    rows = re.findall(r"^(0\.\d) +& +2 & .*\$\\pm\$", (recipe / "table.tex").read_text(), re.M)
    assert rows == ["0.2", "0.4"]
    for run in recipe.glob("exp/*gated*"):
        assert Run(run / "results").column("validation/main/roughness")[0] > 0


def test_the_tutorial_for_linguists_has_no_jargon():
    text = re.sub(r"\]\(.*?\)", "", (CHECKOUT / "docs/elan.md").read_text("utf-8"))
    assert not re.findall("kaldi|yaml|dump", text, re.I)


def test_the_readme_starts_with_the_commands_that_the_installed_package_is_tested_by():
    shown, tested = (examples(page)[0] for page in ("README.md", "docs/corpus.md"))
    assert [line.partition("  #")[0].strip() for line in shown.splitlines()[1:3]] == (
        tested.splitlines()[:2]
    )


def test_the_page_of_options_is_current():
    page = runpy.run_path(str(CHECKOUT / "docs/options.py"))["page"]()
    assert page == (CHECKOUT / "docs/options.md").read_text(encoding="utf-8"), "run `make docs`"


@pytest.mark.parametrize("module", [espst, training, training.extensions, training.triggers])
def test_every_public_name_is_documented(module):
    documented = names_in_code_font(
        *(f"docs/{own}.md" for own in ("trainer", "extending", "translating", "serving"))
    )
    assert all(getattr(module, name) for name in module.__all__)
    assert set(module.__all__) - documented == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(CHECKOUT)))
def test_links(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_every_command_is_documented():
    assert COMMANDS.keys() - names_in_code_font("docs/commands.md") == set()
