"""A large data.json is read in parts, and must give just what reading it whole does."""

import pytest

import toy
from espst.base import forking
from espst.base.errors import InputError
from espst.base.writing import write_json
from espst.data import data_json, parallel_json
from espst.data.data_json import DataJson


@pytest.fixture
def in_parts(monkeypatch):
    """Return a reader that takes parts of a few entries, and says whether that sufficed."""

    def read(path):
        results = []

        def noting(*arguments):
            results.append(parallel_json.read_in_parts(*arguments))
            return results[0]

        with monkeypatch.context() as patch:
            patch.setattr(parallel_json, "PART_SIZE", 1 << 16)
            patch.setattr(forking, "usable_cores", lambda: 2)
            patch.setattr(data_json, "read_in_parts", noting)
            return DataJson.read(path), results[0] is not None

    return read


@pytest.fixture
def utts(corpus):
    entries = list(toy.read_json(corpus.json)["utts"].values())
    return {f"é{n:04}": entries[n % 20] | {"category": "ba"[n > 500]} for n in range(1000)}


@pytest.mark.parametrize("others", [{}, {"shard": {"format": 1, "index": 1}}])
def test_the_parts_add_up_to_the_whole(in_parts, utts, tmp_path, others):
    write_json(path := tmp_path / "data.json", {"utts": utts, **others})
    (parted, sufficed), whole = in_parts(path), DataJson.read(path)
    assert (sufficed, parted.shard) == (not others, whole.shard)
    assert parted.utterances.ids() == list(utts)
    for name in ("frames", "category", "checksum"):
        assert parted.utterances.column(name).tolist() == whole.utterances.column(name).tolist()


@pytest.mark.parametrize("fault", ['"é0001"', '"é0900', '"é0900": 3, "x"'])
def test_a_fault_gets_the_same_message(in_parts, utts, tmp_path, fault):
    write_json(path := tmp_path / "data.json", {"utts": utts})
    path.write_text(path.read_text(encoding="utf-8").replace('"é0900"', fault), encoding="utf-8")
    with pytest.raises(InputError) as whole:
        DataJson.read(path)
    with pytest.raises(InputError) as parted:
        in_parts(path)
    assert str(parted.value) == str(whole.value)
