"""Audio that can be read more than once, block by block: a file, a pipe or an array."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from numbers import Real
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, cast

import numpy as np
import torch

from espst.audio.recordings import open_file, read_source
from espst.audio.sound import BLOCK, FULL_SCALE, RATES, Sound, open_sound
from espst.base.errors import InputError
from espst.base.writing import is_stream

_MOST_CHANNELS = 64


class Source(NamedTuple):
    """Audio that can be opened more than once. `path` is None for an array.

    Attributes:
        open: takes whether the audio has been read before.
    """

    path: str | None
    open: Callable[[bool], AbstractContextManager[Sound]]

    @property
    def name(self) -> str:
        return self.path or "the array"


def file_source(path: str | os.PathLike[str], copies: ExitStack, track: int | None) -> Source:
    """A pipe can be read only once, so it is copied to a file that lasts as long as `copies`."""
    name, copy = os.fspath(path), None
    if is_stream(Path(name)):
        copy = cast(BinaryIO, copies.enter_context(tempfile.TemporaryFile()))  # noqa: SIM115
        with open_file(Path(name)) as pipe:
            shutil.copyfileobj(pipe, copy)

    @contextmanager
    def opened(again: bool) -> Iterator[Sound]:
        with nullcontext(copy) if copy else open_file(Path(name)) as file:
            if not file.seek(0, os.SEEK_END):
                raise InputError(f"{name} is empty; give a recording")
            with open_sound(file, name, track=track, again=again) as sound:
                yield sound

    return Source(name, opened)


def array_source(array: Any, rate: Any) -> Source:
    """Take samples (time,), (time, channels) or (channels, time): floats to 1, or integers."""
    if isinstance(array, torch.Tensor):
        array = array.detach().to("cpu", torch.float32 if array.is_floating_point() else None)
    if not isinstance(array, np.ndarray | torch.Tensor | list):
        raise InputError(f"expected a path or an array of samples, not {type(array).__name__}")
    samples = np.asarray(array)
    samples = samples[:, None] if samples.ndim == 1 else samples
    if samples.ndim != 2 or samples.dtype.kind not in "fi" or min(samples.shape) > _MOST_CHANNELS:
        raise InputError(
            f"expected a path, or samples (time,) or (time, channels), not {samples.dtype} of "
            f"shape {samples.shape}; give several recordings as a list"
        )
    if not (isinstance(rate, Real) and RATES[0] <= float(rate) <= RATES[-1]):
        raise InputError(f"sample_rate is {rate}; give it in Hz, such as 16000")
    samples = samples.T if 0 < len(samples) < samples.shape[1] else samples
    scale = 1.0
    if samples.dtype.kind == "i":  # wider integers often hold 16-bit values all the same
        wide = max(int(samples.max(initial=0)), -int(samples.min(initial=0))) > FULL_SCALE
        scale = 2.0**-31 if wide else 1 / FULL_SCALE

    def opened(_: bool) -> AbstractContextManager[Sound]:
        starts = range(0, len(samples), BLOCK)
        blocks = ((samples[s : s + BLOCK] * scale).astype(np.float32) for s in starts)
        return nullcontext(Sound(round(float(rate)), samples.shape[1], blocks))

    return Source(None, opened)


def stored_source(audio: str, copies: ExitStack, track: int | None, channel: int = -1) -> Source:
    """Take a value of wav.scp. One that is no plain file is read whole, each time it is opened."""
    if os.path.isfile(audio) and channel < 0:  # noqa: PTH113, which never raises
        return file_source(audio, copies, track)

    def opened(_: bool) -> AbstractContextManager[Sound]:
        samples, rate = read_source(audio, channel)
        return nullcontext(Sound(rate, 1, iter([samples[:, None] / np.float32(FULL_SCALE)])))

    return Source(audio, opened)
