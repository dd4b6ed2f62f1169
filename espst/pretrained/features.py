"""A frozen pretrained encoder as a feature extractor, so that features are computed only once."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path

import torch

from espst.audio.extractors import Excerpt, WaveformExtractor
from espst.base import checkpoint
from espst.base.digests import digest, digest_of
from espst.base.errors import InputError, first_few
from espst.kaldi.matrices import Matrix
from espst.nets.int8 import quantise_pretrained, takes_int8
from espst.pretrained import w2v_bert
from espst.pretrained.encoder import PretrainedEncoder, encoder_settings, output_width
from espst.pretrained.feature_cache import FeatureCache
from espst.pretrained.hub import pinned
from espst.pretrained.layer_list import layer_list
from espst.pretrained.loading import UNUSED_WEIGHT


def _batch_seconds(device: torch.device) -> float:
    """A CPU is fastest while a batch stays in its cache."""
    return 8.0 if device.type == "cpu" else 120.0


class FrozenEncoder(WaveformExtractor):
    name = "pretrained"

    def __init__(self, settings: str, model: str | None = None) -> None:
        """The weights are loaded only once they are needed."""
        self._settings, self._model, self._device = settings, model, torch.device("cpu")
        self.width = output_width(settings)

    @functools.cached_property
    def _encoder(self) -> PretrainedEncoder:
        return PretrainedEncoder(self._settings, self._model).eval()

    @property
    def bytes(self) -> int:
        with torch.device("meta"):
            return sum(own.nbytes for own in PretrainedEncoder(self._settings).parameters())

    @classmethod
    def fetch(cls, model: str, layers: str | None) -> "FrozenEncoder":
        """Load a model by its name on the hub, or its folder."""
        return cls(encoder_settings(model, layer_list(layers)), model)

    @classmethod
    def read(cls, path: Path) -> "FrozenEncoder":
        match checkpoint.load(path):
            case {"description": str(settings), "model": dict(weights)}:
                frozen = cls(settings)
                frozen._take(weights, path)
                return frozen
        raise InputError(f"{path}: is not a pretrained encoder; give its name or its folder")

    def _take(self, weights: Mapping[str, torch.Tensor], path: Path) -> None:
        own, given = (
            {(name, tensor.shape) for name, tensor in state.items()}
            for state in (self._encoder.state_dict(), weights)
        )
        unfit = {name for name, _ in own ^ given}
        unfit |= {name for name, tensor in weights.items() if not tensor.isfinite().all()}
        if names := sorted(name for name in unfit if not name.endswith(UNUSED_WEIGHT)):
            raise InputError(
                f"{path}: the weights {first_few(names)} do not fit its encoder, or are NaN; "
                "pack the model again"
            )
        self._encoder.load_state_dict(weights, strict=False)

    def write(self, path: Path) -> None:
        content = {"description": self._settings, "model": self._encoder.state_dict()}
        checkpoint.save(path, content)

    def prepared(self, device: torch.device, quantize: bool = True) -> "FrozenEncoder":
        """Make it as fast as it can be on a device. It cannot be written after that."""
        self._encoder.to(device)
        self._device = device
        if quantize and takes_int8(device) and self._encoder.config.model_type == w2v_bert.KIND:
            quantise_pretrained(self._encoder.model.encoder)
        return self

    def batch(self, excerpts: Sequence[Excerpt]) -> list[Matrix]:
        waveforms, most = super().batch(excerpts), 100 * _batch_seconds(self._device)
        ends = itertools.accumulate(map(len, waveforms))
        groups = itertools.groupby(zip(waveforms, ends, strict=True), lambda own: own[1] // most)
        return [x for _, group in groups for x in self.encode([rows for rows, _ in group])]

    def encode(self, waveforms: Sequence[Matrix]) -> list[Matrix]:
        with torch.inference_mode():
            states = self._encoder([torch.tensor(rows).to(self._device) for rows in waveforms])
        joined = torch.cat(states).cpu()  # one wait for the device
        return [own.numpy() for own in joined.split([len(own) for own in states])]


class PretrainedExtractor(WaveformExtractor):
    """A FrozenEncoder behind the user's cache. It is loaded only if some features are not there."""

    name = FrozenEncoder.name

    def __init__(
        self, model: str, layers: str | None, device: torch.device, quantize: bool = True
    ) -> None:
        self._model, self._layers = pinned(model), layers
        self._device, self._quantize = device, quantize and takes_int8(device)
        self.batch_seconds = _batch_seconds(device)
        # Only a model in a folder has content, and it may then lie anywhere.
        self._content = digest(Path(model))
        identity = [self._content or self._model, layer_list(layers), self._quantize]
        self._cache = FeatureCache(digest_of(identity))

    @property
    def settings(self) -> dict[str, object]:
        layers = int(self._layers) if self._layers and self._layers.isdigit() else self._layers
        return {"pretrained": self._model, "pretrained_layers": layers, "content": self._content}

    @functools.cached_property
    def _encoder(self) -> FrozenEncoder:
        return FrozenEncoder.fetch(self._model, self._layers).prepared(self._device, self._quantize)

    def batch(self, excerpts: Sequence[Excerpt]) -> list[Matrix]:
        waveforms = super().batch(excerpts)
        known = list(map(self._cache.get, waveforms))
        lacking = [rows for rows, own in zip(waveforms, known, strict=True) if own is None]
        computed = map(self._cache.put, lacking, self._encoder.encode(lacking) if lacking else ())
        return [next(computed) if own is None else own for own in known]
