"""Commands that train, use and score synthesisers. Each imports torch only once it runs."""

import sys
from dataclasses import dataclass
from pathlib import Path

from espst.base.errors import InputError
from espst.base.options import argument, option
from espst.base.writing import output_file
from espst.bin.models import run_training
from espst.models.tts.options import SpeakingOptions
from espst.pipeline.options import Contents, RunOptions
from espst.tasks.tts.options import TtsTrainOptions

_SPEECH = "speech.wav"


def tts_train(options: TtsTrainOptions) -> None:
    run_training(tts_train, options, options.training, "tts.task")


@dataclass(frozen=True, kw_only=True)
class VoiceOptions:
    """The voice"""

    model: Path = option("a synthesiser: its pack, folder or file")
    vocoder: Path | None = option("one to use instead of the model's own", None, bare=True)
    speaker: str | None = option("whose voice, if it has several", None)
    ngpu: int = option("1 uses the GPU", 0, low=0, high=1)
    speaking: SpeakingOptions


@dataclass(frozen=True, kw_only=True)
class SpeakOptions:
    """Arguments"""

    text: list[str] = argument("what to say; - reads standard input")
    output: str = option("the file to write", _SPEECH, aliases=("-o",))
    voice: VoiceOptions


def speak(options: SpeakOptions) -> None:
    from espst.pipeline import speaking

    own, text = options.voice, " ".join(options.text)
    voice = speaking.open_voice(own.model, own.vocoder, own.ngpu)
    if text == "-":
        text = sys.stdin.buffer.read().decode("utf-8-sig", "replace")
    speaking.speak(voice, text, own.speaker, own.speaking, output_file(options.output, _SPEECH))


@dataclass(frozen=True, kw_only=True)
class TtsDecodeOptions:
    """Data"""

    json: Path = option("a data.json: its texts, or for a vocoder as --model, its spectra")
    out: Path = option("the folder for wav/, wav.scp and data.json")
    voice: VoiceOptions


def tts_decode(options: TtsDecodeOptions) -> None:
    from espst.base.device import choose_device
    from espst.inference import synthesising
    from espst.inference.voice import Voice
    from espst.models.tts.trained import load_model
    from espst.models.tts.vocoder import Vocoder
    from espst.pipeline.discovery import with_vocoder

    own, device = options.voice, choose_device(options.voice.ngpu)
    with with_vocoder(Contents(model=own.model, vocoder=own.vocoder)) as experiment:
        path, vocoder = experiment.contents.model, experiment.contents.vocoder
        if isinstance(model := load_model(path), Vocoder):
            if vocoder or own.speaker or own.speaking.speed != 1:
                raise InputError(f"{path}: is a vocoder; remove --vocoder, --speaker and --speed")
            jobs = synthesising.resynthesis_jobs(model.to(device), options.json, own.speaking)
        else:
            voice = Voice.load(path, vocoder).to(device)
            jobs = synthesising.speaking_jobs(voice, options.json, own.speaker, own.speaking)
    synthesising.synthesise(jobs, options.out)


@dataclass(frozen=True, kw_only=True)
class ScoreOptions:
    """Arguments"""

    dir: Path = argument("a folder with a wav.scp, as tts_decode.py writes")
    text: Path = argument("a table of what each utterance should say")
    judge: str = option("the recogniser: a Whisper model, or a pack", "openai/whisper-small")
    spell_digits: bool = option("count each numeral as an English word: 31 as three one", False)
    out: Path | None = option("the folder for result.wrd.txt and its kin; by default DIR", None)
    summary: Path | None = option("a summary.json to record the scores in", None)
    set: str | None = option("the name to record them under; by default the folder's", None)
    run: RunOptions


def score_synthesis(options: ScoreOptions) -> None:
    from espst.base.memory import reuse_freed_memory
    from espst.inference.summary import update_summary
    from espst.kaldi.datadir import DataDir
    from espst.pipeline import judging
    from espst.pipeline.model import open_engine

    data, out = DataDir.read(options.dir), options.out or options.dir
    texts = judging.references_for(data, options.text)
    reuse_freed_memory()
    engine = open_engine(options.judge, options.run)
    engine.prepare("transcribe", options.judge)
    result, scores = judging.judge(engine, data, texts, options.spell_digits, out)
    if options.summary:
        update_summary(options.summary, options.set or options.dir.name, scores, result, 4)
    print(f"WER = {scores['wer']:.2f}")
