"""Whatever a file holds, a reader gives a result or our own error, and nothing else."""

import contextlib
import io
import json

import kaldiio
import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

import toy
from espst import InputError
from espst.audio.fbank import FbankOptions
from espst.audio.preprocess import Preprocess
from espst.audio.recordings import read_file
from espst.base import config, json_stream, reading
from espst.base.config import read_yaml
from espst.base.json_stream import JsonStream, read_json
from espst.base.options import flags
from espst.base.writing import to_json
from espst.data.data_json import DataJson, read_utts, write_utts
from espst.data.inputs import read_input
from espst.kaldi.config import read_config
from espst.kaldi.datadir import DataDir
from espst.kaldi.tables import read_table
from espst.models.config import ModelConfig
from espst.tasks.seq2seq_options import StTrainOptions
from espst.text.dictionary import Dictionary

TRAINING_FLAGS = flags(StTrainOptions)
ENTRY = {"input": [{"feat": "a.ark:3", "shape": [9, 2]}], "output": [toy.text_entry("t", "ab")]}


def saved(save):
    save(file := io.BytesIO())
    return file.getvalue()


READERS = {
    "table": (read_table, b"a one two\nb\tthree\n"),
    "segments": (lambda path: DataDir.read(path.parent).segments(), b"a r 0.5 1.5\nb r 2 -1 0\n"),
    "dictionary": (Dictionary.read, b"<unk> 1\na 2\n"),
    "fbank.conf": (lambda path: read_config(FbankOptions, path), b"--low-freq=20 # Hz\n--dither=0"),
    "train.yaml": (
        lambda path: config.settings(path, config.entries(path, read_yaml(path)), TRAINING_FLAGS),
        b"batch-size: &n 4\nepochs: *n\nlr: 1e-3\nfreeze-mods: [a, b]\n<<: {opt: adam}\n",
    ),
    "specaug.yaml": (Preprocess.read, b"process:\n  - {type: time_mask, T: 5}\n  - type: delta\n"),
    "data.json": (
        lambda p: list(DataJson.read(p).utterances),
        to_json({"utts": {"u": ENTRY}}).encode(),
    ),
    "model.json": (ModelConfig.read, b'[4, 2, {"char_list": ["a", "b"], "espst_format": 1}]'),
    "mat": (
        lambda p: read_input(str(p), "mat"),
        saved(lambda f: kaldiio.save_mat(f, np.ones((9, 2)), compression_method=2)),
    ),
    "npy": (lambda p: read_input(str(p), "npy"), saved(lambda f: np.save(f, np.ones((2, 2))))),
    "wav": (read_file, saved(lambda f: soundfile.write(f, np.zeros(20), 8000, format="WAV"))),
}
PIECES = [
    b"",
    b"\0",
    b"\xff",
    b"\xef\xbb\xbf",
    b"\xff\xfe",
    b"1e999",
    b"9" * 30,
    b"null",
    b"\\ud800",
]
PIECES += [bytes([byte]) for byte in b"\r\n\t []{}:,\"'-!&*#|<"] + ["\u2028²".encode()]
EDITS = st.lists(
    st.tuples(
        st.integers(0, 999), st.integers(0, 4), st.sampled_from(PIECES) | st.binary(max_size=3)
    ),
    min_size=1,
    max_size=3,
)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3)
    ),
    max_leaves=6,
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("any")


@pytest.mark.filterwarnings(
    "ignore::RuntimeWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
@pytest.mark.parametrize("name", READERS)
@settings(max_examples=150)
@given(edits=EDITS)
def test_a_damaged_file_is_read_or_refused_by_name(folder, name, edits):
    (read, content), path = READERS[name], folder / name / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content)
    assert read(path) is not None
    for place, removed, added in edits:
        place %= len(content) + 1
        content = content[:place] + added + content[place + removed :]
    path.write_bytes(content)
    try:
        read(path)
    except InputError as error:
        message = str(error)
        assert name in message


@settings(max_examples=200)
@given(
    st.sampled_from(["input", "output", "feat", "shape", "tokenid", "category", "utt2spk"]), JSON
)
def test_any_value_in_any_field_of_data_json(folder, field, value):
    entry = json.loads(json.dumps(ENTRY))
    {"feat": entry["input"][0], "shape": entry["input"][0], "tokenid": entry["output"][0]}.get(
        field, entry
    )[field] = value
    (folder / "d.json").write_text(json.dumps({"utts": {"u": entry}}))
    with contextlib.suppress(InputError):
        assert DataJson.read(folder / "d.json").utterances.ids() == ["u"]


@given(st.dictionaries(st.text(max_size=4), st.dictionaries(st.text(max_size=3), JSON, max_size=2)))
def test_json_is_written_and_read_in_pieces_as_it_is_whole(folder, utts):
    with (folder / "r.json").open("wb") as file:
        write_utts(file, sorted(utts.items()), {"shard": 1})
    whole = {"shard": 1, "utts": utts}
    assert not utts or (folder / "r.json").read_bytes() == to_json(whole).encode()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reading, "_CHUNK", 7)
        patch.setattr(JsonStream.__init__, "__defaults__", (1500, None))
        assert read_utts(folder / "r.json") == whole


@given(
    st.lists(st.text("abé日\u2028\x85", min_size=1).map("x{}x".format), min_size=1, max_size=5),
    st.sampled_from(["\n", "\r\n", "\r", "\r\r\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
    st.integers(4, 9),
)
def test_lines_are_the_same_wherever_a_chunk_ends(folder, lines, ending, encoding, chunk):
    (folder / "lines").write_bytes("".join(line + ending for line in lines).encode(encoding))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reading, "_CHUNK", chunk)
        assert list(reading.numbered_lines(folder / "lines")) == list(enumerate(lines, 1))


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))


@pytest.mark.parametrize(
    ("read", "text", "expected"),
    [
        (read_table, "a b\nc " + "x" * 3_000_000, ":2: the line is longer than 1,000,000"),
        (read_yaml, BOMB, ":7: the YAML has over 50 aliases"),
        (read_yaml, "a: b\n" * 50_000, "has over 200,000 characters"),
        (read_json, "[" * 101 + "]" * 101, f"nested deeper than {json_stream.MAX_DEPTH}"),
        (read_utts, '{"utts": {"u": ' + "[" * 100_000, "nested deeper than"),
        (read_utts, '{"utts": {"u": "' + "x" * 20_000_000, "longer than 4,000,000"),
        (read_utts, '{"utts": {"u": {},\n"u": {}}}', ":2: the id u is repeated"),
        (read_utts, '{"utts": {"\\udc80": {}}}', "half a character"),
        (Preprocess.read, "process: [{type: delta, order: !!python/name:os.abort 2}]", "has a tag"),
    ],
    ids=lambda value: str(getattr(value, "__name__", value))[:20],
)
def test_limits(tmp_path, read, text, expected):
    (tmp_path / "file").write_text(text)
    with pytest.raises(InputError, match=expected):
        read(tmp_path / "file")
