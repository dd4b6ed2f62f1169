"""Commands that mix in noise, and train, use and score enhancers."""

from dataclasses import MISSING, dataclass
from pathlib import Path
from typing import ClassVar

from espst.base.errors import InputError
from espst.base.options import Overrides, argument, option
from espst.base.writing import new_folder
from espst.bin.models import run_training
from espst.devices.options import DeviceOptions
from espst.enhancement import noisy_sets
from espst.enhancement.noise import NoiseOptions, Noises, is_divided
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
class EnhanceOptions(DeviceOptions):
    files: list[Path] = argument("sound or video files, at any rate and of any length")
    model: Path = option("an enhancer or a joint model: its file, folder or pack")
    output: str = option("a .wav or .flac file, or a FOLDER/ for one each", aliases=("-o",))
    track: int | None = option("a video's sound track, from 1; or else its default", None, low=1)


def enhance(options: EnhanceOptions) -> None:
    from espst.devices.selection import choose_device
    from espst.enhancement.enhance import enhance_files, load_enhancer, plan_outputs

    sources = plan_outputs(options.files, options.output)
    enhancer = load_enhancer(options.model)
    enhance_files(enhancer.to(choose_device(options)), sources, options.track)


@dataclass(frozen=True, kw_only=True)
class MakeNoiseOptions:
    dir: Path = argument("a new folder, for train, valid and test")
    speech: Path | None = option("a data directory to make babble of, beside synthetic noise", None)
    recordings: Path | None = option("or else a folder of your own noise, to divide", None)
    seed: int = option("seed of the synthetic noise", 1, low=0)


def make_noise(options: MakeNoiseOptions) -> None:
    with new_folder(options.dir) as folder:
        if options.recordings:
            noisy_sets.write_divided_noise(Noises.read(options.recordings, NoiseOptions()), folder)
        elif options.speech:
            noisy_sets.write_synthetic_noise(DataDir.read(options.speech), folder, options.seed)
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
    noise = options.mixing.noise
    assert noise
    if is_divided(noise):
        raise InputError(
            f"{noise}: holds the noise of both training and the test; "
            f"give one set's, such as {noise / 'test'}"
        )
    with new_folder(options.noisy) as folder:
        noises = Noises.read(noise, options.mixing)
        noisy_sets.write_noisy(DataDir.read(options.clean), folder, noises, options.seed)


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
