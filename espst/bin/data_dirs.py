"""Commands on Kaldi data directories."""

from dataclasses import dataclass
from pathlib import Path

from espst.base.errors import InputError
from espst.base.options import argument, inert, option
from espst.base.reading import read_symbols
from espst.kaldi import combination, selection
from espst.kaldi.datadir import FEATURE_TABLES, DataDir
from espst.kaldi.tables import read_ids
from espst.text.tokenisers import character_tokeniser

_EXTRA = "more tables that must list every utterance, separated by spaces"
_LANGUAGES = 'the languages, such as "en de"'


@dataclass(frozen=True, kw_only=True)
class DirectoryOptions:
    datadir: Path = argument("the data directory")


@dataclass(frozen=True, kw_only=True)
class CopyOptions(DirectoryOptions):
    destdir: Path = argument("the directory to write")


def write_copy(data: DataDir, destination: Path) -> None:
    if destination.resolve() == data.path.resolve():
        raise InputError(f"{destination}: is the source directory; give a new one")
    data.write(destination)


@dataclass(frozen=True, kw_only=True)
class ValidateOptions(DirectoryOptions):
    no_feats: bool = option("there need be no feats.scp", False, switch=True)
    no_text: bool = option("there need be no text", False, switch=True)
    no_wav: bool = option("there need be no wav.scp", False, switch=True)
    no_spk_sort: bool = inert(False, switch=True)
    non_print: bool = inert(False, switch=True)


def validate_data_dir(options: ValidateOptions) -> None:
    data = DataDir.read(options.datadir)
    data.validate(ignore=FEATURE_TABLES if options.no_feats else ())
    present = {name.partition(".")[0] for name in data.tables}
    waived = {"feats.scp": options.no_feats, "text": options.no_text, "wav.scp": options.no_wav}
    for name in waived:
        if (stem := name.partition(".")[0]) not in present and not waived[name]:
            raise InputError(f"{data.path / name}: no such file; make it, or give --no-{stem}")


@dataclass(frozen=True, kw_only=True)
class FixOptions(DirectoryOptions):
    utt_extra_files: str = option(_EXTRA, "")


def fix_data_dir(options: FixOptions) -> None:
    selection.repair(DataDir.read(options.datadir, options.utt_extra_files.split()))


@dataclass(frozen=True, kw_only=True)
class SubsetOptions:
    """Which utterances; by default they are spread evenly"""

    datadir: Path = argument("the data directory")
    rest: list[str] = argument("how many, unless a list is given, and the directory to write")
    first: bool = option("the first", False, switch=True)
    last: bool = option("the last", False, switch=True)
    random: bool = option("a random choice, which is the same every time", False, switch=True)
    shortest: bool = option("the shortest, by their frames", False, switch=True)
    per_spk: bool = option("that many of each speaker", False, switch=True)
    speakers: bool = option("whole speakers at random, until there are enough", False, switch=True)
    utt_list: Path | None = option("those whose ids start the lines of this file", None)
    spk_list: Path | None = option("those whose speakers do", None)


def subset_data_dir(options: SubsetOptions) -> None:
    ways = [w for w in (*selection.BY_COUNT, "utt_list", "spk_list") if getattr(options, w, None)]
    listed = options.utt_list or options.spk_list
    *count, destination = options.rest
    is_counted = len(count) == (not listed) and all(n.isdecimal() and int(n) for n in count)
    if len(ways) > 1 or not is_counted:
        raise InputError("expected one way to choose, as in `--first DATADIR COUNT DESTDIR`")
    data = DataDir.read(options.datadir)
    if listed:
        chosen = selection.listed(data, read_ids(listed), by_speaker=bool(options.spk_list))
    else:
        chosen = selection.counted(data, int(count[0]), ways[0] if ways else "spread")
    write_copy(chosen, Path(destination))


@dataclass(frozen=True, kw_only=True)
class HoldOutOptions(DirectoryOptions):
    valid: Path = argument("the directory to write the held-out utterances to")
    rest: Path = argument("the directory for the others")
    n_valid: int = option("how many to hold out", low=1)
    first: bool = option("take the first, as by default", False, switch=True)
    random: bool = option("make a random choice, which is the same every time", False, switch=True)


def hold_out(options: HoldOutOptions) -> None:
    data, count = DataDir.read(options.datadir), options.n_valid
    if count >= (total := len(data.utterances)):
        raise InputError(f"--n-valid must be below the {total} training utterances, not {count}")
    valid = selection.counted(data, count, "random" if options.random else "first")
    write_copy(valid, options.valid)
    write_copy(data.subset(set(data.utterances) - set(valid.utterances)), options.rest)


@dataclass(frozen=True, kw_only=True)
class ReduceOptions(DirectoryOptions):
    ids: Path = argument("a file whose lines start with the utterances to keep")
    destdir: Path = argument("the directory to write")


def reduce_data_dir(options: ReduceOptions) -> None:
    data = DataDir.read(options.datadir)
    write_copy(selection.listed(data, read_ids(options.ids)), options.destdir)


@dataclass(frozen=True, kw_only=True)
class CombineOptions:
    destdir: Path = argument("the directory to write")
    datadirs: list[Path] = argument("the directories to join")
    extra_files: str = option(_EXTRA, "")
    skip_fix: bool = option("keep utterances that some table lacks", False)


def combine_data(options: CombineOptions) -> None:
    if any(path.resolve() == options.destdir.resolve() for path in options.datadirs):
        raise InputError(f"{options.destdir}: is one of the sources; give a new directory first")
    parts = [DataDir.read(path, options.extra_files.split()) for path in options.datadirs]
    data = combination.combine(parts, options.destdir)
    (data if options.skip_fix else selection.complete(data)).write(options.destdir)


@dataclass(frozen=True, kw_only=True)
class FilterOptions(CopyOptions):
    limits: selection.LengthLimits
    nlsyms: Path | None = option("symbols that count as one character", None, bare=True)


def remove_longshortdata(options: FilterOptions) -> None:
    data, split = DataDir.read(options.datadir), character_tokeniser(read_symbols(options.nlsyms))
    write_copy(selection.filter_by_length(data, options.limits, split), options.destdir)


@dataclass(frozen=True, kw_only=True)
class CleanOptions:
    prefix: Path = argument("the directories, less their `.LANG`; they are changed in place")
    langs: str = argument(_LANGUAGES)
    maxframes: int = option("drop utterances with this many frames or more", 3000)
    maxchars: int = option("drop utterances with this many characters or more", 400)
    no_feat: bool = option("there are no features: filter by text alone", False)
    utt_extra_files: str = option(_EXTRA, "")


def clean_corpus(options: CleanOptions) -> None:
    limits = selection.LengthLimits(
        maxframes=options.maxframes, maxchars=options.maxchars, no_feat=options.no_feat
    )
    folders = (Path(f"{options.prefix}.{language}") for language in options.langs.split())
    directories = [DataDir.read(folder, options.utt_extra_files.split()) for folder in folders]
    passed = [set(selection.filter_by_length(data, limits).utterances) for data in directories]
    if not (passed and (common := set.intersection(*passed))):
        raise InputError(f"{options.prefix}: no utterance passes in every one of {options.langs!r}")
    for data in directories:
        selection.write_in_place(data, data.subset(common))


@dataclass(frozen=True, kw_only=True)
class DivideOptions:
    set: str = argument("the set, as in data/SET; this writes data/SET.LANG")
    langs: str = argument(_LANGUAGES)


def divide_lang(options: DivideOptions) -> None:
    data = DataDir.read(Path("data", options.set))
    for divided in combination.by_language(data, options.langs.split()):
        selection.complete(divided).write(divided.path)


@dataclass(frozen=True, kw_only=True)
class SpeedOptions(CopyOptions):
    speeds: str = option("factors from 0.1 to 10, separated by spaces", "0.9 1.0 1.1")


def perturb_speed(options: SpeedOptions) -> None:
    data = DataDir.read(options.datadir)
    write_copy(selection.at_speeds(data, options.speeds.split()), options.destdir)


@dataclass(frozen=True, kw_only=True)
class OneSpeedOptions:
    factor: str = argument("the speed, from 0.1 to 10")
    copy: CopyOptions


def perturb_data_dir_speed(options: OneSpeedOptions) -> None:
    data = DataDir.read(options.copy.datadir)
    write_copy(selection.at_speeds(data, [options.factor]), options.copy.destdir)
