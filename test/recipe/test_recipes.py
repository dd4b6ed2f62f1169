"""Whole recipes, run from copies outside the checkout."""

import subprocess

import pytest

import tones
from running import copy_recipe, examples, run, scored, shell, shrink_demo, versions
from toy import CHECKOUT


@pytest.mark.usefixtures("forked")
def test_a_small_demo_without_transcripts_runs_and_reruns(tmp_path):
    recipe = copy_recipe("demo/st1", tmp_path)
    shrink_demo(recipe)
    options = ["--src-lang", "", "--bpemode", "char", "--filetype", "hdf5", "--nj", 1]
    options += ["--ngpu", 0, "--dec-ngpu", 0]
    first = run(recipe, *options, "--dec-nj", 2)
    assert "translated:" in first
    entry, utts = scored(recipe, "test")
    assert (entry.keys() >= {"bleu", "chrf", "result", "ter"}, len(utts)) == (True, 100)
    assert "already finished" in run(recipe, *options, "--stage", 4)
    assert scored(recipe, "test")[0] == entry


@pytest.mark.parametrize(
    ("name", "words", "expected"),
    [
        ("demo/st1", ["--stag", 1], "unknown option --stag"),
        ("demo/st1", ["--stage", "four"], "--stage takes a whole number"),
        ("demo/st1", ["--stage", 4], "stage 0 (data) has not run; run `./run.sh --stage 0`"),
        ("demo/st1", ["--experiment", "conf"], "conf is no run of this recipe"),
        ("demo/st1", ["--corpus", "gone"], "no such file or folder: gone"),
        ("mboshi_french/st1", ["--corpus", "conf"], "give the corpus's top folder"),
    ],
)
@pytest.mark.usefixtures("forked")
def test_refusals(tmp_path, name, words, expected):
    assert expected in run(copy_recipe(name, tmp_path), *words, succeeds=False).splitlines()[-1]


def test_help_shows_the_recipe_s_own_defaults(tmp_path):
    assert "--test-sets 'dev'" in run(copy_recipe("mboshi_french/st1", tmp_path), "--help")


def test_the_demo_corpus_is_small_and_its_test_sentences_are_unseen():
    corpus = CHECKOUT / "egs/demo/st1/corpus"
    assert sum(path.stat().st_size for path in corpus.iterdir()) < 5_000_000
    sentences = [
        line.split("\t")[6]
        for table in corpus.glob("*.tsv")
        for line in table.read_text(encoding="utf-8").splitlines()[1:]
    ]
    assert len(set(sentences)) == len(sentences) == 1960


@pytest.mark.full
def test_the_demo_reaches_its_score(tmp_path):
    recipe = copy_recipe("demo/st1", tmp_path)
    run(recipe)
    assert scored(recipe, "test")[0]["bleu"] >= 80


@pytest.fixture(scope="module")
def clean_venv(tmp_path_factory):
    venv = tmp_path_factory.mktemp("installed") / "venv"
    subprocess.run(["python", "-m", "venv", venv], check=True)
    return venv


@pytest.mark.full
@pytest.mark.xdist_group("installed")
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_package_runs_a_recipe_anywhere(tmp_path, clean_venv, source):
    if not (CHECKOUT / ".git").exists():
        pytest.skip("installs the last commit, so it needs a git checkout")
    package = f"git+{CHECKOUT.as_uri()}"
    if source == "wheel":  # by way of the source distribution, as a release is made
        subprocess.run(["git", "clone", "-q", CHECKOUT, tmp_path / "clone"], check=True)
        subprocess.run(["python", "-m", "build", tmp_path / "clone"], check=True)
        (package,) = (tmp_path / "clone/dist").glob("*.whl")
    pip = [clean_venv / "bin/pip", "--quiet"]
    subprocess.run([*pip, "uninstall", "--yes", "espst"], check=True)
    subprocess.run([*pip, "install", "-c", CHECKOUT / "constraints.txt", package], check=True)

    environment = {"PATH": f"{clean_venv}/bin:/usr/bin:/bin", "OMP_NUM_THREADS": "1"}
    environment["HOME"] = str(tmp_path)
    utils = subprocess.check_output(["espst", "utils_dir"], env=environment, text=True)
    assert utils.startswith(str(clean_venv))
    if source == "git":
        shrink_demo(recipe := copy_recipe("demo/st1", tmp_path))
        run(recipe, environment=environment)
        assert len(scored(recipe, "test")[1]) == 100
    else:
        for number, page in enumerate(versions("corpus.md")):
            follow_the_page_on_your_own_corpus(page, tmp_path / f"user{number}", environment)


def follow_the_page_on_your_own_corpus(page, folder, environment):
    folder.mkdir()
    (folder / "recordings.csv").write_text(*examples(page, "csv"), encoding="utf-8")
    tones.write(folder / "story1.wav", tones.talk(["abcdabcdabc", "dcbadcbadc"], pause=0.5)[0])
    tones.write(folder / "words/12.flac", tones.say("bad"))
    commands = examples(page)[0]
    assert "see the run" in shell(f"{commands}espst report .", folder, environment)
    assert "<audio" in (folder / "my-model/report.corpus-examples.html").read_text(encoding="utf-8")
