"""st_trans.py, averaging and scoring."""

import json
import shutil

import numpy as np
import pytest
import sacrebleu
import torch

import toy
from espst.tasks.averaging import average
from toy import Run, distance, read_json


@pytest.fixture
def decode(espst, trained, corpus, tmp_path):
    def run(*flags, data=corpus.json, model=trained / "model.acc.best", out="result.json"):
        espst(
            "st_trans.py",
            "--model",
            model,
            "--trans-json",
            data,
            "--result-label",
            tmp_path / out,
            *flags,
        )
        return read_json(tmp_path / out)["utts"]

    return run


def texts(utts):
    return {key: [output["rec_text"] for output in entry["output"]] for key, entry in utts.items()}


@pytest.mark.parametrize("epoch", [38, 40])
def test_validation_bleu_is_that_of_greedy_decoding(decode, trained, epoch):
    best = [entry["output"][0] for entry in decode(model=trained / f"snapshot.ep.{epoch}").values()]
    hypotheses = [output["rec_text"].replace("<eos>", "") for output in best]
    bleu = sacrebleu.corpus_bleu(hypotheses, [[output["text"] for output in best]]).score
    assert Run(trained).column("validation/main/bleu")[epoch - 1] == pytest.approx(bleu)


def test_tiny_clips_get_entries_and_change_no_neighbour(decode, corpus, tmp_path):
    def add_clips(utts):
        for frames in [*range(9), 30]:
            utts[f"clip{frames}"] = clip = {}
            value = np.nan if frames == 30 else 0.0
            toy.set_features(clip, tmp_path / f"{frames}.npy", np.full((frames, toy.WIDTH), value))

    search = ["--beam-size", 3, "--nbest", 2]
    mixed = decode(*search, data=corpus.edited(tmp_path / "clips.json", add_clips))
    assert len(mixed) == 30
    assert texts(decode(*search, "--batchsize", 1)).items() <= texts(mixed).items()
    empty = {
        "name": "[1]",
        "rec_text": "<eos>",
        "rec_token": "<eos>",
        "rec_tokenid": "11",
        "score": 0,
    }
    assert mixed["clip0"] == mixed["clip6"] == mixed["clip30"] == {"output": [empty]}


def test_a_cut_hypothesis_is_flagged_and_scored_without_its_end_symbol(decode, espst, tmp_path):
    utts = decode("--maxlenratio", 0.01, out="data.1.json")
    assert all(entry["output"][0]["truncated"] for entry in utts.values())
    espst("score_bleu.sh", tmp_path, "en")
    assert set((tmp_path / "hyp.wrd.trn.detok").read_text().split()) <= set("ABCD")


@pytest.mark.parametrize("dtype", ["float64", "float16", "bfloat16"])
def test_other_precisions_nearly_agree(decode, dtype):
    ours, expected = texts(decode("--dtype", dtype)), texts(decode())
    assert sum(ours[key] == expected[key] for key in expected) >= 18


def test_a_model_remembers_its_preprocessing(train, decode, tmp_path):
    (tmp_path / "pre.yaml").write_text("process: [{type: delta}, {type: time_mask}]")
    model = train("--preprocess-conf", tmp_path / "pre.yaml").folder / "model.acc.best"
    expected = decode("--preprocess-conf", tmp_path / "pre.yaml", model=model)
    (tmp_path / "pre.yaml").unlink()
    assert decode(model=model) == expected


@pytest.mark.parametrize(
    ("flags", "epochs"),
    [
        (["--num", 2, "--log"], [9, 10]),
        (["--num", 2, "--max-epoch", 9], [2, 9]),
        (["--num", 2, "--log", "LOG", "--metric", "bleu"], [1, 9]),
        (["--num", 1, "--log", "LOG", "--metric", "loss"], [10]),
        (["--num", 5], [1, 2, 9, 10]),
    ],
)
def test_averaging_chooses_by_number_or_by_log(espst, tmp_path, flags, epochs):
    bleus, log = {10: 1, 9: 8, 2: 3, 1: 7}, []
    for epoch, bleu in bleus.items():
        torch.save(
            {"model": {"w": torch.tensor([epoch], dtype=torch.float16)}},
            tmp_path / f"snapshot.ep.{epoch}",
        )
        scores = {"validation/main/bleu": bleu, "validation/main/loss": bleu}
        log.insert(0, {"epoch": epoch, "iteration": 5 * epoch, **scores})
    (tmp_path / "log").write_text(json.dumps(log))
    flags = [tmp_path / "log" if flag == "LOG" else flag for flag in flags]
    snapshots = sorted(tmp_path.glob("snapshot.*"))
    printed = espst(
        "average_checkpoints.py", "--snapshots", *snapshots, "--out", tmp_path / "avg", *flags
    )
    mean = torch.load(tmp_path / "avg", weights_only=True)["w"]
    assert (mean.item(), mean.dtype) == (np.mean(epochs), torch.float16)
    assert ("5 snapshots were asked for, but there are only 4" in printed) == (len(epochs) == 4)


def test_averaging_keeps_counters_whole(tmp_path):
    for count in (3, 6):
        torch.save(
            {"count": torch.tensor(count), "w": torch.tensor(count / 1)}, tmp_path / str(count)
        )
    mean = average([tmp_path / "3", tmp_path / "6"])
    assert mean["count"].dtype == torch.int64
    assert distance(mean, {"count": 4, "w": 4.5}) == 0


def write_results(folder, *pairs):
    utts = {
        f"u{index}": {"output": [{"rec_token": f"{tokens} <eos>", "text": reference}]}
        for index, (tokens, reference) in enumerate(pairs)
    }
    (folder / "data.1.json").write_text(json.dumps({"utts": utts}))


@pytest.mark.parametrize(
    ("language", "case", "tokens", "tokenised", "hypothesis", "reference"),
    [
        (
            "fr",
            "lc",
            "▁L &apos; ▁eau ▁est ▁( ▁très ▁) ▁&quot; ▁froid e ▁&quot; ▁.",
            "l&apos; eau est ( très ) &quot; chaude &quot; .",
            'L\'eau est (très) "froide".',
            'l\'eau est (très) "chaude".',
        ),
        ("zh", "tc", "今 天 天 气 很 好", "今天天气很冷", "今天天气很好", "今天天气很冷"),
    ],
)
def test_scores_equal_sacrebleu_s(
    espst, tmp_path, language, case, tokens, tokenised, hypothesis, reference
):
    write_results(tmp_path, (tokens, tokenised), ("▁x", "y"))
    (tmp_path / "summary.json").write_text('{"other": {"bleu": 1}}')
    summary = ["--summary", tmp_path / "summary.json", "--set", "test"]
    printed = espst("score_bleu.sh", "--case", case, *summary, tmp_path, language)
    metric = sacrebleu.BLEU(lowercase=case == "lc", trg_lang=language)
    expected = metric.corpus_score([hypothesis, "x"], [[reference, "y"]])
    assert expected.score > 10
    assert printed.splitlines()[0] == expected.format(signature=str(metric.get_signature()))
    assert [line[:3] for line in printed.splitlines()] == ["BLE", "chr", "TER", "sco"]
    assert (tmp_path / f"result.{case}.txt").read_text() == printed
    scores = read_json(tmp_path / "summary.json")
    assert scores["other"] == {"bleu": 1}
    assert scores["test"]["bleu"] == round(expected.score, 2)
    assert len(read_json(scores["test"]["result"])["utts"]) == 2


def test_stale_or_missing_shards_are_never_scored(decode, espst, refused, corpus, tmp_path):
    def decode_in(parts):
        espst("splitjson.py", "--parts", parts, tmp_path / "a.b.json")
        for part in range(1, parts + 1):
            decode(data=tmp_path / f"split{parts}utt/a.b.{part}.json", out=f"out/data.{part}.json")

    shutil.copy(corpus.json, tmp_path / "a.b.json")
    decode_in(21)  # more parts than utterances
    espst("score_bleu.sh", tmp_path / "out", "en")
    assert texts(read_json(tmp_path / "out/data.json")["utts"]) == texts(decode())
    decode("--beam-size", 2, data=tmp_path / "split21utt/a.b.21.json", out="out/data.21.json")
    assert "different models or options" in refused("score_bleu.sh", tmp_path / "out", "en")
    (tmp_path / "out/data.21.json").unlink()
    assert "lacks data.21.json" in refused("score_bleu.sh", tmp_path / "out", "en")
    decode_in(2)
    assert "mixes runs of 2 and 21 jobs" in refused("score_bleu.sh", tmp_path / "out", "en")


def test_a_whole_result_is_scored_in_place_of_older_parts(
    espst, refused, corpus, trained, tmp_path
):
    def decode_into(name, *flags):
        files = ["--model", trained / "model.acc.best", "--trans-json", corpus.json]
        espst("st_trans.py", *files, "--result-label", tmp_path / name, *flags)
        return toy.read_json(tmp_path / name)["utts"]

    old, new = decode_into("data.1.json"), decode_into("data.json", "--maxlenratio", -1)
    assert "= 0.00 " in espst("score_bleu.sh", tmp_path, "en").splitlines()[0]
    assert toy.read_json(tmp_path / "data.json")["utts"] == new
    assert toy.read_json(tmp_path / "data.previous.1/data.1.json")["utts"] == old
    shutil.copy2(tmp_path / "data.previous.1/data.1.json", tmp_path)
    assert "data.json is newer" in refused("score_bleu.sh", tmp_path, "en")
