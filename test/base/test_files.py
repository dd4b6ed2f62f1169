import errno
import os

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from espst import InputError
from espst.base import checkpoint
from espst.base.background import background_writes, enqueue_write
from espst.base.writing import atomic_open, safe_file_name, write_text


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    def write_until_the_disk_is_full():
        with atomic_open(tmp_path / "out") as file:
            file.write(b"half")
            raise OSError(errno.ENOSPC, "No space left on device")

    write_text(tmp_path / "out", "old")
    with pytest.raises(OSError, match=r"No space left on device: '.*/out'"):
        write_until_the_disk_is_full()
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out", "old")]


@pytest.mark.skipif(not os.access("/dev/full", os.W_OK), reason="needs /dev/full")
def test_a_full_disk_is_reported_as_such_by_a_checkpoint(tmp_path):
    (tmp_path / "snapshot").symlink_to("/dev/full")
    with pytest.raises(OSError, match="No space left on device"):
        checkpoint.save(tmp_path / "snapshot", {"weight": torch.zeros(100_000)})


@given(st.text(min_size=1))
def test_any_text_makes_one_visible_file_name(text):
    name = safe_file_name(text)
    assert "/" not in name
    assert "\0" not in name
    assert not name.startswith(".")
    assert 0 < len(name.encode()) <= 200


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_a_pickled_callable_is_refused_and_never_runs(tmp_path):
    torch.save({"model": Trap(tmp_path / "ran")}, tmp_path / "model")
    with pytest.raises(InputError, match="pickled Python objects"):
        checkpoint.load(tmp_path / "model")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("damage", ["cut", "overwritten", "empty", "text"])
def test_a_damaged_checkpoint_is_recognised(tmp_path, damage):
    path = tmp_path / "model"
    checkpoint.save(path, {"weight": torch.ones(10_000)})
    whole = path.read_bytes()
    overwritten = whole[:9000] + bytes(100) + whole[9100:]
    path.write_bytes(
        {"cut": whole[:9000], "overwritten": overwritten, "empty": b"", "text": b"hi"}[damage]
    )
    with pytest.raises(checkpoint.DamagedFileError):
        checkpoint.load(path)


def test_after_a_write_fails_in_the_background_nothing_later_happens(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    def save_and_prune():
        with background_writes():
            write_text(tmp_path / "new", "text")
            enqueue_write((tmp_path / "old").unlink)

    (tmp_path / "old").touch()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space left on device: .*/new"):
        save_and_prune()
    assert [path.name for path in tmp_path.iterdir()] == ["old"]
