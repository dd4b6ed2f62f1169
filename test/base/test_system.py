"""Counting cores, and what a command sets up before it imports its libraries."""

import os
import sys

import pytest
import torch

from espst.base import system
from espst.devices import threads


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, 16),
        ({"own": "0::/", "groups/cpu.max": "max 100000"}, 16),
        ({"own": "0::/", "groups/cpu.max": "50000 100000"}, 1),
        ({"own": "0::/a/b", "groups/a/cpu.max": "300000 100000", "groups/a/b/cpu.max": "max 1"}, 3),
        (
            {
                "own": "2:cpu,cpuacct:/job",
                "groups/cpu/job/cpu.cfs_quota_us": "400",
                "groups/cpu/job/cpu.cfs_period_us": "100",
            },
            4,
        ),
        ({"fast": "0-3,6,20-23"}, 5),
    ],
)
@pytest.mark.skipif(sys.platform != "linux", reason="these are Linux's files")
def test_the_cores_are_those_that_the_process_may_use(monkeypatch, tmp_path, files, expected):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(system, "_CGROUPS", str(tmp_path / "groups"))
    monkeypatch.setattr(system, "_OWN_CGROUPS", str(tmp_path / "own"))
    monkeypatch.setattr(system, "_INTEL_PERFORMANCE_CORES", str(tmp_path / "fast"))
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(16)))
    assert system.usable_cores.__wrapped__() == expected


@pytest.mark.parametrize(("variables", "expected"), [({}, [3]), ({"OMP_NUM_THREADS": "64"}, [])])
def test_torch_gets_no_more_threads_than_that_unasked(monkeypatch, variables, expected):
    monkeypatch.setattr(os, "environ", variables)
    monkeypatch.setattr(threads, "usable_cores", lambda: 3)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 64)
    monkeypatch.setattr(torch, "set_num_threads", (chosen := []).append)
    threads.limit_threads()
    assert chosen == expected


@pytest.mark.parametrize("variables", [{}, {"OMP_WAIT_POLICY": "active"}])
def test_idle_threads_soon_sleep_unless_the_user_has_chosen(monkeypatch, variables):
    monkeypatch.setattr(os, "environ", dict(variables))
    monkeypatch.setattr(sys, "stdout", None)
    monkeypatch.setattr(sys, "stderr", None)
    system.prepare_process()
    assert ("GOMP_SPINCOUNT" in os.environ) == (not variables)


def test_doctor_says_how_to_install_what_is_missing(espst, monkeypatch):
    monkeypatch.setattr("espst.bin.doctor._installed", {"transformers": "4.0", "av": "99"}.get)
    lines = {line.split()[0]: line for line in espst("doctor").splitlines()}
    assert 'pip install ".[hf]"' in lines["hf"]
    assert "installed" in lines["av"]
    assert f"uses {system.usable_cores()} of" in lines["cores"]
    assert "usable" in lines["cpu"]
