"""`espst report`, as text and in a browser."""

import json
import re
import shutil

import pytest

import tones
import toy
from espst.kaldi.datadir import DataDir
from espst.report.charts import _pool_short_records
from espst.report.examples import differences
from espst.report.runs import find_runs
from espst.report.scored import ScoredDecoding

PAGES = "report.html", "report.corpus-examples.html"
WIDTHS = "[...document.images].map(image => image.naturalWidth)"
MARKUP = "<img/src=x/onerror=document.title='ran'>$(x)"
PAIRS = {
    "u1": ("Le chat dort ici .", "Le chat dort ici ."),
    "u2": ("Il pleut beaucoup ce soir .", "Il neige beaucoup ce soir ."),
    "u3": ("Elle vient demain matin .", "Elle vient matin ."),
    f"../{MARKUP}": ("<script>alert(1)</script>", "</dd> rien"),
}


def write_result(folder):
    def entry(reference, hypothesis):
        tokens = (" ".join(f"▁{word}" for word in text.split()) for text in (reference, hypothesis))
        return {
            "output": [
                {"text": reference, **dict(zip(("token", "rec_token"), tokens, strict=True))}
            ]
        }

    folder.mkdir(parents=True)
    utts = {key: entry(*pair) for key, pair in PAIRS.items()}
    (folder / "data.1.json").write_text(json.dumps({"utts": utts}))
    return folder


@pytest.fixture
def recipe(espst, trained, tmp_path):
    """Two experiments, and the audio of their test set."""
    tones.write(tmp_path / "talk.wav", tones.talk(["abc"] * 4)[0])
    segments = {key: f"talk {2 * n} {2 * n + 1.5}" for n, key in enumerate(PAIRS)}
    tables = {"wav.scp": {"talk": "talk.wav"}, "segments": segments}
    DataDir(tmp_path, tables | {"utt2spk": dict.fromkeys(PAIRS, "s")}).write(tmp_path / "data/test")
    for name in ("plain", MARKUP.replace("/", " ")):
        shutil.copytree(trained, tmp_path / "exp" / name / "results")
        espst("score_bleu.sh", write_result(tmp_path / "exp" / name / "decode_test_beam"), "fr")
    return tmp_path


def report(espst, recipe, *words):
    said = espst("report", *words, "--output", recipe / "report.html")
    return "".join(
        page.read_text("utf-8")
        for page in (recipe / name for name in PAGES if (recipe / name).exists())
    ), said


def test_the_corpus_is_only_on_the_page_that_says_so(espst, recipe):
    report(espst, recipe, recipe / "exp/plain", "--examples", 0)
    assert [page.name for page in recipe.glob("report*")] == ["report.html"]
    both, _ = report(espst, recipe, recipe / "exp/plain")
    page = (recipe / "report.html").read_text("utf-8")
    for content in ("<audio", "image/png", "pleut", "onerror"):
        assert (content in both, content in page) == (True, False), content
    assert 'href="report.corpus-examples.html"' in page


def test_a_log_of_the_user_s_is_no_training(espst, recipe):
    (recipe / "log").write_text("== stage 0: data\n")
    assert "2 experiments" in report(espst, recipe, recipe)[0]


def test_the_scores_are_those_of_the_scoring_commands(espst, tmp_path):
    summary = ["--summary", tmp_path / "summary.json"]
    flags = ["--case", "lc", "--character_level", "true", "--confidence", "true"]
    printed = espst("score_bleu.sh", *summary, *flags, write_result(tmp_path / "st"), "fr")
    espst("score_sclite.sh", *summary, "--wer", "true", write_result(tmp_path / "asr"))
    for name, expected in toy.read_json(tmp_path / "summary.json").items():
        figures = ScoredDecoding.read(tmp_path / name).figures
        del expected["result"]
        assert {
            k.lower().replace("charb", "char_b"): round(figure.value, 2)
            for k, figure in figures.items()
        } == expected
        assert all(figure.margin > 1 for figure in figures.values())
    assert f"± {ScoredDecoding.read(tmp_path / 'st').figures['charBLEU'].margin:.2f}]" in printed


@pytest.mark.parametrize(
    ("reference", "hypothesis", "missed", "wrong"),
    [
        ("Il pleut, ce soir.", "il neige ce soir là.", ["pleut", ","], ["neige", "là"]),
        ("今日は雨", "今日は雪", ["雨"], ["雪"]),
        ("Oui", "", ["Oui"], []),
    ],
)
def test_differences(reference, hypothesis, missed, wrong):
    sides = differences(reference, hypothesis, cased=False)
    assert ["".join(piece.text for piece in side) for side in sides] == [reference, hypothesis]
    assert [[piece.text for piece in side if piece.differs] for side in sides] == [missed, wrong]


def test_a_record_of_a_few_batches_makes_no_spike():
    points = [(1, 14), (1.9, 10), (2, 20), (3, 9)]
    assert _pool_short_records(points) == [(1, 14), (2, pytest.approx(11)), (3, 9)]


def test_runs_of_one_name_are_told_apart(trained, tmp_path):
    folders = [shutil.copytree(trained, tmp_path / name / "results") for name in "ab"]
    assert [run.name for run in find_runs(folders)] == ["a/results", "b/results"]


def test_commands_in_wav_scp_run_only_if_asked(espst, recipe):
    (recipe / "data/test/wav.scp").write_text("talk touch ran && cat talk.wav |\n")
    page, said = report(espst, recipe, recipe / "exp/plain")
    assert "--pipes true" in said
    assert ("<audio" in page, (recipe / "ran").exists()) == (False, False)
    assert report(espst, recipe, recipe / "exp/plain", "--pipes")[0].count("<audio") == 4


def test_an_unfinished_run_shows_what_it_has(espst, recipe):
    (recipe / "exp/plain/decode_test_beam/hyp.wrd.trn.detok").write_text("half\n")
    page, said = report(espst, recipe, recipe / "exp/plain")
    assert "has 1 lines for 4 utterances" in said
    assert all(part in page for part in ("Nothing has been decoded", "Token accuracy"))


def test_refusals(refused, recipe):
    assert "holds no training's log" in refused("report", recipe / "data")
    assert "no such folder" in refused("report", recipe / "gone")
    assert "is no web page" in refused("report", recipe, "--output", recipe / "talk.wav")


def test_users_text_is_escaped(espst, recipe):
    page, _ = report(espst, recipe, recipe)
    assert not re.search("<script|<img.src=x", page)
    assert page.count("<dd") == page.count("</dd>") == 16


@pytest.mark.full
def test_the_page_in_a_browser(espst, recipe, tmp_path_factory, browser):
    report(espst, recipe, recipe)
    folder = tmp_path_factory.mktemp("alone")
    first, second = ((recipe / name).rename(folder / name).as_uri() for name in PAGES)
    with browser() as chromium:
        page, complaints, requests = chromium.new_page(), [], []
        page.on("console", lambda message: complaints.append(message.text))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(first)
        assert page.title() == "2 experiments · espst"
        widths = page.evaluate(WIDTHS)
        page.get_by_text("Examples from the corpus").click()
        page.wait_for_load_state()
        assert page.locator("article .id").nth(2).inner_text() == f"../{MARKUP}"
        assert page.locator("article dd").nth(4).inner_text() == "<script>alert(1)</script>"
        assert "pleut" in page.locator("article del").all_inner_texts()
        widths += page.evaluate(WIDTHS)
        assert len(widths) >= 3 + 8
        assert min(widths) > 300
        page.locator("h1").click()  # a browser plays nothing before the reader has acted
        played = page.locator("audio").first.evaluate("a => a.play().then(() => a.duration)")
        assert played == pytest.approx(1.6, abs=0.15)
        page.set_viewport_size({"width": 375, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") == 375
    assert complaints == []
    assert [url for url in requests if not url.startswith("data:")] == [first, second]
