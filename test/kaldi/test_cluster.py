"""slurm.pl and queue.pl, with a stand-in for the scheduler that runs an array's jobs in turn."""

import os

import pytest

STAND_IN = """#!/bin/bash
printf '%s\\n' "$@" > submitted
echo 42
[[ $* =~ (--array=|-t\\ )1-([0-9]+) ]]
for n in $(seq "${BASH_REMATCH[2]}"); do
    SLURM_ARRAY_TASK_ID=$n SGE_TASK_ID=$n bash "${@: -1}" 2>/dev/null || status=1
done
exit "${status:-0}"
"""


@pytest.fixture
def submitted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    for name in ("sbatch", "qsub"):
        (tmp_path / name).write_text(STAND_IN)
        (tmp_path / name).chmod(0o755)
    return lambda: (tmp_path / "submitted").read_text().splitlines()


@pytest.mark.parametrize(
    ("command", "flags"),
    [("slurm.pl", {"--gres=gpu:2", "--mem=4G", "--wait"}), ("queue.pl", {"gpu=2", "mem_free=4G"})],
)
def test_an_array_runs_with_its_resources(espst, submitted, tmp_path, command, flags):
    espst(command, "--gpu", 2, "--mem", "4G", "JOB=3:4", "my log/JOB.log", "echo", "$(no) JOB")
    assert flags <= set(submitted())
    assert "\n$(no) 4\n" in (tmp_path / "my log/4.log").read_text()


def test_kaldi_s_config_chooses_the_flags(espst, refused, submitted, tmp_path):
    (tmp_path / "conf").mkdir()
    (tmp_path / "conf/slurm.conf").write_text(
        "# ours\ncommand sbatch --export=PATH\ndefault gpu=0\noption gpu=0 -p cpu\n"
        "option gpu=* -p gpu -c $0\noption num_threads=* --cpus-per-task $0  # cores\n"
    )
    espst("slurm.pl", "--num-threads", 3, "a.log", "true")
    assert submitted()[:5] == ["--export=PATH", "-p", "cpu", "--cpus-per-task", "3"]
    assert "has no rule for --mem 1G" in refused("slurm.pl", "--mem", "1G", "a.log", "true")
    (tmp_path / "conf/slurm.conf").write_text("command sbatch -c 8\n")
    espst("slurm.pl", "--num-threads", 3, "a.log", "true")  # as a recipe adds
    assert submitted()[:3] == ["-c", "8", "--parsable"]
    (tmp_path / "conf/slurm.conf").write_text("command sbatch\noption gpu\n")
    assert "conf/slurm.conf:2: expected" in refused("slurm.pl", "a.log", "true")


def test_a_failed_job_s_log_is_shown(refused, submitted):
    message = refused("slurm.pl", "JOB=1:2", "JOB.log", "bash", "-c", "echo torn; [ JOB = 1 ]")
    assert "1 of 2 jobs failed; 2.log ends:\n  torn" in message
