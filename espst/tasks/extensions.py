"""Extensions that some tasks add to the trainer: perplexity and scheduled sampling."""

import math
from collections.abc import Callable, Sequence

from torch import nn

from espst.nets.rnn_decoder import RnnDecoder
from espst.pretrained.tuning import PretrainedModule
from espst.training.extension import Extension, make_extension
from espst.training.reporter import report
from espst.training.trainer import PRIORITY_EDITOR, PRIORITY_WRITER, Trainer

_LARGEST_EXPONENT = 700.0


def perplexity_of(nll: float) -> float:
    return math.exp(min(nll, _LARGEST_EXPONENT))


def perplexity() -> Callable[[Trainer], None]:
    """Return an extension that turns each observed `nll`, a mean over tokens, into `ppl`."""

    @make_extension(priority=PRIORITY_EDITOR, default_name="perplexity")
    def edit(trainer: Trainer) -> None:
        observation = trainer.observation
        for side in ("main", "validation/main"):
            if f"{side}/nll" in observation:
                observation[f"{side}/ppl"] = perplexity_of(observation.pop(f"{side}/nll"))

    return edit


class ScheduledSampling(Extension):
    """Raises the sampling rate to `probability` over `ramp` updates (Bengio et al., 2015)."""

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


class FrozenStart(Extension):
    """Keeps pretrained encoders as they are until the new layers above them make some sense."""

    def __init__(self, encoders: Sequence[PretrainedModule], updates: int) -> None:
        self._encoders, self._updates = encoders, updates

    def initialize(self, trainer: Trainer) -> None:
        self(trainer)

    def __call__(self, trainer: Trainer) -> None:
        for encoder in self._encoders:
            encoder.is_frozen = trainer.updater.iteration < self._updates
