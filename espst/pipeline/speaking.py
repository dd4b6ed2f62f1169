"""Speak a text, or a translation, into a WAV file."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from espst.base.device import choose_device
from espst.base.errors import InputError, first_few
from espst.base.writing import is_stream, open_whole
from espst.inference.voice import CAPPED, Speech, Voice
from espst.models.tts.options import SpeakingOptions
from espst.pipeline.delivery import Delivery
from espst.pipeline.discovery import with_vocoder
from espst.pipeline.options import Contents
from espst.pipeline.result import Result
from espst.text.speakable import Script, is_punctuation

logger = logging.getLogger(__name__)

_SUFFIX = ".spoken.wav"


def open_voice(model: Path, vocoder: Path | None, ngpu: int) -> Voice:
    with with_vocoder(Contents(model=model, vocoder=vocoder)) as experiment:
        voice = Voice.load(experiment.contents.model, experiment.contents.vocoder)
    return voice.to(choose_device(ngpu))


def is_wav(name: str | Path) -> bool:
    return str(name).lower().endswith(".wav")


def _unreadable(script: Script) -> str:
    return first_few([repr(c) for c in script.unknown if not is_punctuation(c)], 20)


def _write(speech: Speech, path: Path, advice: str) -> None:
    with open_whole(path) as file:
        file.write(speech.recording.wav())
    logger.info("%s: %.1f s of speech", path, speech.recording.seconds)
    if speech.capped:
        logger.warning("%s: %s; %s", path, CAPPED, advice)


def speak(voice: Voice, text: str, speaker: str | None, options: SpeakingOptions, to: Path) -> None:
    """Punctuation that the model has not learnt is passed over; other characters are refused."""
    if not (is_wav(to) or is_stream(to)):
        raise InputError(f"--output: {to} is no name for speech; end it in .wav")
    voice.check(options)
    script = voice.script(text)
    if unreadable := _unreadable(script):
        raise InputError(
            f"the model has not learnt to read {unreadable}; spell the text, and any numbers, "
            f"with {first_few(voice.alphabet.characters, 100, ' ')}"
        )
    if not script.pieces:
        raise InputError("the text has nothing to say; give some words")
    speech = voice.say(script, voice.speaker(speaker), options)
    _write(speech, to, "raise --length-cap, or train further")


def spoken_paths(files: Sequence[str], wav: Path | None, delivery: Delivery) -> dict[str, Path]:
    """Say where each recording's translation is spoken: into `wav`, or else beside its text."""
    output = delivery.output if delivery.output and not is_stream(delivery.output) else Path()
    folder = output if delivery.is_folder else output.parent
    paths = {name: wav or folder / (Path(name).stem + _SUFFIX) for name in files}
    taken = {Path(name).resolve() for name in files}
    for path in paths.values():
        if path.resolve() in taken:
            raise InputError(f"{path}: is an input, or two would go there; give --output FOLDER/")
        taken.add(path.resolve())
    return paths


@dataclass(frozen=True)
class Reader:
    """Reads translations aloud. The user did not write them, so no character is refused."""

    voice: Voice
    speaker: int
    paths: Mapping[str, Path]

    def read(self, result: Result) -> Result:
        script = self.voice.script("\n\n".join(segment.text for segment in result.segments))
        if unreadable := _unreadable(script):
            logger.warning("%s: the synthesiser cannot read %s; left out", result.path, unreadable)
        speech = self.voice.say(script, self.speaker, SpeakingOptions())
        _write(speech, self.paths[str(result.path)], "give the text to `espst speak`")
        return result
