"""Kaldi's and LDC's tools for data directories, lists and recordings, for ESPnet1's recipes."""

import io
import logging
import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import soundfile

from espst.base.errors import InputError
from espst.base.options import argument, inert, option
from espst.base.parallel import split_evenly
from espst.base.writing import atomic_open
from espst.bin.data_dirs import CopyOptions, DirectoryOptions, write_copy
from espst.bin.parser import UsageError, plain_parser
from espst.bin.streams import print_lines, read_lines, write_lines
from espst.bin.tables import TableOptions
from espst.espnet1 import directories
from espst.espnet1.padding import Padding, padded
from espst.espnet1.sphere import read_sphere
from espst.kaldi.datadir import DataDir, parse_segment
from espst.kaldi.shuffling import shuffled
from espst.kaldi.tables import write_table

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class RenameOptions(CopyOptions):
    utt_prefix: str = option("text to put before each utterance's id", "", dashed=True)
    utt_suffix: str = option("and after it", "", dashed=True)
    spk_prefix: str = option("text to put before each speaker's id", "", dashed=True)
    spk_suffix: str = option("and after it", "", dashed=True)
    validate_opts: str = inert("", dashed=True)


def copy_data_dir(options: RenameOptions) -> None:
    affixes = (options.utt_prefix, options.utt_suffix), (options.spk_prefix, options.spk_suffix)
    write_copy(directories.renamed(DataDir.read(options.datadir), *affixes), options.destdir)


@dataclass(frozen=True, kw_only=True)
class RepeatOptions:
    count: int = argument("about how many utterances of one text to keep", low=2)
    copy: CopyOptions


def remove_dup_utts(options: RepeatOptions) -> None:
    data = DataDir.read(options.copy.datadir)
    kept = directories.without_repeats(data, options.count)
    write_copy(kept, options.copy.destdir)
    logger.info("kept %d of %d utterances", len(kept.utterances), len(data.utterances))


@dataclass(frozen=True, kw_only=True)
class SpeakerOptions(CopyOptions):
    utts_per_spk_max: int = option("the most utterances of a new speaker; -1 is no limit", -1)
    seconds_per_spk_max: float = option("the most seconds", -1.0)
    respect_speaker_info: bool = option("a new speaker lies within an old one", True)


def modify_speaker_info(options: SpeakerOptions) -> None:
    given = options.utts_per_spk_max, options.seconds_per_spk_max
    if max(given) <= 0:
        raise UsageError("--utts-per-spk-max or --seconds-per-spk-max is required")
    data, limits = DataDir.read(options.datadir), (n if n > 0 else math.inf for n in given)
    speakers = data.speakers() if options.respect_speaker_info else {"speaker": data.utterances}
    write_copy(directories.with_short_speakers(data, speakers, *limits), options.destdir)


@dataclass(frozen=True, kw_only=True)
class MeasureOptions(DirectoryOptions):
    nj: int = inert(4)
    cmd: str = inert("run.pl")
    read_entire_file: bool = inert(False)


def get_utt2dur(options: MeasureOptions) -> None:
    seconds = directories.durations(DataDir.read(options.datadir))
    write_table(options.datadir / "utt2dur", {key: f"{s:.7g}" for key, s in seconds.items()})


def get_reco2dur(options: MeasureOptions) -> None:
    data = DataDir.read(options.datadir)
    seconds = {
        key: f"{directories.recording_seconds(data, key):.7g}" for key in data.table("wav.scp")
    }
    write_table(options.datadir / "reco2dur", seconds)


@dataclass(frozen=True, kw_only=True)
class FrameOptions(MeasureOptions):
    frame_shift: float = option("seconds between frames, if there are no features", 0.01, low=1e-6)
    frame_overlap: float = option("seconds that neighbouring frames share", 0.015, low=0)


def get_utt2num_frames(options: FrameOptions) -> None:
    data = DataDir.read(options.datadir)
    if data.tables.keys() & {"feats.scp", "utt2num_frames"}:
        frames = data.frame_counts()
    else:
        seconds = directories.durations(data).items()
        frames = {
            k: int(max(s - options.frame_overlap, 0) / options.frame_shift) for k, s in seconds
        }
    write_table(options.datadir / "utt2num_frames", frames)


def extend_segment_times(options: Padding) -> None:
    segments = {}
    for key, *fields in TableOptions().rows():
        try:
            segments[key] = parse_segment(" ".join(fields))
        except ValueError as error:
            raise InputError(f"standard input: {key}: {error}") from None
    lines = []
    for key, (start, end) in padded(segments, options).items():
        if 0 <= end <= start:
            logger.warning("%s has no time left between its neighbours; left out", key)
            continue
        channel = [segments[key].channel] * (segments[key].channel >= 0)
        fields = [key, segments[key].recording, *(f"{round(t, 6):.15g}" for t in (start, end))]
        lines.append(" ".join([*fields, *map(str, channel)]))
    print_lines(lines)


@dataclass(frozen=True, kw_only=True)
class ShuffleOptions:
    source: TableOptions
    srand: int = option("the seed", 0, low=0)


def shuffle_list(options: ShuffleOptions) -> None:
    print_lines(shuffled(read_lines(options.source.table), options.srand))


def split_scp(argv: Sequence[str]) -> None:
    parser = plain_parser("split_scp.pl", "Cut a file into parts of about as many lines")
    parser.add_argument("table", type=Path)
    parser.add_argument("parts", type=Path, nargs="*", help="the files to write")
    parser.add_argument("-j", type=int, nargs=2, metavar=("N", "K"), help="only part K of N")
    parser.add_argument("--one-based", action="store_true", help="K counts from 1, not from 0")
    given = parser.parse_args(argv)
    count, first = (given.j[0], given.j[1] - given.one_based) if given.j else (len(given.parts), 0)
    if not 0 <= first < count or (given.j and len(given.parts) > 1):
        raise UsageError("expected `TABLE PART...`, or `-j N K TABLE [PART]` with K one of N parts")
    if len(lines := read_lines(given.table)) < count:
        raise InputError(f"{given.table}: has only {len(lines)} lines; ask for fewer parts")
    for path, part in zip(given.parts or [None], split_evenly(lines, count)[first:], strict=False):
        write_lines(path, part)


@dataclass(frozen=True, kw_only=True)
class PathOptions:
    path: Path = argument("a file or folder")


def make_absolute(options: PathOptions) -> None:
    print(options.path.resolve())


_FORMATS = {"sph": "NIST", "wav": "WAV", "rif": "WAV", "raw": "RAW", "au": "AU", "aif": "AIFF"}


def sph2pipe(argv: Sequence[str]) -> None:
    parser = plain_parser("sph2pipe", "Convert a NIST SPHERE file to 16-bit samples")
    parser.add_argument("file", type=Path)
    parser.add_argument("out", type=Path, nargs="?", help="by default standard output")
    parser.add_argument("-f", choices=_FORMATS, default="sph", help="the format to write")
    parser.add_argument("-c", type=int, choices=(1, 2), help="the only channel to write")
    parser.add_argument("-p", action="store_true", help="write 16-bit samples, as is always done")
    parser.add_argument("-t", metavar="START:END", help="the part to write, in seconds")
    parser.add_argument("-s", metavar="START:END", default=":", help="or in samples")
    given = parser.parse_args(argv)
    samples, rate = read_sphere(given.file)
    samples = samples[_span(given.t, rate) if given.t else _span(given.s, 1)]
    if given.c and samples.shape[1] > 1:
        samples = samples[:, given.c - 1]
    soundfile.write(sound := io.BytesIO(), samples, rate, "PCM_16", format=_FORMATS[given.f])
    if given.out:
        with atomic_open(given.out) as file:
            file.write(sound.getvalue())
    else:
        sys.stdout.buffer.write(sound.getvalue())


def _span(text: str, rate: int) -> slice:
    try:
        start, end = (int(float(time) * rate) if time else None for time in text.split(":"))
    except (ValueError, OverflowError):
        raise UsageError(f"expected START:END, such as 0:1.5, not {text!r}") from None
    return slice(start, end)
