"""The routes that the page calls. They are not for other programs, and may change."""

import shutil
import threading
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Body, Depends, Form, Query, Request, Response, UploadFile
from fastapi.responses import FileResponse
from pydantic import BaseModel

from espst.annotations.formats import SUFFIXES
from espst.base.errors import InputError, first_few
from espst.corpus.options import ReadingOptions
from espst.server import importing
from espst.server.drafting import Drafter
from espst.server.exporting import Format, export
from espst.server.service import Service
from espst.server.sounds import peaks_of, seconds_in, write_sound
from espst.server.store import Document, Role, Row, Store
from espst.translate.aligning import check_lines


class Upload(BaseModel):
    recording: UploadFile
    annotations: UploadFile | None = None
    model: str | None = None
    transcript_tier: str | None = None
    translation_tier: str | None = None
    subtitles: Role = "transcript"


class Edits(BaseModel):
    changed: list[Row] = []
    removed: list[str] = []


def library_routes(service: Service, store: Store, drafter: Drafter) -> APIRouter:
    router = APIRouter(prefix="/documents")

    @router.get("")
    def documents() -> list[Document]:
        return store.documents()

    @router.post("")
    async def add(request: Request, form: Annotated[Upload, Form()]) -> Document:
        document = await service.run(request, lambda left: _added(service, store, form, left))
        drafter.start(document)
        return document

    @router.delete("/{key}", status_code=204)
    def delete(key: str) -> None:
        drafter.stop(document := store.document(key))
        store.delete(document)

    return router


def editing_routes(service: Service, store: Store, drafter: Drafter) -> APIRouter:
    router = APIRouter(prefix="/documents/{key}")
    found = Depends(store.document)

    @router.get("")
    def changes(since: Annotated[int, Query(ge=0, lt=2**62)] = 0, own: Document = found) -> Any:
        state = drafter.state(own)  # first, so that a finished job's rows are all there
        rows, revision = store.changes(own, since)
        return {"document": store.document(own.id), "rows": rows, "revision": revision, **state}

    @router.patch("", status_code=204)
    def edit(edits: Edits, own: Document = found) -> None:
        store.change(own, edits.changed, edits.removed)
        if any(row.pending for row in edits.changed):
            drafter.wake(own)

    @router.put("/drafting", status_code=204)
    def start(own: Document = found) -> None:
        drafter.start(own)

    @router.delete("/drafting", status_code=204)
    def stop(own: Document = found) -> None:
        drafter.stop(own)

    @router.post("/translation")
    async def translate(
        request: Request, transcript: Annotated[str, Body(embed=True)], own: Document = found
    ) -> dict[str, Any]:
        if not (engine := service.model(own.model).engine).reads_text:
            raise InputError(f"{own.model} cannot translate text; type the translation")
        check_lines([transcript], "the transcript")
        (draft,) = await service.run(
            request, lambda x: [*service.translate(engine, [transcript], x)]
        )
        return {"translation": draft.text, "confidence": draft.confidence}

    return router


def file_routes(store: Store) -> APIRouter:
    router = APIRouter(prefix="/documents/{key}")
    found = Depends(store.document)

    @router.get("/sound")
    def sound(own: Document = found) -> Response:
        headers = _attachment(own, ".wav")
        return FileResponse(store.sound_of(own), media_type="audio/wav", headers=headers)

    @router.get("/peaks")
    def peaks(own: Document = found) -> Response:
        return Response(peaks_of(store.sound_of(own)), media_type="application/octet-stream")

    @router.get("/download")
    def download(
        format: Format, subtitles: Role = "translation", own: Document = found
    ) -> Response:
        # ELAN and Praat files get another name, so that they never replace the user's own.
        is_copy = Path(own.annotations).suffix.lower() == SUFFIXES[format].lower()
        headers = _attachment(own, "-corrected" * is_copy + SUFFIXES[format])
        content = export(store, own, format, subtitles)
        return Response(content, media_type="application/octet-stream", headers=headers)

    return router


def _attachment(document: Document, ending: str) -> dict[str, str]:
    name = quote(Path(document.name).stem + ending, safe="")
    return {"Content-Disposition": f"attachment; filename*=UTF-8''{name}"}


def _name_of(file: UploadFile) -> str:
    name = " ".join(PureWindowsPath(file.filename or "").name.replace("\0", "").splitlines())
    return name[-200:] if name.strip(". ") else "recording"


def _added(service: Service, store: Store, form: Upload, left: threading.Event) -> Document:
    document = Document(name=_name_of(form.recording), model=service.model(form.model).name)
    document.annotations = _name_of(form.annotations) if form.annotations else ""
    if form.annotations and store.annotations_of(document).suffix not in importing.SUFFIXES:
        known = first_few(importing.SUFFIXES, between=" or ")
        raise InputError(f"{document.annotations}: is of no known kind; give a file ending {known}")
    with store.adding(document):
        source = service.upload(form.recording.file, document.name, left)
        write_sound(source, store.sound_of(document))
        document.seconds = seconds_in(store.sound_of(document))
        rows = _imported(store, document, form)
        document.is_segmented = bool(rows)
        store.save(document, rows)
    return document


def _imported(store: Store, document: Document, form: Upload) -> list[Row]:
    if not form.annotations:
        return []
    with (path := store.annotations_of(document)).open("wb") as file:
        shutil.copyfileobj(form.annotations.file, file)
    tiers = ReadingOptions(
        transcript_tier=form.transcript_tier or None, translation_tier=form.translation_tier or None
    )
    try:
        return importing.read_rows(path, document.name, document.seconds, tiers, form.subtitles)
    except InputError as error:  # which should name the user's file, and the page's fields
        message = str(error).replace(str(path), document.annotations)
        for role in ("transcript", "translation"):
            message = message.replace(f"--{role}-tier", f"the {role} tier")
        raise InputError(message.replace("--segments-tier", "the transcript tier")) from None
