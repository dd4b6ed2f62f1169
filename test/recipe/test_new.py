"""`espst new`, and the recipes that it writes."""

import re
import subprocess

import pytest
import yaml

import tiny_models
import tones
from espst.corpus.entries import Entry
from espst.corpus.measuring import MeasuredEntry
from espst.recipe.sizing import plan_recipe
from running import run, scored, shortened
from toy import CHECKOUT


def speech(hours, transcript="na ku ba lo", seconds=3.2, rate=16_000):
    def entry(n):
        translation = f"Voici la phrase numéro {n * 7919 % 10007}, et rien de plus."
        return Entry(where="", audio="", translation=translation, transcript=transcript)

    return [MeasuredEntry(entry(n), seconds, rate) for n in range(round(hours * 3600 / seconds))]


def test_four_hours_get_the_tuned_recipe():
    plan = plan_recipe(speech(4, "na ku ba lo mi sa te ngo"))
    configs = CHECKOUT / "egs/mboshi_french/st1/conf"
    asr, mt, st = (
        yaml.safe_load((configs / f"{n}.yaml").read_text()) for n in ("asr", "mt", "train")
    )
    assert plan.asr == (asr["epochs"], asr["batch-frames-in"])
    assert plan.mt == (mt["epochs"], mt["batch-size"])
    assert plan.st == (st["epochs"], st["batch-frames-in"])
    assert plan.shape == tuple(
        st[k] for k in ("adim", "eunits", "elayers", "upper-layers", "dlayers")
    )
    assert (plan.target_ctc, plan.source_pieces, plan.models) == (True, 0, 3)
    assert plan.ngram_buckets == mt["src-ngram-buckets"] == st["src-ngram-buckets"]
    assert plan.is_spliced


def test_the_plan_follows_the_corpus():
    small, large = plan_recipe(speech(0.5)), plan_recipe(speech(20, seconds=10))
    assert small.pieces < large.pieces
    assert small.has_few_pairs
    assert small.ngram_buckets
    assert not small.is_spliced
    assert small.shape < large.shape
    assert small.asr.epochs > large.asr.epochs
    assert plan_recipe(speech(0.1, rate=8000)).rate == 8000
    assert not plan_recipe(speech(0.1, "") * 4 + speech(0.1)).transcribed


def test_ctc_is_used_only_where_it_fits():
    assert plan_recipe(speech(0.1, "na ku ba lo " * 8)).source_pieces > 0
    terse = plan_recipe(speech(0.1, "na"))
    assert not terse.target_ctc
    assert terse.length_ratio > 3


@pytest.fixture
def spoken(tmp_path):
    """A table of real speech, as the language of tones gains nothing from a pretrained encoder."""
    sound = CHECKOUT / "egs/demo/st1/corpus/test_voice1.opus"
    rows = (f"{sound},{3 * n},{3 * n + 3},na ku {n},phrase {n}\n" for n in range(8))
    (table := tmp_path / "t.csv").write_text(
        "audio,start,end,transcript,translation\n" + "".join(rows)
    )
    return table


def test_a_pretrained_translator_gets_no_bonus_for_length(espst, spoken, tmp_path):
    translator, recipe = tmp_path / "t5", tmp_path / "recipe"
    tiny_models.translator("t5", translator)
    espst("new", recipe, "--corpus", spoken, "--pretrained", "none", "--translator", translator)
    assert yaml.safe_load((recipe / "conf/decode.yaml").read_text())["penalty"] == 0


@pytest.mark.parametrize("is_installed", [True, False])
def test_little_speech_gets_a_pretrained_encoder_or_advice(
    espst, spoken, monkeypatch, is_installed
):
    monkeypatch.setattr("espst.recipe.pretrained_start.find_spec", lambda _: is_installed or None)
    monkeypatch.setattr("espst.recipe.pretrained_start._LEAST_MEMORY", 0)
    printed = espst("new", recipe := spoken.with_name("recipe"), "--corpus", spoken)
    assert ("downloads its 2.3 GB" if is_installed else 'pip install ".[hf]"') in printed
    assert ("pretrained=facebook/w2v-bert-2.0" in (recipe / "run.sh").read_text()) == is_installed
    assert "pretrained" not in espst(
        "new", spoken.with_name("plain"), "--corpus", spoken, "--pretrained", "none"
    ).replace(str(spoken.parent), "")


def test_nothing_is_written_or_overwritten_on_a_fault(refused, tmp_path):
    table = tones.write_table(tmp_path / "t.csv", 6)
    assert "would be overwritten" in refused("new", tmp_path, "--corpus", table)
    new = ["new", tmp_path / "recipe", "--corpus", table]
    assert "no language code" in refused(*new, "--tgt-lang", "$(fr)")
    (tmp_path / f"sounds/{tones.sentences(2)[1]}.wav").write_text("no sound")
    assert re.search(r"t\.csv:3: .* is damaged", refused(*new))
    assert not (tmp_path / "recipe").exists()


def test_long_recordings_need_times(refused, tmp_path):
    for name in "abc":
        tones.write(tmp_path / f"{name}.wav", tones.hiss(61))
    new = ["new", tmp_path / "recipe", "--corpus", table := tmp_path / "t.csv"]
    table.write_text("audio,translation\na.wav,un\nb.wav,deux\nc.wav,trois\n")
    assert "with its start and end" in refused(*new)
    table.write_text("audio,translation,end,start\na.wav,un,5\nb.wav,deux,70\nc.wav,trois,5\n")
    assert "t.csv:3: it ends at 70.0 s" in refused(*new)
    table.write_text(
        "audio,translation,split,end,start\na.wav,un,,5\nb.wav,deux,dev\nc.wav,trois,test"
    )
    assert "no utterance of the set valid is within 60 s" in refused(*new)


@pytest.mark.full
def test_a_recipe_without_transcripts_runs_from_any_path(espst, tmp_path):
    table = tones.write_table(tmp_path / "it's $(touch x) é/t.csv", 8, transcripts=False)
    recipe = table.with_name("my `recipe`")
    assert "too few transcripts" in espst("new", recipe, "--corpus", table)
    run(shortened(recipe), "--nj", 1, environment={"PATH": "/usr/bin:/bin", "OMP_NUM_THREADS": "1"})
    assert len(scored(recipe, "test")[1]) == 1
    assert "detokenize: False" in espst("pack", *recipe.glob("exp/train*"), "-o", tmp_path / "pack")
    assert (recipe / "exp/model.espst").read_bytes() == (tmp_path / "pack").read_bytes()
    assert not list(tmp_path.rglob("x"))


@pytest.mark.full
def test_the_scripts_that_it_writes_are_clean(espst, tmp_path):
    espst("new", tmp_path / "new", "--corpus", tones.write_table(tmp_path / "t.csv", 6))
    scripts = sorted(tmp_path.glob("new/*.sh"))
    check = subprocess.run(["shellcheck", "-e", "SC1091", *scripts], capture_output=True, text=True)
    assert (len(scripts), check.stdout) == (3, "")
