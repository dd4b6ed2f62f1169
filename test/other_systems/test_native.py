"""The commands that need no shell, on whichever system this is."""

import sys

import pytest

import native_commands
import tones

pytestmark = pytest.mark.skipif(sys.platform == "linux", reason="test_windows.py covers Linux")


def test_each_command_runs_as_a_program(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    printed = native_commands.run_in_one_process(native_commands.prepare("own"))
    assert tones.translation("abd") in printed
    assert "c a d b" in (tmp_path / "own/x.srt").read_text("utf-8")
