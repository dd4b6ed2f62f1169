"""The commands that run.sh calls to plan its stages, and to train and decode only what is due."""

import itertools
import os
import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from espst.base.errors import InputError, quiet
from espst.base.options import argument, option
from espst.base.paths import STATE
from espst.bin.commands import COMMANDS
from espst.bin.dispatch import parse_command
from espst.bin.streams import print_lines
from espst.recipe import decodings, trainings
from espst.recipe.cutting_options import CutOptions
from espst.recipe.jobs import Job
from espst.recipe.run_contents import hold_for_packing, vad_for


@dataclass(frozen=True, kw_only=True)
class RecipeOptions:
    step: str = argument(
        "what to do for the recipe that standard input describes",
        choices=("help", "names", "status", "sweep", "start", "next", "stop"),
    )
    arguments: list[str] | None = argument("those of run.sh that are no options", None)
    seconds: int = option("how long run.sh has run", 0)
    pid: int = option("its process, for stop", 0)


def recipe(options: RecipeOptions) -> None:
    from espst.recipe import locks, names, schedule, sweep
    from espst.recipe.description import Recipe

    if options.step == "stop":
        locks.stop_jobs(options.pid)
        return
    given = Recipe.parse(sys.stdin.buffer.read())
    if options.step == "help":
        print_lines(given.help_lines())
        return
    if options.arguments:
        raise InputError(f"unexpected argument {options.arguments[0]!r}; see {given.script} --help")
    named, derived = names.name_recipe(given)
    if options.step == "names":
        STATE.mkdir(parents=True, exist_ok=True)
        sys.stdout.buffer.writelines(os.fsencode(f"{k}={v}\n") for k, v in derived.items())
    elif options.step == "sweep":
        sweep.run_sweep(given)
    elif options.step == "status":
        print_lines(schedule.status(named))
    else:
        (schedule.start if options.step == "start" else schedule.advance)(named, options.seconds)


def _job(words: Sequence[str]) -> Job:
    if words[0] not in COMMANDS:
        raise InputError(f"{words[0]}: is none of espst's commands; give it to the launcher itself")
    with quiet():
        return Job(words, parse_command(words[0], words[1:]))


@dataclass(frozen=True, kw_only=True)
class PackNotes:
    """What `espst pack` could not tell from a run's files"""

    decode_config: Path | None = option("the options of the search", None)
    detokenize: bool | None = option("the texts are tokenised as Moses does", None)
    src_lang: str | None = option("the transcripts' language", None)
    tgt_lang: str | None = option("the translations' language", None)


@dataclass(frozen=True, kw_only=True)
class TrainingNotes(PackNotes):
    """What `espst pack` could not tell from a run's files"""

    src_case: str | None = option("how the transcripts are spelt", None)
    src_letters: str | None = option("the marks that are letters in them", None, dashed=True)


@dataclass(frozen=True, kw_only=True)
class TrainingsOptions:
    commands: list[str] | None = argument("after --, the trainings, with `;` between them", None)
    flags: str = option("further ones for each, as in a shell", "", dashed=True)
    queue: trainings.QueueOptions
    notes: TrainingNotes


def run_trainings(options: TrainingsOptions) -> None:
    groups = itertools.groupby(options.commands or (), lambda word: word == ";")
    starting = [*shlex.split(options.flags), *options.queue.starting_flags()]
    jobs = [_job([*words, *starting]) for is_separator, words in groups if not is_separator]
    trainings.run_trainings(jobs, options.queue, vars(options.notes))


def run_decoding(options: decodings.DecodingOptions) -> None:
    decodings.run_decoding(_job(options.words(options.json)), options)


@dataclass(frozen=True, kw_only=True)
class ChoiceOptions:
    folders: list[Path] = argument("the trainings' folders")
    n_models: int = option("also take FOLDER2 and so on, up to this number", 1, low=1)
    n_average: int = option("snapshots to average", 5, low=0)
    use_valbest_average: bool = option("average the best rather than the last", True)
    metric: str | None = option("what they are best in; by default bleu, acc or loss", None)
    trans_model: str = option("the file to take if n-average is 0", "model.acc.best")


def choose_model(options: ChoiceOptions) -> None:
    from espst.tasks import averaging

    ends = ["", *map(str, range(2, options.n_models + 1))]
    folders = [Path(f"{folder}{end}") for folder in options.folders for end in ends]
    how = options.n_average, options.use_valbest_average, options.metric, options.trans_model
    print(*(averaging.choose_model(folder, *how) for folder in folders), sep=",")


@dataclass(frozen=True, kw_only=True)
class PackYamlOptions:
    run: Path = argument("an experiment's folder")
    model: Path = option("the model in it that is decoded with")
    ensemble: tuple[str, ...] = option("further ones, separated by commas", ())
    rnnlm: Path | None = option("a language model, which is copied into the folder", None)
    ngram_model: Path | None = option("an n-gram model of the output, likewise", None)
    src_ngram_model: Path | None = option("one of the transcripts, likewise", None)
    vocoder: Path | None = option("a vocoder, likewise", None)
    valid: Path | None = option("a data directory, by whose sound to choose the VAD", None)
    notes: PackNotes


def update_pack_yaml(options: PackYamlOptions) -> None:
    models = {k: v for k, v in vars(options).items() if k not in ("run", "valid", "notes")}
    hold_for_packing(
        options.run,
        models | vars(options.notes) | {"vad": options.valid and vad_for(options.valid)},
    )


def cut_clips(options: CutOptions) -> None:
    from espst.recipe import cutting

    cutting.cut_clips(options)
