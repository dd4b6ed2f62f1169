"""The core works without the packages of the side tasks."""

import shutil
import sys

import tones
from running import shell
from toy import CHECKOUT

PROGRAM = """
import contextlib, importlib, pkgutil, shlex, sys
import espst
from espst.bin import main

own_commands = {"espst.bin.enhancement", "espst.bin.semisupervised", "espst.bin.tts"}
own_commands.add("espst.translate.simuleval_agent")  # which only SimulEval imports
for module in pkgutil.walk_packages(espst.__path__, "espst."):
    if module.name not in own_commands:
        importlib.import_module(module.name)
for line in open("commands"):
    assert main.run(shlex.split(line)) == 0, line
print(espst.__file__)
"""


def test_deleting_the_side_tasks_breaks_only_their_own_commands(corpus, tmp_path):
    left_out = shutil.ignore_patterns("tts", "enhancement", "semisupervised", "shell")
    shutil.copytree(CHECKOUT / "espst", tmp_path / "espst", ignore=left_out)
    tones.write(tmp_path / "talk.wav", tones.say("cadb"))
    commands = [
        "--help-all",
        " ".join(corpus.train_command("run", "--num-save-attention", 0, "--num-save-ctc", 0)),
        f"st_trans.py --model run/model.acc.best --trans-json {corpus.json} "
        "--result-label run/decoded/data.json",
        "score_bleu.sh run/decoded en",
        "report run",
        f"pack '{tones.PACK}' --output again.espst",
        "translate --model again.espst talk.wav",
        f"transcribe --model '{tones.PACK.with_name('joint.espst')}' talk.wav",
    ]
    (tmp_path / "commands").write_text("\n".join(commands))
    (tmp_path / "program.py").write_text(PROGRAM)
    printed = shell(f"'{sys.executable}' program.py", tmp_path)
    assert tones.translation("cadb") in printed
    assert printed.splitlines()[-1] == str(tmp_path.resolve() / "espst/__init__.py")
