"""What an earlier release stored still opens whole."""

import pytest

import stored


@pytest.mark.parametrize("folder", stored.snapshots_of("semi_asr", "semi_st"))
def test_a_snapshot_resumes_with_all_its_state(folder, tmp_path, monkeypatch, capsys):
    stored.assert_resumes_whole(folder, tmp_path, monkeypatch, capsys)
