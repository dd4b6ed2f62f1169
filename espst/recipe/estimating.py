"""Foretell how long a new recipe will take on this machine, by timing an update of each model."""

import math
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import torch

from espst.audio.extractors import Excerpt, FbankExtractor
from espst.audio.fbank import FbankOptions
from espst.base.config import read_settings
from espst.base.options import build, flags
from espst.base.system import usable_cores
from espst.corpus.measuring import MeasuredEntry
from espst.data.batch import Batch, Padded
from espst.devices.options import DeviceOptions
from espst.devices.precision import Precision, auto_dtype
from espst.devices.selection import choose_device
from espst.models.registry import find_model
from espst.models.transfer import freeze
from espst.nets.int8 import RotatedInt8Linear, takes_int8
from espst.recipe import pretrained_start
from espst.recipe.settings import TRAINING
from espst.recipe.sizing import ENCODER_FRAMES_A_SECOND, RecipePlan
from espst.text.dictionary import Dictionary
from espst.training.optimizers import make_optimizer

_MOST_FRAMES, _MOST_SENTENCES = 4000, 48  # of a trial batch; a larger one costs in proportion
_SOURCE_TOKENS, _CHARACTERS_A_PIECE = 60, 3
_THREADS = 0.7  # n threads are about n to this power times as fast as one
# What is not timed, as a share of what is, or in imports of PyTorch.
_PADDING_AND_VALIDATION, _DECODING = 1.15, 2.0
_IMPORTS_A_TRAINING, _IMPORTS_AN_EPOCH, _IMPORTS_A_RECIPE = 4, 0.3, 16
_IMPORTS_AN_ENCODER, _BESIDE_MATMULS = 15, 1.25


class _Training(NamedTuple):
    task: str
    config: str
    models: int


def estimate_seconds(
    folder: Path, plan: RecipePlan, train: Sequence[MeasuredEntry], test: float, importing: float
) -> float:
    """Return the time for `./run.sh`, given the seconds of the test set and of PyTorch's import.

    `train` includes any text with no speech, and speech with no text.
    """
    last = _Training("st" if plan.translated else "asr", "train", plan.models)
    first = [_Training("asr", "asr", 1), _Training("mt", "mt", plan.models)] * plan.is_joined
    stages = [[_Training("asr", "first", 1)] * bool(plan.first), first, [last]]
    timer, seconds = _Timer(folder, plan, train, importing), sum(one.seconds for one in train)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        total = sum(timer.stage(own) for own in stages if own)
    finally:
        torch.set_num_threads(threads)
    if plan.pretrained:  # with a guess at the validation set
        total += (
            seconds + test + min(test, 0.1 * seconds)
        ) * _encoder_cost() + _IMPORTS_AN_ENCODER * importing
    else:
        cost = _fbank_cost(plan.rate) / min(usable_cores(), 8)
        total += (timer.speeds * seconds + 2 * test) * cost
    decoding = _DECODING * plan.models * test * timer.cost_of_speech
    return total + decoding + _IMPORTS_A_RECIPE * importing


def _fbank_cost(rate: int) -> float:
    """Return the seconds that a second of sound takes, twice over for the dump."""
    extractor = FbankExtractor(FbankOptions(sample_frequency=rate, num_mel_bins=rate // 200))
    random, started = np.random.default_rng(0), time.perf_counter()
    extractor.batch([Excerpt(random.normal(0, 1000, 10 * rate).astype(np.float32), rate, random)])
    return 2 * (time.perf_counter() - started) / 10


@torch.no_grad()
def _encoder_cost() -> float:
    """Return the seconds that a second of sound takes, by timing a layer of the encoder's size."""
    device, times = choose_device(DeviceOptions()), []
    dense = torch.nn.Linear(1024, 4096, device=device)
    layer = RotatedInt8Linear(dense.weight, dense.bias) if takes_int8(device) else dense
    x = torch.randn(8 * pretrained_start.FRAMES_A_SECOND, 1024, device=device)
    for _ in range(5):
        started = time.perf_counter()
        layer(x)[0, 0].item()
        times.append((time.perf_counter() - started) / 8)
    weights = pretrained_start.LAYER * pretrained_start.WEIGHTS_A_LAYER
    return _BESIDE_MATMULS * min(times) * weights / dense.weight.numel()


class _Timer:
    def __init__(
        self, folder: Path, plan: RecipePlan, train: Sequence[MeasuredEntry], importing: float
    ) -> None:
        self._folder, self._plan, self._train, self._importing = folder, plan, train, importing
        device = choose_device(DeviceOptions())
        self._precision = Precision(device, auto_dtype(device))
        self._is_cpu, self._speed_up = self._precision.device.type == "cpu", 1.0
        # The time of one thread does not depend on what else the machine is doing.
        self._clock = time.thread_time if self._is_cpu else time.perf_counter
        self.speeds, self.cost_of_speech = 3 if plan.speeds else 1, 0.0
        # The width of the features, and their frames in a second.
        self._width, self._rate = (
            (pretrained_start.WIDTH, ENCODER_FRAMES_A_SECOND)
            if plan.pretrained
            else (plan.rate // 200, 100)
        )

    def stage(self, trainings: Sequence[_Training]) -> float:
        """Its trainings run side by side and share the cores, or on a GPU by turns."""
        width = min(sum(own.models for own in trainings), usable_cores()) if self._is_cpu else 1
        self._speed_up = min(usable_cores() // width, 8) ** _THREADS if self._is_cpu else 1
        jobs = [seconds for own in trainings for seconds in [self._training(own)] * own.models]
        lanes = [0.0] * width
        for seconds in jobs:
            lanes[lanes.index(min(lanes))] += seconds
        return max(lanes)

    def _training(self, training: _Training) -> float:
        task, path = training.task, self._folder / f"conf/{training.config}.yaml"
        files = dict.fromkeys(("dict", "outdir", "train_json", "valid_json"), path)
        files |= {"src_dict": path} if task == "mt" else {}
        settings = read_settings(path, flags(TRAINING[task]))
        rows = [one for one in self._train if _learns_from(training, one)] or self._train
        frames = fmean(self._rate * one.seconds for one in rows)
        whole = (
            int(settings["batch_size"])
            if task == "mt"
            else float(settings["batch_frames_in"]) / frames
        )
        size = max(round(min(whole, _MOST_SENTENCES if task == "mt" else _MOST_FRAMES / frames)), 1)
        passes, step = self._update(build(TRAINING[task], settings | files), rows, size)
        examples = len(rows) * (1 if task == "mt" else self.speeds)
        epoch = examples * passes / size + math.ceil(examples / max(whole, 1)) * step
        if task != "mt":
            self.cost_of_speech = passes / size / (frames / self._rate)
        epochs = int(settings["epochs"])
        start_up = self._importing * (_IMPORTS_A_TRAINING + _IMPORTS_AN_EPOCH * epochs)
        return _PADDING_AND_VALIDATION * epochs * epoch + start_up

    def _update(
        self, options: Any, rows: Sequence[MeasuredEntry], size: int
    ) -> tuple[float, float]:
        """Return the seconds of the forward and backward passes, and of the optimizer's step."""
        task, plan = options.task, self._plan
        width, source = self._width, Dictionary(list(map(str, range(_SOURCE_TOKENS))))
        sizes = (
            len(source) if task == "mt" else width,
            len(source) if task == "asr" else plan.pieces,
        )
        spec = find_model(task, options.model.network.model_module)
        model = spec.make(*sizes, options.model, source).to(self._precision.device)
        freeze(model, options.transfer.freeze_mods)
        optimizer, _ = make_optimizer(
            model,
            model.repeated_layers(),
            options.training.optimizer,
            1,
            1,
            dtype=self._precision.name,
        )
        batch, times = self._precision.place(_batch(task, rows, size, width, self._rate)), []
        for _ in range(2):  # the first is slower
            started = self._clock()
            with self._precision.autocast():
                loss = model(batch)[0]
            loss.backward()
            loss.item()
            middle = self._clock()
            optimizer.step()
            loss.item()
            times.append((middle - started, self._clock() - middle))
        passes, step = min(times)
        return passes / self._speed_up, step / self._speed_up


def _learns_from(training: _Training, one: MeasuredEntry) -> bool:
    entry = one.entry
    if training.task == "mt":
        return bool(entry.transcript and entry.translation)
    is_labelled = training.task == "asr" and training.config != "first" and not entry.output
    return bool(
        one.seconds
        and (is_labelled or (entry.transcript if training.task == "asr" else entry.translation))
    )


def _batch(task: str, rows: Sequence[MeasuredEntry], size: int, width: int, rate: int) -> Batch:
    """Return utterances of the mean length."""

    def tokens(length: float) -> Padded:
        return Padded.of([2 + np.arange(max(round(length), 1)) % 20] * size, np.int64)

    frames = max(round(fmean(rate * one.seconds for one in rows)), 20)
    speech = np.random.default_rng(0).normal(size=(frames, width * (task != "mt")))
    source = tokens(fmean(len(one.entry.transcript) for one in rows))
    target = tokens(fmean(len(one.entry.translation) for one in rows) / _CHARACTERS_A_PIECE)
    return Batch(
        [""] * size,
        Padded.of([speech] * size, np.float32),
        source if task == "asr" else target,
        source,
    )
