"""`espst evaluate`: a model on any corpus."""

import json

import pytest

import tones
from annotation_files import write_story
from espst.bin import main
from tones import PACK, say, translation

SPOKEN = ["abcd", "dbadc", "cadbc", "bdab"]


@pytest.fixture
def story(tmp_path):
    """The last row has a slip, and the one before it has the text of other speech."""
    written = [*SPOKEN[:2], "bbbbb", "bdac"]
    texts = map(" ".join, written), map(translation, SPOKEN)
    return write_story(tmp_path / "story.eaf", zip(map(say, SPOKEN), "AABB", *texts, strict=True))


def test_scores_speakers_confusions_and_slips(story, capsys):
    words = ["evaluate", "--model", PACK, "--corpus", story, "--format", "json"]
    assert main.run([*map(str, words)]) == 0
    found = json.loads(capsys.readouterr().out)
    heard, meant = found["transcripts"], found["translations"]
    assert heard["scores"]["WER"]["value"] == pytest.approx(100 * 5 / 18)
    assert heard["scores"]["WER"]["margin"] > 0
    assert {k: own["WER"]["value"] for k, own in heard["speakers"].items()} == pytest.approx(
        {"A": 0, "B": 100 * 5 / 9}
    )
    assert heard["confusions"][0] == {"reference": "b", "hypothesis": "c", "times": 2}
    assert [own["reference"] for own in heard["disagreements"]] == ["b b b b b", "b d a c"]
    assert [meant["scores"][name]["value"] for name in ("BLEU", "chrF")] == pytest.approx(
        [100, 100]
    )


def test_the_text_says_where_a_slip_is(story, espst):
    printed = espst("evaluate", "--model", PACK, "--corpus", story.parent, "--worst", 1)
    assert "story.eaf at 4.0 s, CER" in printed
    assert "written: b b b b b\n    model:   c a d b c" in printed
    assert "b d a c" not in printed


def test_a_test_set_is_scored_by_itself(espst, refused, tmp_path):
    for name in ("abc", "dba"):
        tones.write(tmp_path / f"{name}.wav", say(name))
    (table := tmp_path / "t.csv").write_text("audio,transcript,split\nabc,d,train\ndba,d b a,test")
    words = "evaluate", "--model", PACK, "--corpus", table
    assert "CER   0.0" in espst(*words)
    assert "Transcripts of 2 utterances" in espst(*words, "--split", "all")
    assert "has no set valid" in refused(*words, "--split", "valid")
