"""Speak a text, or a translation, into a WAV file."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from espst.annotations.result import Result
from espst.base.errors import InputError, first_few
from espst.base.writing import is_stream, keeping_earlier
from espst.devices.options import DeviceOptions
from espst.devices.selection import choose_device
from espst.packs.discovery import open_with_vocoder
from espst.packs.manifest import PackManifest
from espst.translate.output_writer import OutputWriter
from espst.tts.options import SynthesisOptions
from espst.tts.text import TokenisedText, is_punctuation
from espst.tts.voice import CAPPED, Speech, Voice

logger = logging.getLogger(__name__)

_SUFFIX = ".spoken.wav"


def open_voice(
    model: Path, vocoder: Path | None, options: DeviceOptions, language: str | None = None
) -> Voice:
    with open_with_vocoder(PackManifest(model=model, vocoder=vocoder)) as experiment:
        own = experiment.manifest
        voice = Voice.load(own.model, own.vocoder, language or own.src_lang)
    return voice.to(choose_device(options))


def is_wav(name: str | Path) -> bool:
    return str(name).lower().endswith(".wav")


def _unreadable(tokenised: TokenisedText) -> str:
    return first_few([repr(c) for c in tokenised.unknown if not is_punctuation(c)], 20)


def _write(speech: Speech, path: Path, advice: str) -> None:
    with keeping_earlier(path) as file:
        file.write(speech.recording.wav())
    logger.info("%s: %.1f s of speech", path, speech.recording.seconds)
    if speech.capped:
        logger.warning("%s: %s; %s", path, CAPPED, advice)


def speak(
    voice: Voice, text: str, speaker: str | None, options: SynthesisOptions, to: Path
) -> None:
    """Synthesise a text. Unknown punctuation is skipped; other unknown characters are refused."""
    if not (is_wav(to) or is_stream(to)):
        raise InputError(f"--output: {to} is no name for speech; end it in .wav")
    voice.check(options)
    tokenised = voice.tokenise(text)
    if not voice.language and any(map(str.isdecimal, tokenised.unknown)):
        raise InputError(
            f"the model has not learnt to read {_unreadable(tokenised)}; "
            "give its language, such as --lang en, to have numbers spelt out"
        )
    if unreadable := _unreadable(tokenised):
        raise InputError(
            f"the model has not learnt to read {unreadable}; spell the text, and any numbers, "
            f"with {first_few(voice.front_end.characters, 100, ' ')}"
        )
    if not tokenised.pieces:
        raise InputError("the text has nothing to say; give some words")
    speech = voice.synthesise(tokenised, voice.speaker(speaker), options)
    _write(speech, to, "raise --length-cap, or train further")


def spoken_paths(files: Sequence[str], wav: Path | None, writer: OutputWriter) -> dict[str, Path]:
    """Map each recording to its output WAV: `wav` if given, or else one beside its text."""
    output = writer.output if writer.output and not is_stream(writer.output) else Path()
    folder = output if writer.is_folder else output.parent
    paths = {name: wav or folder / (Path(name).stem + _SUFFIX) for name in files}
    taken = {Path(name).resolve() for name in files}
    for path in paths.values():
        if path.resolve() in taken:
            raise InputError(f"{path}: is an input, or two would go there; give --output FOLDER/")
        taken.add(path.resolve())
    return paths


@dataclass(frozen=True)
class TranslationSpeaker:
    """Speaks translations. Unknown characters are skipped, as the user cannot correct them."""

    voice: Voice
    speaker: int
    paths: Mapping[str, Path]

    def speak(self, result: Result, language: str | None) -> None:
        """`language` is the translation's, if that is known."""
        voice = replace(self.voice, language=self.voice.language or language)
        tokenised = voice.tokenise("\n\n".join(segment.text for segment in result.segments))
        if unreadable := _unreadable(tokenised):
            logger.warning("%s: the synthesiser cannot read %s; left out", result.path, unreadable)
        speech = voice.synthesise(tokenised, self.speaker, SynthesisOptions())
        _write(speech, self.paths[str(result.path)], "give the text to `espst speak`")
