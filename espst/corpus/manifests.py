"""Find and read the manifests of fairseq, NeMo, lhotse, Common Voice and Hugging Face."""

import csv
import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from espst.base.errors import InputError, first_few
from espst.base.lines import split_lines
from espst.base.reading import MAX_LINE, numbered_lines, read_text
from espst.corpus.entries import Languages
from espst.corpus.shipped import split_in

Record = tuple[str, dict[str, Any]]  # where it is, and its fields

_FAIRSEQ, _COMMON_VOICE = {"audio", "n_frames"}, {"client_id", "path", "sentence"}
_JSON_KEYS = "audio_filepath", "file_name", "supervisions", "tracks"
_COVOST = re.compile(r"covost_v2\.(?P<source>[\w-]+)_(?P<target>[\w-]+)\.tsv")


def find_manifests(corpus: Path, asked: Languages) -> list[Path]:
    """Return none for an ordinary table, or for a folder of recordings with subtitles."""
    if not corpus.is_dir():
        is_json = corpus.name.lower().endswith((".jsonl", ".jsonl.gz", ".json"))
        return [corpus] * (is_json or (corpus.suffix != ".csv" and _is_manifest(corpus)))
    files = [path for depth in ("*", "*/*", "*/*/*") for path in sorted(corpus.glob(depth))]
    files = [own for own in files if not re.search(r"(^|/)\.", own.relative_to(corpus).as_posix())]
    if any(path.suffix.lower() in (".srt", ".vtt") for path in files):
        return []
    found = list(filter(_is_manifest, files))
    # One that is damaged from its first line on must not drop out of the corpus in silence.
    kinds = {(path.parent, path.suffix) for path in found}
    alike = (own for own in files if (own.parent, own.suffix) in kinds and split_in(own.name)[0])
    for path in set(alike) - set(found):
        next(read_records(path), None)
    if covost := [path for path in found if _COVOST.fullmatch(path.name)]:
        return [_covost_of(covost, asked)]
    for_st = [path for path in found if re.search(r"_st(_|$)", path.stem)]  # fairseq also has _asr
    return for_st or found


def _covost_of(files: Sequence[Path], asked: Languages) -> Path:
    def fits(path: Path) -> bool:
        pairs = zip(asked, covost_languages(path), strict=True)
        return all(wanted in (None, own) for wanted, own in pairs)

    if len(chosen := list(filter(fits, files))) != 1:
        names = first_few([path.name for path in files])
        raise InputError(f"{files[0].parent}: has {names}; choose one by --src-lang and --tgt-lang")
    return chosen[0]


def covost_languages(path: Path) -> Languages:
    return Languages(*match.groups()) if (match := _COVOST.fullmatch(path.name)) else Languages()


def _is_manifest(path: Path) -> bool:
    if path.suffix == ".parquet" or path.name == "metadata.csv" or _COVOST.fullmatch(path.name):
        return path.is_file()
    with suppress(InputError, OSError, StopIteration):
        if path.suffix == ".tsv":
            headings = {*next(numbered_lines(path))[1].split("\t")}
            return headings >= _FAIRSEQ or headings >= _COMMON_VOICE
        if path.name.endswith((".jsonl", ".jsonl.gz", ".json")):
            return any(map(next(_json_lines(path))[1].__contains__, _JSON_KEYS))
    return False


def read_records(path: Path) -> Iterator[Record]:
    if path.suffix == ".parquet":
        return _parquet_rows(path)
    if _COVOST.fullmatch(path.name):
        return _covost_rows(path)
    return {".tsv": _tab_rows, ".csv": _csv_rows}.get(path.suffix, _json_lines)(path)


def _text_lines(path: Path) -> Iterator[tuple[int, str | bytes]]:
    if path.suffix != ".gz":
        yield from numbered_lines(path)
        return
    try:
        with gzip.open(path) as file:
            lines = enumerate(iter(lambda: file.readline(MAX_LINE), b""), 1)
            yield from ((number, line) for number, line in lines if line.strip())
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{path}: is damaged; copy or download it again") from None


def _json_lines(path: Path) -> Iterator[Record]:
    for number, line in _text_lines(path):
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise InputError(f"{path}:{number}: is not a JSON object; write one on each line")
        yield f"{path}:{number}", record


def _tab_rows(path: Path) -> Iterator[Record]:
    """Their writers quote nothing. fairseq's puts a backslash before a quote or a backslash."""
    heading, *lines = split_lines(read_text(path)) or [""]
    names = heading.split("\t")
    for number, line in enumerate(lines, 2):
        cells = line.split("\t")
        if {*names} >= _FAIRSEQ:
            cells = [
                re.sub(r'\\(["\\\t])', r"\1", own)
                for own in re.findall(r"((?:\\.|[^\t])*)\t", f"{line}\t")
            ]
        if any(cells[len(names) :]):
            raise InputError(
                f"{path}:{number}: has {len(cells)} cells, but the header {len(names)}"
            )
        if line.strip():
            yield f"{path}:{number}", dict(zip(names, cells, strict=False))


def _csv_rows(path: Path) -> Iterator[Record]:
    reader = csv.DictReader(io.StringIO(read_text(path), newline=None), strict=True)
    try:
        for row in reader:
            if None in row:
                raise csv.Error("it has more cells than the header")
            yield f"{path}:{reader.line_num}", row
    except csv.Error as error:
        raise InputError(f"{path}:{reader.line_num}: {error}; check its quotes") from None


def _covost_rows(path: Path) -> Iterator[Record]:
    """Join the translations to Common Voice's clips, in the sets of the published results."""
    places = path.parent, path.parent / str(covost_languages(path).source)
    if not (table := next(filter(Path.is_file, (own / "validated.tsv" for own in places)), None)):
        raise InputError(
            f"{path}: needs Common Voice's validated.tsv and clips; put it beside them"
        )
    clips = {row.get("path"): row for _, row in _tab_rows(table)}
    for where, row in _tab_rows(path):
        if row.get("split") not in ("dev_covost", "test_covost"):
            audio = (table.parent / "clips" / row.get("path", "")).relative_to(path.parent)
            own = {"path": str(audio), "split": row.get("split", "").removesuffix("_covost")}
            yield where, clips.get(row.get("path"), {}) | row | own


def _parquet_rows(path: Path) -> Iterator[Record]:
    try:
        from pyarrow import ArrowException, parquet
    except ImportError:
        raise InputError(f"{path}: needs pyarrow; install espst's extra `parquet`") from None
    try:
        with parquet.ParquetFile(path) as file:
            rows = (row for batch in file.iter_batches(64) for row in batch.to_pylist())
            yield from ((f"{path}: row {number}", row) for number, row in enumerate(rows, 1))
    except (ArrowException, OSError):
        raise InputError(
            f"{path}: is damaged, or a Git LFS pointer; download it again, or run `git lfs pull`"
        ) from None
