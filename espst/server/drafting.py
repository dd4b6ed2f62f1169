"""Find a document's segments and draft their texts, in the background."""

import logging
import math
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field

from espst.annotations.segments import Segment
from espst.server.errors import as_refusal
from espst.server.service import Service
from espst.server.sounds import seconds_in, stretch_of
from espst.server.store import Document, Role, Row, Store
from espst.translate.clips import GivenSegment, Segmentation
from espst.translate.engine import Engine
from espst.translate.recordings import joined

logger = logging.getLogger(__name__)

_AT_ONCE = 4  # documents
_ROLES: dict[str, Role] = {"transcribe": "transcript", "translate": "translation"}


@dataclass
class _Job:
    stop: threading.Event = field(default_factory=threading.Event)
    future: Future[None] | None = None
    error: str = ""


class Drafter:
    """What is left to do is in the store, so any job can be stopped and started again."""

    def __init__(self, service: Service, store: Store) -> None:
        self._service, self._store, self._jobs = service, store, dict[str, _Job]()
        self._threads = ThreadPoolExecutor(_AT_ONCE)

    def start(self, document: Document) -> None:
        engine = self._service.model(document.model).engine
        self.stop(document)
        self._jobs[document.id] = job = _Job()
        job.future = self._threads.submit(self._run, document, engine, job)

    def wake(self, document: Document) -> None:
        """Draft rows that an edit has left waiting, unless the user has cancelled the job."""
        if (job := self._jobs.get(document.id)) and job.future and job.future.done():
            self.start(document)

    def stop(self, document: Document) -> None:
        if job := self._jobs.pop(document.id, None):
            job.stop.set()

    def state(self, document: Document) -> dict[str, object]:
        job = self._jobs.get(document.id, _Job())
        return {"drafting": bool(job.future and not job.future.done()), "error": job.error}

    def close(self) -> None:
        for job in self._jobs.values():
            job.stop.set()
        self._threads.shutdown(cancel_futures=True)

    def _run(self, document: Document, engine: Engine, job: _Job) -> None:
        try:
            with suppress(CancelledError):
                if not document.is_segmented:
                    self._segment(document, engine, job.stop)
                # A row that is edited meanwhile is left for the next round.
                while not job.stop.is_set() and (rows := self._waiting(document)):
                    self._draft(document, rows, engine, job.stop)
        except Exception as error:
            if not job.stop.is_set():  # or else its files may just have been deleted
                job.error = as_refusal(error).detail
                logger.warning("%r: %r", document.name, error)

    def _segment(self, document: Document, engine: Engine, stop: threading.Event) -> None:
        path = self._store.sound_of(document)
        source = self._service.watched(stretch_of(path, document.name), stop)
        rows = [
            Row(start=round(cut.start, 3), end=round(cut.end, 3), pending=(cut.first, cut.last))
            for cut in Segmentation.of(source, engine.segmenter).cuts
        ]
        done = document.model_copy(update={"is_segmented": True, "seconds": seconds_in(path)})
        with self._store.transaction():
            if not self._store.document(document.id).is_segmented:
                self._store.save(done, rows)

    def _waiting(self, document: Document) -> list[Row]:
        return [row for row in self._store.rows(document) if row.pending]

    def _draft(
        self, document: Document, rows: list[Row], engine: Engine, stop: threading.Event
    ) -> None:
        roles, typed, heard = {_ROLES[task] for task in engine.tasks}, [], []
        for row in rows:
            if roles <= row.own_texts:
                self._fill(document, row, {})
            elif "transcript" in row.own_texts and engine.reads_text:
                typed.append(row)
            else:
                heard.append(row)
        translations = self._service.translate(engine, [row.transcript for row in typed], stop)
        for row, own in zip(typed, translations, strict=True):
            self._fill(document, row, _drafts(engine, {"translate": own}, row.transcript))
        # Only a model with CTC transcribes in the same pass as it translates.
        tasks = engine.tasks[-1:] if engine.aligns else engine.tasks
        passes = (self._decoded(document, heard, engine, task, stop) for task in tasks)
        for row, *found in zip(heard, *passes, strict=True):
            self._fill(document, row, _drafts(engine, dict(zip(tasks, found, strict=True))))

    def _decoded(
        self, document: Document, rows: list[Row], engine: Engine, task: str, stop: threading.Event
    ) -> Iterator[Segment]:
        """Yield each row's segment in turn. Only the stretch that the rows lie in is read."""
        if not (spans := [row.pending for row in rows if row.pending]):
            return
        offset, end = math.floor(min(spans)[0]), math.ceil(max(last for _, last in spans))
        source = stretch_of(self._store.sound_of(document), document.name, offset, end)
        given = [GivenSegment(a - offset, b - offset, "", f"at {a:.1f} s") for a, b in spans]
        segmentation = Segmentation.of(self._service.watched(source, stop), engine.segmenter, given)
        decoded = self._service.decode(engine, segmentation, task, stop)
        pairs = zip(segmentation.cuts, decoded, strict=True)
        counts = Counter(cut.given for cut in segmentation.cuts)
        parts = defaultdict[int, list[Segment | None]](list)
        for index, own in enumerate(given):
            while len(parts[index]) < counts[index]:
                cut, segment = next(pairs)
                parts[cut.given].append(segment)
            yield joined(own, [*filter(None, parts.pop(index, []))])

    def _fill(self, document: Document, asked: Row, drafts: dict[str, object]) -> None:
        """The user may have changed the row since it was `asked` for."""
        with self._store.transaction():
            if self._store.row(document, asked.id) == asked:
                new = {name: own for name, own in drafts.items() if name not in asked.own_texts}
                self._store.change(document, [asked.model_copy(update={**new, "pending": None})])


def _drafts(engine: Engine, by_task: dict[str, Segment], typed: str = "") -> dict[str, object]:
    texts: dict[str, str] = {_ROLES[task]: own.text for task, own in by_task.items()}
    if (own := by_task.get("translate")) and own.transcript is not None:
        texts = {"transcript": own.transcript, "translation": own.transcript and own.text}
    nearest = engine.memory and engine.memory.nearest(typed or texts.get("transcript", ""))
    confidence = min(own.confidence for own in by_task.values())
    return {**texts, "nearest": nearest or "", "confidence": confidence}
