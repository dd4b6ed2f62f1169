"""Load a trained enhancer, and enhance recordings of any length in overlapping chunks."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import soundfile
import soxr
import torch
from tqdm import tqdm

from espst.audio.recordings import open_file
from espst.audio.sound import FULL_SCALE, Samples, Sound, gain, open_sound
from espst.base.checkpoint import load_weights
from espst.base.deferred_errors import deferring_errors
from espst.base.errors import FailedFiles, InputError
from espst.base.options import build
from espst.base.paths import names_folder
from espst.base.writing import keeping_earlier
from espst.models.front_end.enhancer import Enhancer
from espst.models.front_end.joint import FRONT_END
from espst.models.front_end.stft import RATE, Waveforms
from espst.models.loading import load_checked_weights, read_model_config
from espst.models.locating import model_file
from espst.models.options import EnhancerOptions

# Chunks are about an utterance long, as in training; the enhancer assumes stationary noise in each.
_PIECE, _OVERLAP = 10 * RATE, RATE
_FORMATS = {".wav": "WAV", ".flac": "FLAC"}

_WITHIN_JOINT = f"{FRONT_END}.enhancer."


def load_enhancer(path: Path) -> Enhancer:
    weights, (config, json_path) = load_weights(model_file(path)), read_model_config(path)
    if not config.is_enhancer:
        own = (name for name in weights if name.startswith(_WITHIN_JOINT))
        weights = {name.removeprefix(_WITHIN_JOINT): weights[name] for name in own}
    if not weights:
        raise InputError(f"{path}: has no enhancer; give a model that enh_train.py or its kin made")
    enhancer = Enhancer(build(EnhancerOptions, config.arguments, json_path))
    load_checked_weights(enhancer, weights, path, json_path)
    return enhancer


def enhance_stream(enhancer: Enhancer, blocks: Iterable[Samples]) -> Iterator[Samples]:
    """Yield as many samples as come in, cross-fading between overlapping chunks."""
    rising = np.linspace(0, 1, _OVERLAP, dtype=np.float32)
    tail: Samples | None = None
    for piece in _pieces(blocks):
        cleaned = _enhance(enhancer, piece)
        if tail is not None:
            cleaned[:_OVERLAP] = rising * cleaned[:_OVERLAP] + (1 - rising) * tail
        yield cleaned[:-_OVERLAP]
        tail = cleaned[-_OVERLAP:]
    if tail is not None:
        yield tail


def _pieces(blocks: Iterable[Samples]) -> Iterator[Samples]:
    """Yield chunks. The last absorbs the remainder, so none is too short to estimate noise."""
    rest = np.zeros(0, np.float32)
    for block in blocks:
        rest = np.concatenate([rest, block])
        while len(rest) >= _PIECE * 3 // 2:
            yield rest[:_PIECE]
            rest = rest[_PIECE - _OVERLAP :]
    if len(rest):
        yield rest


@torch.inference_mode()
def _enhance(enhancer: Enhancer, samples: Samples) -> Samples:
    batch = torch.from_numpy(samples)[None].to(enhancer.output.weight.device)
    cleaned: Samples = (
        enhancer(Waveforms(batch, torch.tensor([len(samples)]))).sound().samples[0].cpu().numpy()
    )
    return cleaned


def _at_our_rate(blocks: Iterable[Samples], rate: int) -> Iterator[Samples]:
    stream = soxr.ResampleStream(rate, RATE, 1) if rate != RATE else None
    for block in blocks:
        yield stream.resample_chunk(block) if stream else block
    if stream:
        yield stream.resample_chunk(np.zeros(0, np.float32), last=True)


def _full_scale(sound: Sound, name: object) -> float:
    """Return the value that stands for full scale: 1, unless floats go beyond that."""
    peak = float(np.max([0, *(np.abs(block).max(initial=0) for block in sound.mono(-1))]))
    if not np.isfinite(peak):
        raise InputError(f"{name} has NaN or infinite samples; write it again")
    return max(FULL_SCALE / gain(peak), peak)


def _write(blocks: Iterable[Samples], scale: float, target: Path) -> None:
    """Write blocks of full scale 1 on the input's scale. FLAC has only integers, so only one."""
    kind = _FORMATS[target.suffix.lower()]
    as_floats = scale > 1 and kind == "WAV"
    with (
        keeping_earlier(target) as out,
        deferring_errors(out.fileno()) as file,
        soundfile.SoundFile(
            file, "w", RATE, 1, "FLOAT" if as_floats else "PCM_16", format=kind
        ) as written,
    ):
        for block in blocks:
            written.write(block * scale if as_floats else block.clip(-1, 1))
            file.check()


def enhance_file(enhancer: Enhancer, source: Path, target: Path, track: int | None) -> None:
    with open_file(source) as file:
        with open_sound(file, str(source), track=track) as sound:
            scale = _full_scale(sound, source)
        with open_sound(file, str(source), track=track, again=True) as sound:
            blocks = _at_our_rate((block / scale for block in sound.mono(-1)), sound.rate)
            _write(enhance_stream(enhancer, blocks), scale, target)


def plan_outputs(files: Sequence[Path], output: str) -> dict[Path, Path]:
    """Map each output file to its input. Refuse outputs that collide or overwrite an input."""
    folder = Path(output)
    is_file = len(files) == 1 and not names_folder(output)
    if is_file and folder.suffix.lower() not in _FORMATS:
        raise InputError(f"--output: {output} ends in neither .wav nor .flac, nor / for a folder")
    sources: dict[Path, Path] = {}
    inputs = {source.resolve() for source in files}
    for source in files:
        target = folder if is_file else folder / f"{source.stem}.wav"
        if target.resolve() in inputs or sources.setdefault(target, source) != source:
            raise InputError(f"{target}: is an input, or two would go there; give another --output")
    return sources


def enhance_files(enhancer: Enhancer, sources: dict[Path, Path], track: int | None) -> None:
    """Enhance every file, and raise InputError at the end if any could not be read."""
    failed = FailedFiles(len(sources))
    for target, source in tqdm(sources.items(), unit="file", disable=None, leave=False):
        try:
            enhance_file(enhancer, source, target, track)
        except InputError as error:
            failed.add(source, error)
    failed.raise_if_any()
