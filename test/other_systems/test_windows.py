"""The commands that need no shell, under a simulation of Windows' rules."""

import sys
import tarfile
from pathlib import Path, PureWindowsPath

import pytest

import native_commands
import tones
import toy
from espst.base import system
from espst.base.writing import safe_file_name
from running import rules_of, shell

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the simulation needs /proc")


def test_the_commands_give_the_same_files(espst, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rules = {"PYTHONPATH": rules_of("windows"), "PYTHONWARNDEFAULTENCODING": "1"}
    printed = native_commands.run_in_one_process(native_commands.prepare("windows"), rules)
    assert tones.translation("abd") in printed
    assert "\r" not in printed
    for command in native_commands.prepare("linux"):
        espst(*command)
    ours, theirs = (toy.files_in(tmp_path / name) for name in ("windows", "linux"))
    assert ours.keys() == theirs.keys()
    assert {path.name for path in ours if ours[path] != theirs[path]} <= {"report.html"}  # the time


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        (r"..\my data\table.csv", "../my data/table.csv"),
        (r"D:\Field work\table.csv", "/mnt/d/Field work/table.csv"),
        (r"\\wsl.localhost\Ubuntu\home\me\table.csv", "/home/me/table.csv"),
    ],
)
def test_a_new_recipe_names_its_corpus_as_wsl_does(monkeypatch, path, expected):
    monkeypatch.setattr(system, "is_windows", lambda: True)
    assert system.for_bash(PureWindowsPath(path)) == expected


def test_a_recipe_that_was_written_on_windows_runs_elsewhere(espst, served, tmp_path, monkeypatch):
    monkeypatch.setattr("espst.recipe.new.is_windows", lambda: True)
    table = tones.write_table(tmp_path / "corpus/table.csv", 12)
    table.write_text(table.read_text("utf-8").replace("/", "\\"), "utf-8", newline="\r\n")
    assert "Next, in WSL2: cd" in espst("new", tmp_path / "recipe", "--corpus", table)
    assert sys.prefix not in (tmp_path / "recipe/path.sh").read_text()
    shell("bash run.sh --stop-stage 0", tmp_path / "recipe", served)
    assert (tmp_path / "recipe/data/test/wav.scp").read_text()


def test_patterns_are_expanded_as_no_windows_shell_does(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in ("b.wav", "a.wav"):
        Path(name).touch()
    monkeypatch.setattr(system, "is_windows", lambda: True)
    monkeypatch.setattr(sys, "argv", ["espst", "translate", "*.wav", "*.mp3"])
    assert system.command_line() == ["translate", "a.wav", "b.wav", "*.mp3"]


def test_an_id_never_names_one_of_windows_devices():
    assert [safe_file_name(own) for own in ("aux", "Nul.1", "auxin")] == [
        "%61ux",
        "%4Eul.1",
        "auxin",
    ]


@pytest.mark.parametrize("name", ["..\\..\\evil", "C:/evil", "C:evil", "\\evil"])
def test_a_pack_cannot_write_outside_its_folder(refused, tmp_path, name):
    with tarfile.open(tmp_path / "evil.espst", "w:gz") as archive:
        archive.addfile(tarfile.TarInfo(name))
    assert "not a plain file inside" in refused("translate", "--model", archive.name, "a.wav")
