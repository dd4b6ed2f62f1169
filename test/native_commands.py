"""One call of each command that must work on Windows itself."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import tones
import toy

PROGRAM = """
import json, sys
from espst.bin import main
for words in json.load(sys.stdin):
    sys.argv = ["espst", *words]
    try:
        main.main()
    except SystemExit as stop:
        assert not stop.code, words
"""


def prepare(out):
    """Write their inputs into the working directory, and return commands that write into `out`."""
    for name in ("dump", "run"):
        shutil.copytree(toy.STORED / name, name, dirs_exist_ok=True)
    shutil.copy(toy.STORED / "data.json", "data.json")
    Path("run/log").write_text('[{"epoch": 1, "iteration": 5, "main/loss": 1.5}]')
    Path("lines.txt").write_text("Le ŋ doré est là .\n", "utf-8")
    talk = tones.write(Path("récit ŋ.wav"), tones.talk(["cadb", "abd"])[0])
    tones.write_table(Path("table.csv"), 12)
    voice, decoded = toy.STORED / "voices/fastspeech.espst", Path(out, "decoded")
    data = ["--trans-json", "data.json", "--result-label", decoded / "data.json"]
    commands = [
        ["translate", "--model", tones.PACK, talk, "--output", Path(out, "x.srt")],
        ["transcribe", "--model", tones.PACK, talk, "--output", Path(out, "x.srt")],
        ["translate", "--model", tones.PACK, talk],
        ["speak", "--model", voice, "ab", "--output", Path(out, "said.wav")],
        ["st_trans.py", "--model", Path("run/model.acc.best"), *data],
        ["score_bleu.sh", decoded, "en"],
        ["score", "lines.txt", "lines.txt"],
        ["report", "run", "--output", Path(out, "report.html")],
        ["new", Path(out, "recipe"), "--corpus", "table.csv"],
        ["doctor"],
    ]
    return [list(map(str, words)) for words in commands]


def run_in_one_process(commands, variables=None):
    """Return the standard output. A process for each would import torch ten times."""
    given, environment = json.dumps(commands).encode(), os.environ | (variables or {})
    program = [sys.executable, "-c", PROGRAM]
    run = subprocess.run(program, input=given, env=environment, capture_output=True)
    assert run.returncode == 0, run.stderr.decode(errors="replace")
    return run.stdout.decode()
