"""run.pl, and the other names in utils/."""

import shutil
import signal
import subprocess

import pytest

from espst.bin.commands import COMMANDS
from toy import CHECKOUT

UTILS = CHECKOUT / "utils"


def test_an_array_job(espst, tmp_path):
    log, out = tmp_path / "log/JOB.log", tmp_path / "out JOB"
    espst(
        "run.pl", "--gpu", 0, "--mem", "4G", "JOB=1:3", log, "echo", "--n", "JOB", "|", "tee", out
    )
    assert [(tmp_path / f"out {n}").read_text() for n in (1, 2, 3)] == [
        "--n 1\n",
        "--n 2\n",
        "--n 3\n",
    ]
    assert "\n--n 2\n# Ended (code 0)" in (tmp_path / "log/2.log").read_text()


def test_words_stay_text(espst, tmp_path):
    text = f"$(touch {tmp_path}/ran); 'a'"
    assert text in espst("run.pl", "--echo", "true", tmp_path / "log", "echo", text)
    assert not (tmp_path / "ran").exists()


def test_a_failure_shows_the_end_of_its_log(refused, tmp_path):
    message = refused(
        "run.pl", "JOB=1:3", tmp_path / "JOB.log", "sh", "-c", "echo why JOB; [ JOB != 2 ]"
    )
    assert f"1 of 3 jobs failed; {tmp_path}/2.log ends:\n  why 2" in message


def test_no_more_jobs_run_at_once_than_allowed(espst, tmp_path):
    turn = f"mkdir {tmp_path}/busy && sleep 0.05 && rmdir {tmp_path}/busy"
    espst("run.pl", "--max-jobs-run", 1, "JOB=1:4", tmp_path / "JOB.log", "sh", "-c", turn)
    assert len(list(tmp_path.glob("*.log"))) == 4


def test_a_signal_reaches_the_job_and_the_launcher_waits_for_it(tmp_path):
    job = "trap 'echo saved; exit 143' TERM; echo ready; while :; do sleep 0.05; done"
    command = [UTILS / "run.pl", "--echo", "true", tmp_path / "log", "sh", "-c", job]
    process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    assert process.stderr.readline() == "ready\n"
    process.send_signal(signal.SIGTERM)
    assert process.communicate()[1].startswith("saved\n")
    assert process.returncode == 1


def test_every_name_with_an_extension_is_in_utils_or_on_path():
    links = {path.name for path in (*UTILS.glob("*"), *UTILS.glob("data/*")) if path.is_symlink()}
    assert links <= COMMANDS.keys()
    assert all(shutil.which(name) for name in COMMANDS.keys() - links if "." in name)


def parse_options(*words):
    script = f'set -eu; stop_stage=9 tag=x flag=false; . "{UTILS}/parse_options.sh"; '
    script += 'echo "$stop_stage|$tag|$flag|$*"'
    return subprocess.run(["bash", "-c", script, "run.sh", *words], capture_output=True, text=True)


def test_parse_options_sets_variables_and_leaves_arguments():
    result = parse_options(
        "--stop-stage", "-1", "--tag=$(exit 1) a", "--flag", "true", "rest", "--x"
    )
    assert result.stdout == "-1|$(exit 1) a|true|rest --x\n"


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["--stag", "1"], "unknown option --stag"),
        (["--tag"], "needs a value"),
        (["--flag", "1"], "true or false"),
    ],
)
def test_parse_options_refusals(words, expected):
    result = parse_options(*words)
    assert result.returncode == 2
    assert expected in result.stderr
