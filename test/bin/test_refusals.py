"""Bad input gets one line that names the cause, and nothing is written."""

import re
import shlex
import shutil
import subprocess
import sys

import pytest
import torch

import toy
from espst.bin.dispatch import COMMANDS, options_of
from espst.bin.parser import parse


@pytest.fixture
def bad(corpus, trained, tmp_path, monkeypatch):
    """Work in a folder of faulty files."""

    def edit(name, part, **values):
        corpus.edited(tmp_path / name, lambda utts: utts["utt00"][part][0].update(values))

    monkeypatch.chdir(tmp_path)
    edit("no_ark.json", "input", feat="gone.ark:7")
    edit("pipe.json", "input", feat="touch ran |")
    edit("no_shape.json", "input", shape=None)
    edit("big_id.json", "output", tokenid="99")
    (tmp_path / "cut.json").write_text(corpus.json.read_text()[:500])
    (tmp_path / "empty.json").write_text('{"utts": {}}')
    (tmp_path / "list.json").write_text("[]")
    (tmp_path / "delta.yaml").write_text("process: [type: delta]")
    (tmp_path / "typo.yaml").write_text("\nepoks: 3")
    words = (corpus.folder / "dict.txt").read_text()
    (tmp_path / "longer.txt").write_text(words + "e 11\n")
    (tmp_path / "swapped.txt").write_text(
        words.swapcase().replace("<UNK>", "<unk>").replace("<SPACE>", "<space>")
    )
    for name, old, new in [
        ("good", "", ""),
        ("relettered", '"d"', '"e"'),
        ("wider", '"adim": 32', '"adim": 64'),
    ]:
        (tmp_path / name).mkdir()
        shutil.copy(trained / "model.acc.best", tmp_path / name / "model")
        (tmp_path / name / "model.json").write_text(
            (trained / "model.json").read_text().replace(old, new)
        )
    (tmp_path / "alone").mkdir()
    shutil.copy(trained / "model.acc.best", tmp_path / "alone/model")


def written(folder):
    return [path for path in folder.rglob("*") if path.is_file() and path.name != ".lock"]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--train-json gone.json", "gone.json: No such file"),
        ("--train-json good", "good: Is a directory"),
        ("--train-json cut.json", "cut.json:1: not valid JSON"),
        ("--train-json list.json", 'list.json:1: expected {"utts"'),
        ("--valid-json empty.json", "empty.json: holds no utterances"),
        ("--train-json no_ark.json", "no_ark.json: utt00: gone.ark: No such file"),
        ("--train-json pipe.json", "pipe.json: utt00: 'touch ran |' is a command"),
        ("--train-json no_shape.json", "no_shape.json: utt00: the input's `shape`"),
        ("--train-json big_id.json", "there is no token 99"),
        ("--dict longer.txt", "made for 12 tokens, not 13"),
        ("--dict swapped.txt", "does not fit the dictionary swapped.txt"),
        ("--config2 typo.yaml", "typo.yaml:2: unknown option 'epoks'; did you mean eps or"),
        ("--config2 gone.yaml", "gone.yaml"),
        ("--epochs 0", "--epochs: 0 is too small"),
        ("--opt lion", "not one of adadelta, adam, adamw, muon, noam"),
        ("--aheads 5", "must be a multiple of aheads"),
        ("--batch-size 0", "give --batch-size"),
        ("--asr-weight 0.9", "leave no weight for ST"),
        ("--ngpu 99", "--ngpu"),
        ("--sym-space _", "--sym-space: espst does not have this feature"),
        ("--patience 1 --early-stop-criterion acc", "this run does not report acc"),
        ("--plot-utts nobody", "has no usable nobody"),
        ("--resume good/model", "holds a model's weights alone"),
        ("--resume cut.json", "not a PyTorch checkpoint"),
        ("--enc-init good/model --enc-init-mods enc", "the prefix 'enc' matches no part"),
        (
            "--enc-init good/model --enc-init-mods encoder --eunits 8",
            "has the shape [32, 32] there",
        ),
        ("--enc-init good/model --enc-init-mods encoder --elayers 2", "lacks encoder.encoders.1"),
    ],
)
def test_st_train(bad, refused, corpus, tmp_path, flags, expected):
    (message,) = refused(*corpus.train_command("out", *flags.split())).splitlines()
    assert expected in message
    assert not written(tmp_path / "out")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--model gone", "gone: No such file"),
        ("--model good/model.json", "not a PyTorch checkpoint"),
        ("--model alone/model", "alone/model.json: no such file"),
        ("--model wider/model", "does not fit wider/model.json"),
        ("--trans-json no_ark.json", "no_ark.json: utt00: gone.ark: No such file"),
        ("--preprocess-conf delta.yaml", "has 36 feature dimensions and the model takes 12"),
        ("--result-label good/model", "is an input"),
        ("--result-label good", "good: Is a directory"),
        ("--beam-size 0", "--beam-size: 0 is too small"),
        ("--beam 3", "unknown option --beam"),
        pytest.param(
            "--ngpu 1",
            "finds no GPU",
            marks=pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU"),
        ),
    ],
)
def test_st_trans(bad, refused, corpus, tmp_path, flags, expected):
    good = ["--model", "good/model", "--trans-json", corpus.json, "--result-label", "out/r.json"]
    (message,) = refused("st_trans.py", *good, *flags.split()).splitlines()
    assert expected in message
    assert not written(tmp_path / "out")


def test_no_transcript_fits_ctc(refused, corpus, tmp_path):
    def lengthen(utts):
        for utterance in utts.values():
            utterance["output"][1] = toy.text_entry("target2", "ab" * 20)

    path = corpus.edited(tmp_path / "long.json", lengthen)
    assert "none fits" in refused(*corpus.train_command(tmp_path / "out", "--train-json", path))


def test_the_listing_has_every_command_and_a_misspelt_one_gets_a_suggestion(espst, refused):
    listed = re.findall(r"^  (\S+)  ", espst("--help-all"), re.M)
    assert sorted(listed) == sorted(COMMANDS)
    assert "did you mean dump.sh?" in refused("dunp.sh")


def test_the_help_lists_the_everyday_commands_and_each_has_an_example(espst, capsys):
    listed = re.findall(r"^  (\S+)  ", espst("--help"), re.M)
    assert 8 <= len(listed) <= 15
    assert "filter_scp.pl" not in listed
    for name in sorted({*listed} - {"doctor"}):  # which takes no arguments
        with pytest.raises(SystemExit):
            espst(name, "--help")
        (example,) = re.findall(rf"^example: espst {name} (.*)", capsys.readouterr().out, re.M)
        words = shlex.split(example.replace("--config train.yaml", "--batch-size 4"))
        assert isinstance(parse(options_of(name), words, name, ""), options_of(name))


FILTERS = {name for name in COMMANDS if COMMANDS[name].module == "moses" or "spk2utt" in name}
COMPLETE_ALONE = FILTERS | {"text2token.py", "utils_dir", "count_gpus", "doctor"}
COMPLETE_ALONE |= {"extend_segment_times.py", "shuffle_list.pl", "text2vocabulary.py"}


@pytest.mark.parametrize("name", sorted(COMMANDS.keys() - COMPLETE_ALONE))
def test_a_command_without_arguments_says_what_it_needs(refused, name):
    assert any(word in refused(name) for word in ("required", "expected"))


def test_help_imports_nothing_slow():
    """Importing any of these takes half a second or more."""
    program = """
import contextlib, sys
from espst.bin.dispatch import COMMANDS, run
for name in COMMANDS:
    with contextlib.suppress(SystemExit):
        run([name, "--help"])
sys.exit(sorted({"torch", "matplotlib", "sacremoses", "sacrebleu"} & set(sys.modules)) or 0)
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("usage: ") == len(COMMANDS)
