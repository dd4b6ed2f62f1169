"""Scheduled sampling (Bengio et al., 2015)."""

from torch import nn

from espst.nets.rnn_decoder import RnnDecoder
from espst.training.extension import PRIORITY_WRITER, Extension
from espst.training.reporter import report
from espst.training.trainer import Trainer


class ScheduledSampling(Extension):
    """Raises the decoders' chance of sampling from 0 to `probability`, over `ramp` iterations."""

    priority = PRIORITY_WRITER

    def __init__(self, model: nn.Module, probability: float, ramp: int) -> None:
        self._decoders = [module for module in model.modules() if isinstance(module, RnnDecoder)]
        self._probability = probability
        self._ramp = ramp

    def initialize(self, trainer: Trainer) -> None:
        share = min(trainer.updater.iteration / self._ramp, 1.0) if self._ramp else 1.0
        for decoder in self._decoders:
            decoder.sampling = share * self._probability

    def __call__(self, trainer: Trainer) -> None:
        report({"sampling_probability": self._decoders[0].sampling})
        self.initialize(trainer)
