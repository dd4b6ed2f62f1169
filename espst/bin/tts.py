"""Commands that train, use and score synthesisers. Each imports torch only once it runs."""

import sys
from dataclasses import dataclass
from pathlib import Path

from espst.audio import extraction
from espst.base.errors import InputError
from espst.base.options import argument, option
from espst.base.system import reuse_freed_memory
from espst.base.writing import output_file
from espst.bin.features import PlaceOptions
from espst.bin.models import run_training
from espst.decoding.options import InferenceOptions
from espst.devices.options import DeviceOptions
from espst.kaldi.config import read_config
from espst.kaldi.datadir import DataDir
from espst.kaldi.feature_store import StoreOptions
from espst.packs.manifest import PackManifest
from espst.tts.options import SynthesisOptions, TtsTrainOptions
from espst.tts.spectrogram import SpectrogramExtractor, SpectrogramOptions

_SPEECH = "speech.wav"


@dataclass(frozen=True, kw_only=True)
class SpectraOptions(PlaceOptions):
    spectra_config: Path = option("the rate and the frames", Path("conf/spectra.conf"))
    store: StoreOptions


def make_spectra(options: SpectraOptions) -> None:
    front_end = SpectrogramExtractor(read_config(SpectrogramOptions, options.spectra_config))
    data, folder = DataDir.read(options.datadir), options.featdir or options.datadir / "data"
    extraction.extract(data, folder, front_end, options.store)
    front_end.spectrogram.write_beside(extraction.archive_stem(data, folder, front_end))


def tts_train(options: TtsTrainOptions) -> None:
    run_training(tts_train, options)


@dataclass(frozen=True, kw_only=True)
class VoiceOptions(DeviceOptions):
    """The voice"""

    model: Path = option("a synthesiser: its pack, folder or file")
    vocoder: Path | None = option("one to use instead of the model's own", None, bare=True)
    speaker: str | None = option("whose voice, if it has several", None)
    lang: str | None = option("the language to spell numbers in; by default the model's", None)
    speaking: SynthesisOptions


@dataclass(frozen=True, kw_only=True)
class SpeakOptions:
    text: list[str] = argument("what to say; - reads standard input")
    output: str = option("the file to write", _SPEECH, aliases=("-o",))
    voice: VoiceOptions


def speak(options: SpeakOptions) -> None:
    from espst.tts import speak

    own, text = options.voice, " ".join(options.text)
    voice = speak.open_voice(own.model, own.vocoder, own, own.lang)
    if text == "-":
        text = sys.stdin.buffer.read().decode("utf-8-sig", "replace")
    speak.speak(voice, text, own.speaker, own.speaking, output_file(options.output, _SPEECH))


@dataclass(frozen=True, kw_only=True)
class TtsDecodeOptions:
    """Data"""

    json: Path = option("a data.json: its texts, or for a vocoder as --model, its spectra")
    out: Path = option("the folder for wav/, wav.scp and data.json")
    voice: VoiceOptions


def tts_decode(options: TtsDecodeOptions) -> None:
    from espst.devices.selection import choose_device
    from espst.packs.discovery import open_with_vocoder
    from espst.tts import synthesise_json
    from espst.tts.loading import load_tts_model
    from espst.tts.vocoder import Vocoder
    from espst.tts.voice import Voice

    own, device = options.voice, choose_device(options.voice)
    with open_with_vocoder(PackManifest(model=own.model, vocoder=own.vocoder)) as experiment:
        path, vocoder = experiment.manifest.model, experiment.manifest.vocoder
        if isinstance(model := load_tts_model(path), Vocoder):
            if vocoder or own.speaker or own.speaking.speed != 1:
                raise InputError(f"{path}: is a vocoder; remove --vocoder, --speaker and --speed")
            jobs = synthesise_json.resynthesis_jobs(model.to(device), options.json, own.speaking)
        else:
            voice = Voice.load(path, vocoder, own.lang or experiment.manifest.src_lang).to(device)
            jobs = synthesise_json.synthesis_jobs(voice, options.json, own.speaker, own.speaking)
    synthesise_json.synthesise(jobs, options.out)


@dataclass(frozen=True, kw_only=True)
class ScoreOptions:
    dir: Path = argument("a folder with a wav.scp, as tts_decode.py writes")
    text: Path = argument("a table of what each utterance should say")
    judge: str = option("the recogniser: a Whisper model, or a pack", "openai/whisper-small")
    spell_digits: bool = option("count each numeral as an English word: 31 as three one", False)
    out: Path | None = option("the folder for result.wrd.txt and its kin; by default DIR", None)
    summary: Path | None = option("a summary.json to record the scores in", None)
    set: str | None = option("the name to record them under; by default the folder's", None)
    run: InferenceOptions


def score_synthesis(options: ScoreOptions) -> None:
    from espst.evaluation.summary import update_summary
    from espst.kaldi.datadir import DataDir
    from espst.translate.speech_model import open_engine
    from espst.tts import asr_eval

    data, out = DataDir.read(options.dir), options.out or options.dir
    texts = asr_eval.references_for(data, options.text)
    reuse_freed_memory()
    engine = open_engine(options.judge, options.run)
    engine.prepare("transcribe", options.judge)
    result, scores = asr_eval.asr_eval(engine, data, texts, options.spell_digits, out)
    if options.summary:
        update_summary(options.summary, options.set or options.dir.name, scores, result, 4)
    print(f"{options.set}: " * bool(options.set) + f"WER = {scores['wer']:.2f}")
