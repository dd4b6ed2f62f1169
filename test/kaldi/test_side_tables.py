"""Files that people keep beside a data directory's tables, and the backups of repairs."""

import pytest

from espst.base.writing import write_text
from espst.kaldi.tables import read_table, write_table

IDS = [f"u{number}" for number in range(5)]
SIDE = ["text.checked", "text.fr", "text.tc.checked", "text.checked.de", "utt2comment"]


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = tmp_path / "data/set.de"
    for name in ("utt2spk", "wav.scp", "text.tc.de"):
        write_table(folder / name, dict.fromkeys(IDS, "x"))
    for name in SIDE:
        (folder / name).write_text("u1 good\nu0 fine\ngone odd\n")
    (folder / "text.notes").write_text("to do\nto check\n")
    return folder


@pytest.mark.parametrize(
    ("command", "result"),
    [
        ("fix_data_dir.sh data/set.de", "data/set.de"),
        ("validate_data_dir.sh --no-feats data/set.de", "data/set.de"),
        ("clean_corpus.sh --no_feat true data/set de", "data/set.de"),
        ("combine_data.sh out data/set.de", "out"),
        ("remove_longshortdata.sh --no_feat true data/set.de out", "out"),
        ("divide_lang.sh set.de de", "data/set.de.de"),
    ],
)
def test_a_side_table_trims_nothing(data, espst, tmp_path, command, result):
    espst(*command.split())
    assert list(read_table(tmp_path / result / "utt2spk")) == IDS
    assert {(data / name).read_text() for name in SIDE} == {"u1 good\nu0 fine\ngone odd\n"}
    assert (data / "text.notes").exists()


def test_a_table_that_is_named_does_trim(data, espst):
    espst("fix_data_dir.sh", "--utt_extra_files", "text.checked", data)
    assert list(read_table(data / "utt2spk")) == ["u0", "u1"]


def test_a_copy_takes_side_tables_along_and_keeps_those_it_replaces(data, espst, tmp_path):
    write_table(tmp_path / "out/text.mine", {"u0": "by hand"})
    espst("subset_data_dir.sh", "--first", data, 1, "out")
    assert read_table(tmp_path / "out/text.checked") == {"u0": "fine"}
    assert read_table(tmp_path / "out/.backup/text.mine") == {"u0": "by hand"}


def test_backups_are_numbered_and_modes_are_kept(data, espst):
    (data / "utt2spk").chmod(0o600)
    for count in (4, 3, 2):
        write_table(data / "wav.scp", dict.fromkeys(IDS[:count], "x"))
        espst("fix_data_dir.sh", data)
    versions = [data / folder / "utt2spk" for folder in (".backup", ".backup/2", ".backup/3", ".")]
    assert [len(read_table(path)) for path in versions] == [5, 4, 3, 2]
    assert {path.stat().st_mode & 0o777 for path in versions} == {0o600}


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o755, 0o444])
def test_any_file_that_is_replaced_keeps_its_mode(tmp_path, mode):
    (path := tmp_path / "file").touch()
    path.chmod(mode)
    write_text(path, "new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", mode)
