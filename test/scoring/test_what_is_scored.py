"""Each score counts what it should, under its own name, and says what it rests on."""

import json

import pytest

import toy
from espst.training.metrics import Metric

FRENCH = [f"le chat numéro {n} dort ici ce soir" for n in range(5)]
CHINESE = [
    ("我们明天去北京看长城", "我们明天去北京看故宫"),
    ("他昨天买了三本书", "他昨天买了三本书"),
]


@pytest.fixture
def score(espst, tmp_path):
    def run(pairs, command, *flags):
        def entry(reference, found):
            tokens = [" ".join(f"▁{word}" for word in own.split()) for own in (reference, found)]
            return {"output": [{"text": reference, "token": tokens[0], "rec_token": tokens[1]}]}

        utts = {f"u{number}": entry(*pair) for number, pair in enumerate(pairs)}
        (tmp_path / "data.json").write_text(json.dumps({"utts": utts}))
        printed = espst(command, tmp_path, *flags, "--summary", tmp_path / "s.json", "--set", "t")
        return toy.read_json(tmp_path / "s.json")["t"], printed

    return run


@pytest.mark.parametrize(
    ("command", "metric", "perfect"),
    [(["score_bleu.sh", "fr"], "bleu", 100), (["score_sclite.sh"], "wer", 0)],
)
def test_an_utterance_with_no_reference_is_left_out_and_counted(score, command, metric, perfect):
    figures, printed = score([(t, t) for t in FRENCH] + [("", FRENCH[0])] * 3, *command)
    assert (figures[metric], figures["scored"], figures["utterances"]) == (perfect, 5, 8)
    assert "scored on 5 of 8 utterances; 3 have no reference" in printed
    figures, printed = score([("", FRENCH[0])] * 2, *command)
    assert metric not in figures
    assert "2 utterances were decoded; none has a reference" in printed


@pytest.mark.parametrize("code", ["zh-CN", "ZH", "zho", "chi", "cmn", "zh_Hant_TW", "yue"])
def test_any_spelling_of_a_language_is_that_language(score, code):
    assert score(CHINESE, "score_bleu.sh", code)[0] == score(CHINESE, "score_bleu.sh", "zh")[0]
    assert score(CHINESE, "score_bleu.sh", code)[0]["bleu"] > 80


def test_character_bleu_is_named_apart_and_words_without_spaces_are_pointed_out(score):
    assert "few spaces" in score(CHINESE, "score_bleu.sh", "tgt")[1]
    figures, printed = score(CHINESE, "score_bleu.sh", "tgt", "--character_level", "true")
    assert ("bleu" in figures, figures["char_bleu"] > 80) == (False, True)
    assert printed.startswith("charBLEU|")


def test_case_counts_where_it_is_kept(score, espst, tmp_path):
    pairs = [("QaH qaH", "qah Qah")]
    assert score(pairs, "score_sclite.sh", "--wer", "true")[0]["wer"] == 0
    assert score(pairs, "score_sclite.sh", "--wer", "true", "--case", "tc")[0]["wer"] == 100
    espst("report", tmp_path, "--output", tmp_path / "page.html")
    assert "<b>100.0</b>" in (tmp_path / "page.html").read_text("utf-8")


def test_validation_and_the_final_score_agree(train, decode, espst, tmp_path):
    run = train(
        "--epochs", 1, "--report-cer", "true", "--report-wer", "true", "--mtlalpha", 0, task="asr"
    )
    decode("asr", run.folder / "snapshot.ep.1", "--beam-size", 1)
    summary = ["--summary", tmp_path / "s.json", "--set", "t"]
    espst("score_sclite.sh", tmp_path / "decoded", "--case", "tc", *summary)
    for name, final in toy.read_json(tmp_path / "s.json")["t"].items():
        if name in ("cer", "wer"):
            assert 100 * run.column(f"validation/main/{name}")[0] == pytest.approx(final, abs=0.01)


def test_a_score_says_how_many_references_training_has_seen(trained, decode, espst, tmp_path):
    decode("st", trained / "model.acc.best")
    assert "20 have a reference that is also in the training set" in espst(
        "score_bleu.sh", tmp_path / "decoded", "en"
    )


@pytest.mark.parametrize("name", ["acc", "acc_asr", "bleu", "chrf", "si_sdr", "stoi", "top5_acc"])
def test_these_are_better_when_higher(name):
    assert Metric.named(name).direction == "max"


@pytest.mark.parametrize("name", ["loss", "wer", "cer_ctc", "ppl", "loss_sdr", "accent_error"])
def test_these_are_better_when_lower(name):
    assert Metric.named(name).direction == "min"
