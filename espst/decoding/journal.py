"""Keep results as they are found, so that an interrupted decoding can go on."""

import hashlib
import json
import logging
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from torch import nn

import espst
from espst.base.checkpoint import weights_digest
from espst.base.locking import file_lock
from espst.base.writing import is_stream, naming_errors
from espst.data.inputs import file_of
from espst.data.utterances import Utterances

logger = logging.getLogger(__name__)

FORMAT = 1


def system_digest(models: Iterable[nn.Module], settings: object, files: Iterable[Path]) -> str:
    """Identify what decodes. Models count by their weights, since a recipe averages them anew."""
    system = espst.__version__, settings, weights_digest(model.state_dict() for model in models)
    digest = hashlib.sha256(json.dumps(system, sort_keys=True).encode())
    for file in files:
        digest.update(file.read_bytes())
    return digest.hexdigest()[:16]


def input_digest(utterances: Utterances) -> str:
    """Identify what is decoded. Feature files count by their sizes and times."""
    digest, files = hashlib.sha256(), set()
    for u in utterances:
        digest.update(repr((u.id, u.location, u.speaker, u.target.entry, u.source.entry)).encode())
        files.add(file_of(u.location, u.filetype))
    for file in sorted(files):
        with suppress(OSError, ValueError):  # reading the features will name it
            status = file.stat()
            digest.update(f"{status.st_size} {status.st_mtime_ns}".encode())
    return digest.hexdigest()[:16]


class Journal:
    """Lines of JSON: first the fingerprint, and then `[id, entry]` for each utterance."""

    def __init__(self, file: BinaryIO, fingerprint: str) -> None:
        self._file = file
        self._places: dict[str, int] = {}
        header = {"format": FORMAT, "fingerprint": fingerprint}
        file.seek(0)
        if upgrade(file.readline()) == header:
            file.truncate(self._read_whole_lines())
        else:
            file.truncate(0)
            file.write(_line(header))

    def _read_whole_lines(self) -> int:
        """Return where they end; a kill may have torn the last."""
        place = self._file.tell()
        for line in self._file:
            try:
                key, _ = json.loads(line if line.endswith(b"\n") else b"")
            except (ValueError, TypeError):
                break
            self._places[key], place = place, place + len(line)
        return place

    def __len__(self) -> int:
        return len(self._places)

    def __contains__(self, key: str) -> bool:
        return key in self._places

    def add(self, entries: Mapping[str, Any]) -> None:
        self._file.seek(0, os.SEEK_END)
        for key, entry in entries.items():
            self._places[key] = self._file.tell()
            self._file.write(_line([key, entry]))
        self._file.flush()

    def entries(self) -> Iterator[tuple[str, Any]]:
        """Yield them in the order of their ids."""
        for key in sorted(self._places):
            self._file.seek(self._places[key])
            yield key, json.loads(self._file.readline())[1]


def upgrade(first_line: bytes) -> object:
    """Return the header of a journal of any version as today's, or None to decode afresh."""
    with suppress(ValueError):
        match json.loads(first_line) if first_line.endswith(b"\n") else None:
            case {"format": 1, "fingerprint": str(fingerprint)}:
                return {"format": FORMAT, "fingerprint": fingerprint}
    return None


def _line(content: object) -> bytes:
    return json.dumps(content).encode() + b"\n"


def journal_path(result: Path) -> Path:
    return result.with_name(f".{result.name[:200]}.journal")


@contextmanager
def open_journal(result: Path, fingerprint: str) -> Iterator[Journal]:
    """Open the hidden journal beside a result. It is removed once the block has succeeded."""
    if is_stream(result):
        with tempfile.TemporaryFile() as scratch:
            yield Journal(scratch, fingerprint)
        return
    path = journal_path(result)
    path.parent.mkdir(parents=True, exist_ok=True)
    busy = f"{result}: another decoding is writing it; wait, or give another --result-label"
    with naming_errors(result), file_lock(path.with_suffix(".lock"), busy):
        with path.open("a+b") as file:
            if journal := Journal(file, fingerprint):
                logger.info("%s: continuing after %d utterances", result, len(journal))
            try:
                yield journal
            except BaseException:
                if not journal:
                    file.close()  # Windows removes no file that is open
                    path.unlink()
                raise
        path.unlink()
