import numpy as np
import pytest

from espst.kaldi.matrices import open_archive, read_matrix
from espst.kaldi.tables import read_table, write_table
from running import with_the_disk_full


@pytest.mark.parametrize(("filetype", "name"), [("mat", "feats.1.ark"), ("hdf5", "feats.1.h5")])
def test_a_full_disk_names_the_archive(espst, tmp_path, monkeypatch, filetype, name):
    monkeypatch.chdir(tmp_path)
    matrices = np.random.default_rng(0).normal(size=(50, 100, 8))
    with open_archive(tmp_path / "raw.ark", "mat", compress=False) as write:
        places = {f"u{n}": f"raw.ark:{write(f'u{n}', own)}" for n, own in enumerate(matrices)}
    write_table(tmp_path / "raw.scp", places)
    espst("compute-cmvn-stats", "raw.scp", "cmvn.ark")
    dump = ["dump.sh", "--nj", 1, "--filetype", filetype, "raw.scp", "cmvn.ark", "log", "out"]
    message = with_the_disk_full(*dump)
    assert message == f"dump.sh: error: {tmp_path / 'out' / name}: File too large\n"
    assert list(tmp_path.glob("out/*")) == []
    espst(*dump)
    assert read_matrix(read_table(tmp_path / "out/feats.scp")["u49"]).shape == (100, 8)
