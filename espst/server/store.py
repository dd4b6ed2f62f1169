"""Keep the page's recordings, and their segments as the user has edited them, across restarts."""

import secrets
import shutil
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from espst.base.errors import InputError
from espst.base.formats import check_version
from espst.server.errors import Refusal

FORMAT = 1

Role = Literal["transcript", "translation"]
Seconds = Annotated[float, Field(ge=0, le=1e6)]
Text = Annotated[str, Field(max_length=100_000)]

_TABLES = f"""
CREATE TABLE IF NOT EXISTS documents (id TEXT PRIMARY KEY, content TEXT);
CREATE TABLE IF NOT EXISTS segments (
    revision INTEGER PRIMARY KEY AUTOINCREMENT, document TEXT, id TEXT, content TEXT,
    UNIQUE (document, id)
);
PRAGMA user_version = {FORMAT};
PRAGMA secure_delete = ON;
"""


class Row(BaseModel):
    """A segment on the page.

    Attributes:
        checked: the texts that a person has written or accepted. A draft never replaces them.
        written: a person's texts that were split or merged. A draft never replaces these either,
            but they are trained on only once they are checked again.
        pending: the stretch of sound to decode, while it waits for its drafts.
    """

    model_config = ConfigDict(allow_inf_nan=False)

    id: Annotated[str, Field(max_length=64)] = Field(default_factory=lambda: secrets.token_hex(8))
    start: Seconds
    end: Seconds
    speaker: Text = ""
    transcript: Text = ""
    translation: Text = ""
    nearest: Text = ""
    confidence: Annotated[float, Field(ge=0, le=1)] = 1.0
    checked: list[Role] = []
    written: list[Role] = []
    pending: tuple[Seconds, Seconds] | None = None

    @property
    def own_texts(self) -> set[str]:
        return {*self.checked, *self.written}

    @model_validator(mode="after")
    def _lasts(self) -> Self:
        if self.end <= self.start or (self.pending and self.pending[1] <= self.pending[0]):
            raise ValueError("a segment must end after it starts")
        return self


class Document(BaseModel):
    """A recording. `annotations` is the name of the file that came with it, if one did."""

    id: str = Field(default_factory=lambda: secrets.token_hex(12))
    name: str
    model: str
    seconds: float = 0.0
    annotations: str = ""
    created: float = Field(default_factory=time.time)
    is_segmented: bool = False


class Store:
    """A database, and a folder of files for each document. Any thread may use it."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder, self._lock, path = folder, threading.RLock(), folder / "documents.sqlite"
        path.touch(mode=0o600)
        try:
            self._db = sqlite3.connect(path, check_same_thread=False)
            check_version(self._db.execute("PRAGMA user_version").fetchone()[0], FORMAT, path)
            self._db.executescript(_TABLES)
        except sqlite3.DatabaseError as error:
            raise InputError(f"{path}: {error}; restore it, or give another --folder") from None

    def close(self) -> None:
        self._db.close()

    def folder_of(self, document: Document) -> Path:
        return self._folder / document.id

    def sound_of(self, document: Document) -> Path:
        return self.folder_of(document) / "sound.wav"

    def annotations_of(self, document: Document) -> Path:
        return self.folder_of(document) / f"annotations{Path(document.annotations).suffix.lower()}"

    @contextmanager
    def adding(self, document: Document) -> Iterator[None]:
        """Make its folder for the block, which must `save` it. If that fails, nothing is left."""
        self.folder_of(document).mkdir(mode=0o700)
        try:
            yield
        except BaseException:
            self.delete(document)
            raise

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            is_outermost = not self._db.in_transaction
            with self._db if is_outermost else nullcontext():
                if is_outermost:
                    self._db.execute("BEGIN")
                yield self._db

    def save(self, document: Document, rows: Iterable[Row] = ()) -> None:
        with self.transaction() as db:
            content = document.model_dump_json()
            db.execute("REPLACE INTO documents VALUES (?, ?)", (document.id, content))
            self.change(document, rows)

    def documents(self) -> list[Document]:
        """The newest comes first."""
        with self.transaction() as db:
            found = db.execute("SELECT content FROM documents").fetchall()
        return sorted(
            (Document.model_validate_json(own) for (own,) in found), key=lambda d: -d.created
        )

    def document(self, key: str) -> Document:
        with self.transaction() as db:
            found = db.execute("SELECT content FROM documents WHERE id = ?", (key,)).fetchone()
        if not found:
            raise Refusal(404, "there is no such recording; it may have been deleted")
        return Document.model_validate_json(found[0])

    def delete(self, document: Document) -> None:
        with self.transaction() as db:
            db.execute("DELETE FROM documents WHERE id = ?", (document.id,))
            db.execute("DELETE FROM segments WHERE document = ?", (document.id,))
        shutil.rmtree(self.folder_of(document), ignore_errors=True)

    def change(self, document: Document, rows: Iterable[Row], removed: Sequence[str] = ()) -> None:
        """A removed segment stays with no content, so that `changes` can report it."""
        contents = {own.id: own.model_dump_json() for own in rows} | dict.fromkeys(removed)
        with self.transaction() as db:
            self.document(document.id)
            db.executemany(
                "REPLACE INTO segments (document, id, content) VALUES (?, ?, ?)",
                ((document.id, *own) for own in contents.items()),
            )

    def changes(self, document: Document, since: int = 0) -> tuple[dict[str, Row | None], int]:
        """Return the segments that have changed after a revision, by id, and the latest one."""
        query = "SELECT id, content, revision FROM segments WHERE document = ? AND revision > ?"
        with self.transaction() as db:
            found = db.execute(query, (document.id, since)).fetchall()
        rows = {key: own and Row.model_validate_json(own) for key, own, _ in found}
        return rows, max((revision for *_, revision in found), default=since)

    def rows(self, document: Document) -> list[Row]:
        rows = filter(None, self.changes(document)[0].values())
        return sorted(rows, key=lambda own: (own.start, own.end))

    def row(self, document: Document, key: str) -> Row | None:
        query = "SELECT content FROM segments WHERE document = ? AND id = ?"
        with self.transaction() as db:
            found = db.execute(query, (document.id, key)).fetchone()
        return Row.model_validate_json(found[0]) if found and found[0] else None
