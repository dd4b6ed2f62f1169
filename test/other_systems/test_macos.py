"""The recipes keep to bash 3.2 and BSD's tools, and work where processes are spawned."""

import os
import re
import subprocess
import sys

import pytest

import side_tasks
from running import rules_of
from toy import CHECKOUT, Run, same_weights

SCRIPTS = [
    path
    for pattern in ("utils/*.sh", "egs/**/*.sh", "espst/recipe/templates/*.sh.jinja")
    for path in CHECKOUT.glob(pattern)
    if not path.is_symlink() and "exp" not in path.parts
]
# Each has an example, which shows that the pattern finds it.
UNPORTABLE = {
    r"\b(declare|local|typeset) +-\w*[Aglnu]": "declare -A map",
    r"\b(mapfile|readarray|coproc|globstar|lastpipe|inherit_errexit)\b": "mapfile -t lines",
    r"\$\{\w+(\[.*?\])?(,|\^|@[A-Za-z]|\[-\d)": "${name,,}",
    r"\|&|&>>|;;?&|\[ +-v |\bwait +-n|\{\w+\}[<>]|%\(.*\)T": "make |& tee",
    r"\$\{?(BASHPID|EPOCH\w+|SRANDOM)": "$BASHPID",
    r"\bsed +(-\w+ +)*-\w*[irsz]\b|\bsed .*\\[swb+|]": "sed -i s/a/b/ file",
    r"\bgrep +-\w*P|\breadlink +-|\bstat +-c|\bdate +-d|\bhead +-[nc] *-": "readlink -f path",
    r"\b(cp|mv|ln) +-\w*[rtT]\w* .*-t |\bln +-\w*[rT]|\bxargs +-[rd]|-printf\b": "ln -sr a b",
    r"(^|[|;&(] *)(realpath|nproc|shuf|tac|timeout|flock|md5sum|sha256sum|wget)\b": "a | shuf",
    r"(?<![\w-])(cp|mv|rm|ln|cut|head|tail|mkdir|wc|tr|uniq|paste) +--\w": "cp --parents a b",
}


def code_of(script):
    return re.sub(r"(?m)(^| )#.*", "", script.read_text("utf-8"))


@pytest.mark.parametrize("pattern", UNPORTABLE, ids=UNPORTABLE.values())
def test_no_script_needs_a_later_bash_or_gnu_s_tools(pattern):
    assert re.search(pattern, UNPORTABLE[pattern])
    assert [path for path in SCRIPTS if re.search(pattern, code_of(path), re.M)] == []


def test_no_array_that_may_be_empty_is_expanded_bare():
    """Under `set -u`, bash 3.2 takes an empty array for an unset variable."""
    code = "\n".join(map(code_of, SCRIPTS))
    may_be_empty = {*re.findall(r"(\w+)=\((?:\"\$@\")?\)", code)} - {"results"}  # one for each seed
    assert may_be_empty
    assert {*re.findall(r"(?<!\+)\"\$\{(\w+)\[@\]\}", code)} & may_be_empty == set()


@pytest.mark.full
def test_spawned_workers_load_the_same_batches(corpus, espst, tmp_path):
    sets = side_tasks.make_sound_sets(corpus, tmp_path)
    flags = ["--preprocess-conf", sets / "specaug.yaml", "--subword-sampling", 0.1, "--epochs", 1]
    flags += ["--num-save-attention", 0, "--num-save-ctc", 0, "--num-save-spectra", 0]
    espst(*side_tasks.enh_command(sets, corpus, "st", tmp_path / "alone", *flags))
    words = side_tasks.enh_command(sets, corpus, "st", tmp_path / "spawned", *flags)
    command = [sys.executable, "-m", "espst", *map(str, words), "--n-iter-processes", "1"]
    rules = os.environ | {"PYTHONPATH": rules_of("macos")}
    run = subprocess.run(command, env=rules, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert "without it" not in run.stderr
    runs = (Run(tmp_path / name) for name in ("alone", "spawned"))
    assert same_weights(*(own.weights("snapshot.ep.1") for own in runs))
