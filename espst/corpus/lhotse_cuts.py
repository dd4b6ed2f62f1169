"""Turn one of lhotse's cuts into a plain record for each of its supervisions."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple


class Command(NamedTuple):
    """A shell command that prints the audio."""

    text: str


def supervised_clips(cut: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Raises ValueError for a cut that is not a stretch of a recording as it is stored."""
    recording = cut.get("recording") or {}
    if not recording.get("sources") or recording.get("transforms"):
        raise ValueError(
            "the cut is mixed, padded or perturbed, or has no recording; give the cuts from before "
            "that step"
        )
    for supervision in cut["supervisions"]:
        custom = {**(cut.get("custom") or {}), **(supervision.get("custom") or {})}
        yield {
            **custom,
            **_audio(recording, supervision.get("channel", cut.get("channel", 0))),
            "text": supervision.get("text"),
            "speaker": supervision.get("speaker"),
            "offset": cut["start"] + supervision["start"],
            "duration": supervision["duration"],
        }


def _audio(recording: Mapping[str, Any], channels: int | list[int]) -> dict[str, Any]:
    wanted = channels if isinstance(channels, list) else [channels]
    sources = (own for own in recording["sources"] if wanted[0] in own["channels"])
    if not (source := next(sources, None)) or source["type"] not in ("file", "command"):
        raise ValueError("its audio is neither a file nor a command; save it with save_audios()")
    is_one_of_several = len(wanted) == 1 < len(source["channels"])
    channel = source["channels"].index(wanted[0]) if is_one_of_several else -1
    audio = Command(source["source"]) if source["type"] == "command" else source["source"]
    return {"audio": audio, "channel": channel}
