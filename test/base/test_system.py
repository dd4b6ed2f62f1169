"""Counting cores, sharing them with other programs, and describing the machine."""

import os
import sys
import time

import psutil
import pytest
import torch

from espst.base import system
from espst.devices import spinning, threads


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
    monkeypatch.setattr(threads, "spin_only_when_alone", lambda _: None)
    threads.prepare_threads()
    assert chosen == expected


@pytest.mark.skipif(not spinning._gnu_openmp(), reason="this PyTorch has another OpenMP")
def test_a_spare_team_is_held_only_while_the_machine_is_busy(monkeypatch):
    def wait_for_further_threads(count):
        for _ in range(1000):
            if len({own.id for own in psutil.Process().threads()} - before) == count:
                counts.append(count)
                return
            time.sleep(0.01)

    def load():
        for free, count in ((2.0, 0), (1.1, team), (1.3, team), (1.9, 0)):
            yield free
            wait_for_further_threads(count)

    before, counts = {own.id for own in psutil.Process().threads()}, []
    team = len(system.allowed_cores()) + 1
    monkeypatch.setattr(spinning, "free_cores", load)
    spinning._watch(threads=2)
    assert counts == [0, team, team, 0]


def test_doctor_says_how_to_install_what_is_missing(espst, monkeypatch):
    monkeypatch.setattr(
        "espst.bin.doctor._installed", {"espst": "1", "transformers": "4.0", "av": "99"}.get
    )
    lines = {line.split()[0]: line for line in espst("doctor").splitlines()}
    assert 'pip install ".[hf]"' in lines["hf"]
    assert "installed" in lines["av"]
    assert f"uses {system.usable_cores()} of" in lines["cores"]
    assert "usable" in lines["cpu"]
