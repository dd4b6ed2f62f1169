import kaldiio
import numpy as np
import pytest

from espst import InputError
from espst.kaldi.matrices import open_archive, read_matrix
from espst.kaldi.tables import read_table


@pytest.mark.parametrize(
    "raw",
    [
        b"b\tcaf\xc3\xa9 noir \r\n\r\na\r\n",
        b"\xef\xbb\xbfa\r  b   caf\xc3\xa9 noir",
        b"a \n\xef\xbb\xbfb caf\xc3\xa9 noir\n",
        "a\nb café noir\n".encode("utf-16"),
    ],
)
def test_files_as_people_save_them(tmp_path, raw):
    (tmp_path / "text").write_bytes(raw)
    assert read_table(tmp_path / "text") == {"a": "", "b": "café noir"}


def test_unicode_line_separators_do_not_end_a_line(tmp_path):
    (tmp_path / "text").write_text("a x\u2028y\u0085z\n", encoding="utf-8")
    assert list(read_table(tmp_path / "text")) == ["a"]


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        (b"a x\nb caf\xe9\n", "text:2: not valid UTF-8, perhaps Latin-1"),
        ("a x\n".encode("utf-16-le"), "UTF-16 with no byte order mark"),
        (b"a x\nb y\na z\n", "text:3: the id a is repeated"),
    ],
)
def test_refusals(tmp_path, raw, expected):
    (tmp_path / "text").write_bytes(raw)
    with pytest.raises(InputError, match=expected):
        read_table(tmp_path / "text")


@pytest.mark.parametrize("rows", [1, 4, 50])
@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize(("filetype", "name"), [("mat", "a b:c.ark"), ("hdf5", "a b:c.h5")])
def test_matrices_come_back(tmp_path, filetype, name, compress, rows):
    matrix = np.random.default_rng(0).normal(size=(rows, 5)).astype(np.float32)
    matrix[:, 0] = 3  # a constant column
    with open_archive(tmp_path / name, filetype, compress) as write:
        write("first", matrix * 2)
        place = write("speaker/é:1", matrix)
    lossy = compress and filetype == "mat"
    np.testing.assert_allclose(read_matrix(f"{tmp_path / name}:{place}"), matrix, atol=0.03 * lossy)


def test_kaldi_s_ranges_and_text_matrices(tmp_path):
    matrix = np.arange(12, dtype=np.float32).reshape(4, 3) + 0.5
    kaldiio.save_ark(str(tmp_path / "a.ark"), {"k": matrix}, text=True)
    np.testing.assert_array_equal(read_matrix(f"{tmp_path}/a.ark:2[1:2,0:1]"), matrix[1:3, :2])


def test_an_archive_never_runs_or_unpickles_anything(tmp_path):
    with pytest.raises(InputError, match="is a command"):
        read_matrix(f"touch {tmp_path}/ran |")
    assert not (tmp_path / "ran").exists()
    kaldiio.save_ark(str(tmp_path / "a.ark"), {"k": np.ones((2, 2))}, write_function="pickle")
    with pytest.raises(InputError, match="is a pickle"):
        read_matrix(f"{tmp_path}/a.ark:2")


def test_a_cut_archive_is_named(tmp_path):
    path = tmp_path / "a.ark"
    kaldiio.save_ark(str(path), {"k": np.ones((20, 4), np.float32)})
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match=r"a\.ark:2: no whole Kaldi matrix"):
        read_matrix(f"{path}:2")
