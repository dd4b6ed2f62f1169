"""Compute a data directory's features, and dump them normalised for training."""

import functools
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from espst.audio import cmvn
from espst.audio.deltas import add_deltas
from espst.audio.extractors import Excerpt, FeatureExtractor
from espst.audio.recordings import Recording, is_command
from espst.audio.sources import Source, sources_of
from espst.base.digests import digest, digest_of, digests
from espst.base.errors import InputError, error_message
from espst.base.origin import Origin
from espst.base.parallel import split_evenly
from espst.base.paths import relative
from espst.base.writing import copy_file, write_text
from espst.kaldi.datadir import DataDir, Segment
from espst.kaldi.feature_store import Problem, StoreOptions, origins_of, store_features
from espst.kaldi.matrices import Matrix, read_matrix
from espst.kaldi.selection import is_speed
from espst.kaldi.tables import files_named, read_table

DUMPED_CMVN = "cmvn.ark"

Outcome = tuple[str, Matrix] | Problem


class _Clip(NamedTuple):
    utterance: str
    segment: Segment
    speed: float


def extract(data: DataDir, folder: Path, config: FeatureExtractor, store: StoreOptions) -> None:
    """Write the archives into `folder`, and feats.scp and utt2num_frames into the directory."""
    sources = sources_of(data, config.channel)
    jobs = [
        functools.partial(_features_job, part, _speeds(data, part), config, data.path)
        for part in split_evenly(sources, min(store.nj, len(sources)))
    ]
    contents = _contents(sources, _speeds(data, sources))
    identity = digest_of([config.name, config.settings, store.compress, contents])
    settings = {"identity": identity, "extractor": config.settings}
    is_piped = any(is_command(own.place) for own in sources)  # which may read anything
    origin = Origin.of(archive_stem(data, folder, config), settings, [])
    store_features(jobs, origin, data.path, store, reuse=not is_piped)


def _contents(sources: Sequence[Source], speeds: Mapping[str, float]) -> list[object]:
    """Describe each utterance's sound by what does not change when its recording moves."""
    files = {own.place: files_named([own.place]) for own in sources}
    known = digests(file for own in files.values() for file in own)
    contents: list[object] = []
    for place, channel, segments in sources:
        for file in files[place]:
            place = place.replace(str(file), known[file])
        for key, at in segments.items():
            contents.append((key, place, channel, at.start, at.end, speeds[key]))
    return contents


def archive_stem(data: DataDir, folder: Path, config: FeatureExtractor) -> Path:
    """Kaldi's name is for `data/NAME`. Any other directory of that name gets its own archives."""
    name = data.path.resolve().name
    route = relative(data.path, folder)
    is_usual = route in (f"../data/{name}", "..", ".")
    return folder / f"raw_{config.name}_{name}{'' if is_usual else '_' + digest_of(route)[:8]}"


def _speeds(data: DataDir, sources: Sequence[Source]) -> dict[str, float]:
    return {key: _speed(data, key) for own in sources for key in own.segments}


def _speed(data: DataDir, key: str) -> float:
    text = data.tables.get("utt2speed", {}).get(key, "1")
    if not is_speed(text):
        raise InputError(f"{data.path / 'utt2speed'}: {key}: {text!r} is not from 0.1 to 10")
    return float(text)


def _features_job(
    sources: Sequence[Source], speeds: Mapping[str, float], config: FeatureExtractor, folder: Path
) -> Iterator[Outcome]:
    pending, seconds, total = dict[str, Excerpt](), 0.0, sum(len(own.segments) for own in sources)

    def computed() -> Iterator[Outcome]:
        for key, features in zip(pending, config.batch([*pending.values()]), strict=True):
            yield _checked(key, features, folder / "wav.scp")

    hidden = None if config.batch_seconds else True  # the others are too quick for a bar
    excerpts = _excerpts(sources, speeds, config, folder)
    for item in tqdm(excerpts, str(folder), total, False, disable=hidden):
        if isinstance(item, Problem):
            yield item
            continue
        pending[item[0]] = excerpt = item[1]
        if (seconds := seconds + len(excerpt.samples) / excerpt.rate) >= config.batch_seconds:
            yield from computed()
            pending, seconds = {}, 0.0
    yield from computed()


def _excerpts(
    sources: Sequence[Source], speeds: Mapping[str, float], config: FeatureExtractor, folder: Path
) -> Iterator[tuple[str, Excerpt] | Problem]:
    for source in sources:
        try:
            recording = source.read(folder)
        except InputError as error:
            yield Problem(str(error), fatal=True)
        else:
            clips = (_Clip(key, own, speeds[key]) for key, own in source.segments.items())
            yield from (_excerpt(clip, recording, config, folder) for clip in clips)


def _excerpt(
    clip: _Clip, recording: Recording, config: FeatureExtractor, folder: Path
) -> tuple[str, Excerpt] | Problem:
    try:
        samples, rate = recording.cut(clip.segment)
    except ValueError as error:
        return Problem(f"{folder / 'segments'}: {clip.utterance} {error}")
    if len(samples) / (rate * clip.speed) < config.min_duration:
        return Problem(f"{folder / 'wav.scp'}: {clip.utterance} is shorter than min-duration")
    dither = np.random.default_rng(zlib.crc32(clip.utterance.encode()))
    # Playing faster is reading the same samples at a higher rate, as sox's `speed` does.
    return clip.utterance, Excerpt(samples, rate * clip.speed, dither)


def _checked(key: str, features: Matrix, table: Path) -> Outcome:
    if not len(features):
        return Problem(f"{table}: {key} is empty, or shorter than one frame")
    if not np.isfinite(features).all():
        return Problem(f"{table}: {key} has NaN or infinite values")
    return key, features


def dump(scp: Path, stats: Path, folder: Path, deltas: bool, store: StoreOptions) -> None:
    """Write normalised features, with their own feats.scp, into `folder`."""
    entries = sorted(read_table(scp).items())
    if not entries:
        raise InputError(f"{scp}: lists no features")
    job = functools.partial(_dump_job, scp, cmvn.read_statistics(stats), deltas)
    parts = split_evenly(entries, min(store.nj, len(entries)))
    jobs = [functools.partial(job, part) for part in parts]
    places = [place for _, place in entries]
    settings = _dump_settings(origins_of(places), [key for key, _ in entries], stats, deltas, store)
    origin = Origin.of(folder / "feats", settings, [scp, stats, *files_named(places)])
    store_features(jobs, origin, folder, store)
    copy_file(stats, folder / DUMPED_CMVN)
    write_text(folder / "filetype", f"{store.filetype}\n")


def _dump_settings(
    sources: Sequence[Origin], keys: Sequence[str], stats: Path, deltas: bool, store: StoreOptions
) -> dict[str, object]:
    """Pass on what the raw features' records say, so that a model can keep it."""
    settings: dict[str, object] = {"cmvn": digest(stats), "deltas": deltas}
    if len({digest_of(source.settings.get("extractor")) for source in sources}) == 1:
        identities = sorted(str(source.settings.get("identity")) for source in sources)
        storage = store.compress, store.filetype
        settings["identity"] = digest_of([identities, keys, settings, storage])
        settings["extractor"] = sources[0].settings.get("extractor")
    return settings


def _dump_job(
    scp: Path, stats: Matrix, deltas: bool, entries: Sequence[tuple[str, str]]
) -> Iterator[Outcome]:
    for key, location in entries:
        try:
            features = cmvn.normalise(read_matrix(location), stats, means=True, variances=True)
        except (InputError, OSError) as error:
            raise InputError(f"{scp}: {key}: {error_message(error)}") from None
        yield _checked(key, add_deltas(features) if deltas else features, scp)
