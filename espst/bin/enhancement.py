"""Commands that mix in noise, and train, use and score enhancers."""

from dataclasses import MISSING, dataclass
from pathlib import Path
from typing import ClassVar

from espst.base.errors import InputError
from espst.base.options import Overrides, argument, option
from espst.bin.models import run_training
from espst.enhancement import noisy_sets
from espst.enhancement.noise import NoiseOptions, Noises
from espst.enhancement.options import EnhAsrTrainOptions, EnhStTrainOptions, EnhTrainOptions
from espst.evaluation.summary import update_summary
from espst.kaldi.datadir import DataDir


def enh_train(options: EnhTrainOptions) -> None:
    run_training(enh_train, options)


def enh_asr_train(options: EnhAsrTrainOptions) -> None:
    run_training(enh_asr_train, options)


def enh_st_train(options: EnhStTrainOptions) -> None:
    run_training(enh_st_train, options)


@dataclass(frozen=True, kw_only=True)
class EnhanceOptions:
    files: list[Path] = argument("sound or video files, at any rate and of any length")
    model: Path = option("an enhancer or a joint model: its file, folder or pack")
    output: str = option("a .wav or .flac file, or a FOLDER/ for one each", aliases=("-o",))
    ngpu: int = option("1 uses the GPU", 0, low=0, high=1)


def enhance(options: EnhanceOptions) -> None:
    from espst.devices.selection import choose_device
    from espst.enhancement.enhance import enhance_files, load_enhancer, plan_outputs

    sources = plan_outputs(options.files, options.output)
    enhancer = load_enhancer(options.model)
    enhance_files(enhancer.to(choose_device(options.ngpu)), sources)


@dataclass(frozen=True, kw_only=True)
class MakeNoiseOptions:
    dir: Path = argument("a new folder, for train, valid and test")
    speech: Path | None = option("a data directory to make babble of, beside synthetic noise", None)
    recordings: Path | None = option("or else a folder of your own noise, to divide", None)
    seed: int = option("seed of the synthetic noise", 1, low=0)


def _require_new(folder: Path) -> None:
    if any(folder.glob("*")):
        raise InputError(f"{folder}: is not empty; give a new folder, or remove it")


def make_noise(options: MakeNoiseOptions) -> None:
    _require_new(options.dir)
    if options.recordings:
        noisy_sets.write_divided_noise(Noises.read(options.recordings, NoiseOptions()), options.dir)
    elif options.speech:
        noisy_sets.write_synthetic_noise(DataDir.read(options.speech), options.dir, options.seed)
    else:
        raise InputError("there is nothing to make noise of; give --speech or --recordings")


@dataclass(frozen=True, kw_only=True)
class MixOptions:
    OVERRIDES: ClassVar[Overrides] = {"noise": {"default": MISSING}}
    clean: Path = argument("a data directory")
    noisy: Path = argument("a new one, with its recordings in wav/")
    seed: int = option("seed of the noises and ratios", 1, low=0)
    mixing: NoiseOptions


def mix_noise(options: MixOptions) -> None:
    assert options.mixing.noise
    _require_new(options.noisy)
    noises = Noises.read(options.mixing.noise, options.mixing)
    noisy_sets.write_noisy(DataDir.read(options.clean), options.noisy, noises, options.seed)


@dataclass(frozen=True, kw_only=True)
class ScoreOptions:
    clean: Path = argument("a data directory")
    other: Path = argument("its noisy or enhanced copy")
    summary: Path | None = option("a summary.json to record the scores in", None)
    set: str | None = option("the name to record them under; by default the copy's", None)


def score_enhancement(options: ScoreOptions) -> None:
    scores = noisy_sets.sound_scores(DataDir.read(options.clean), DataDir.read(options.other))
    if options.summary:
        update_summary(options.summary, options.set or options.other.name, scores, options.other, 3)
    lines = {"si_sdr": "SI-SDR = {:.2f} dB", "stoi": "STOI = {:.3f}"}
    print(*(lines[name].format(value) for name, value in scores.items()), sep="\n")
