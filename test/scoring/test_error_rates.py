import json
import random
import re
import subprocess

import pytest

from toy import read_json


def write_result(folder, pairs):
    """Write a result of (reference, hypothesis) tokens, from three speakers."""
    utts = {
        f"u{index:03}": {
            "utt2spk": f"s{index % 3}",
            "output": [{"token": reference, "rec_token": f"{hypothesis} <eos>"}],
        }
        for index, (reference, hypothesis) in enumerate(pairs)
    }
    (folder / "data.1.json").write_text(json.dumps({"utts": utts}))


def figures(report):
    """Return a table's rows by speaker, and each sentence's counts."""
    rows = re.findall(r"\| *(s\d|Sum/Avg) *\|(.*)\|", report)
    counts = re.findall(r"id: (\S+)\nScores: \(#C #S #D #I\) (.*)", report)
    return {name: cells.replace("|", " ").split() for name, cells in reversed(rows)}, dict(counts)


def test_one_wrong_word_in_ten_is_ten_percent_whatever_the_pieces(espst, tmp_path):
    write_result(tmp_path, [("▁a b " * 9 + "▁c d e", "▁ab " * 9 + "▁c d")])
    espst(
        "score_sclite.sh", "--wer", "true", "--summary", tmp_path / "s.json", "--set", "x", tmp_path
    )
    assert figures((tmp_path / "result.wrd.txt").read_text())[0]["Sum/Avg"][6] == "10.0"
    summary = read_json(tmp_path / "s.json")["x"]
    assert (summary["wer"], summary["cer"]) == (10, pytest.approx(100 / 30, abs=0.01))


def test_case_and_punctuation_count_only_in_the_cased_tables(espst, tmp_path):
    write_result(tmp_path, [("▁Good ▁day ▁.", "▁good ▁day")])
    espst("score_sclite_case.sh", "--case", "tc", "--wer", "true", tmp_path)
    reports = (tmp_path / name for name in ("result.wrd.txt", "result.wrd.tc.txt"))
    assert [figures(path.read_text())[0]["Sum/Avg"][6] for path in reports] == ["0.0", "100.0"]


@pytest.mark.full
def test_tables_and_alignments_equal_sclite_s(espst, reference_program, tmp_path):
    rng = random.Random(0)

    def sentence(shortest):
        return " ".join(rng.choices(["a", "b", "c", "A", "dd"], k=rng.randint(shortest, 14)))

    write_result(tmp_path, [(sentence(1), sentence(0)) for _ in range(500)])
    espst("score_sclite.sh", tmp_path)
    files = ["-r", tmp_path / "ref.trn", "trn", "-h", tmp_path / "hyp.trn", "trn"]
    command = [reference_program("kaldi", "sclite"), *files, "-i", "rm", "-o", "all", "stdout"]
    theirs = figures(subprocess.check_output(command, text=True))
    assert [len(part) for part in theirs] == [4, 500]
    assert figures((tmp_path / "result.txt").read_text()) == theirs
