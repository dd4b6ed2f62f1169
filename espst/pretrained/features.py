"""A frozen pretrained encoder as a feature extractor, so that features are computed only once."""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path

import torch

from espst.audio.extractors import Excerpt, WaveformExtractor
from espst.base import checkpoint
from espst.base.digests import digest, digest_of
from espst.base.errors import InputError, first_few
from espst.kaldi.matrices import Matrix
from espst.nets.int8 import takes_int8
from espst.pretrained import w2v_bert
from espst.pretrained.encoder import PretrainedEncoder, encoder_settings
from espst.pretrained.feature_cache import FeatureCache
from espst.pretrained.hub import pinned
from espst.pretrained.layer_list import layer_list
from espst.pretrained.loading import UNUSED_WEIGHT

_CPU_SECONDS, _GPU_SECONDS = 8.0, 120.0  # of a batch; a CPU is fastest while it stays in the cache


class FrozenEncoder(WaveformExtractor):
    name = "pretrained"

    def __init__(self, settings: str, model: str | None = None) -> None:
        self._settings, self._encoder = settings, PretrainedEncoder(settings, model).eval()
        self._device = torch.device("cpu")
        self.bytes = sum(own.nbytes for own in self._encoder.parameters())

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
            w2v_bert.quantise(self._encoder.model)
        return self

    def batch(self, excerpts: Sequence[Excerpt]) -> list[Matrix]:
        return self.encode(super().batch(excerpts)) if excerpts else []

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
        self.batch_seconds = _CPU_SECONDS if device.type == "cpu" else _GPU_SECONDS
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
