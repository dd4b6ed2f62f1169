"""The routes of OpenAI's audio API."""

import math
import threading
import time
import zlib
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, Request, Response, UploadFile
from fastapi.responses import JSONResponse, PlainTextResponse
from pydantic import BaseModel, Field

from espst.annotations.result import Result
from espst.annotations.segments import Segment
from espst.server.errors import Refusal
from espst.server.service import Service, special_characters
from espst.translate.clips import Segmentation
from espst.translate.recordings import result_of


class AudioRequest(BaseModel):
    """Other fields, such as `prompt` and `temperature`, are accepted and have no effect."""

    file: UploadFile
    model: str
    language: str | None = None
    response_format: Literal["json", "text", "srt", "vtt", "verbose_json"] = "json"
    granularities: list[Literal["word", "segment"]] = Field([], alias="timestamp_granularities[]")
    stream: bool = False


def openai_routes(service: Service) -> APIRouter:
    router, started = APIRouter(prefix="/v1"), int(time.time())

    @router.get("/models")
    async def models() -> dict[str, Any]:
        return {"object": "list", "data": [await model(name) for name in service.models]}

    @router.get("/models/{name}")
    async def model(name: str) -> dict[str, Any]:
        engine = service.model(name).engine
        return {"id": name, "object": "model", "created": started, "owned_by": "espst"} | {
            "tasks": engine.tasks,
            "translates_text": engine.reads_text,
            "characters": {task: special_characters(engine, task) for task in engine.tasks},
        }

    @router.post("/audio/transcriptions")
    async def transcribe(request: Request, form: Annotated[AudioRequest, Form()]) -> Response:
        return await service.run(request, lambda left: _answer(service, form, "transcribe", left))

    @router.post("/audio/translations")
    async def translate(request: Request, form: Annotated[AudioRequest, Form()]) -> Response:
        return await service.run(request, lambda left: _answer(service, form, "translate", left))

    return router


def _answer(service: Service, form: AudioRequest, task: str, left: threading.Event) -> Response:
    engine, kind = service.model(form.model, task).engine, form.response_format
    if form.stream:
        raise Refusal(400, "results are not streamed here; use /v1/live", "unsupported", "stream")
    if "word" in form.granularities and kind != "verbose_json":
        message = "word times need response_format verbose_json"
        raise Refusal(400, message, "invalid_value", "timestamp_granularities")
    source = service.upload(form.file.file, form.file.filename or "the file", left)
    segmentation = Segmentation.of(source, engine.segmenter)
    decoded = [*service.decode(engine, segmentation, task, left, form.language)]
    result = result_of(engine, segmentation, decoded, task)
    if kind == "text":
        return PlainTextResponse(f"{result.text}\n")
    if kind in ("srt", "vtt"):
        return PlainTextResponse(result.srt() if kind == "srt" else result.vtt())
    spoken = form.language if task == "transcribe" else None
    language = engine.builder.detokeniser(task).language or spoken or "und"
    usage = {"type": "duration", "seconds": math.ceil(result.duration)}
    details = _details(result, language, form.granularities) if kind == "verbose_json" else {}
    return JSONResponse({"text": result.text, **details, "usage": usage})


def _details(result: Result, language: str, granularities: list[Any]) -> dict[str, Any]:
    details: dict[str, Any] = {"task": result.task, "language": language}
    if "word" in granularities:
        # A joined model times the words of its transcript, which are not those of its translation.
        timed = (own.words for own in result.segments if own.transcript is None)
        words = (word for own in timed for word in own)
        details["words"] = [{"word": w.text, "start": w.start, "end": w.end} for w in words]
    if "segment" in granularities or not granularities:
        details["segments"] = [_segment(*own) for own in enumerate(result.segments)]
    return details | {"duration": result.duration}


def _segment(number: int, segment: Segment) -> dict[str, Any]:
    text = segment.text.encode()
    return {
        "id": number,
        "seek": round(100 * segment.start),
        "start": segment.start,
        "end": segment.end,
        "text": segment.text,
        "tokens": [],
        "temperature": 0.0,
        "avg_logprob": math.log(max(segment.confidence, 1e-4)),
        "compression_ratio": len(text) / len(zlib.compress(text)),
        "no_speech_prob": 0.0,
    }
