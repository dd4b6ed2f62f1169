"""Pretrained speech encoders: wav2vec 2.0's family, w2v-BERT, and Whisper's."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from espst.base.errors import InputError
from espst.nets.embedding import InputLayer
from espst.nets.positions import PositionalEncoding
from espst.pretrained import w2v_bert, wav2vec, whisper_encoder
from espst.pretrained.hub import EXTRACTOR
from espst.pretrained.loading import (
    SPEECH_KINDS,
    import_transformers,
    known_config,
    load,
    load_weights,
    loading_errors,
    parsed_settings,
    read_settings,
)
from espst.pretrained.options import TuningOptions
from espst.pretrained.tuning import PretrainedModule

RATE = 16_000
FRAME = 160  # samples; a waveform comes in rows of 10 ms, so that lengths count as for filterbanks
FRAMES_A_SECOND = 25  # of the output


def encoder_settings(name: str, layers: Sequence[int]) -> str:
    """Return, as JSON, the settings of a model that gives these layers' outputs, or its last's."""
    settings = read_settings(name, SPEECH_KINDS)
    with loading_errors(name):
        config = known_config(settings)
    extractor = load(import_transformers().AutoFeatureExtractor, name, EXTRACTOR)
    if max(layers, default=0) > config.num_hidden_layers:
        raise InputError(f"{name}: has {config.num_hidden_layers} layers; ask for no more")
    if config.model_type == w2v_bert.KIND and config.position_embeddings_type != "relative_key":
        raise InputError(f"{name}: has other positions than w2v-BERT 2.0; give another model")
    config.num_hidden_layers = max(layers, default=config.num_hidden_layers)
    # Disable the model's own masking, which uses numpy's global RNG and fails on short utterances.
    config.update({"apply_spec_augment": False, "mask_time_prob": 0.0, "layerdrop": 0.0})
    normalise = getattr(extractor, "do_normalize", False)
    mixed = {"layers": sorted({*layers})} if layers[1:] else {}
    return json.dumps({"config": config.to_dict(), "normalise": normalise, **mixed})


def output_width(settings: str) -> int:
    parsed, config = parsed_settings(settings)
    return int(2 * config.hidden_size * len(parsed.get("layers", [0])))


class PretrainedEncoder(PretrainedModule):
    """A Hugging Face speech encoder. Pairs of its frames are stacked, to give one every 40 ms.

    Its weights are those of the model `name`, or of the source in its settings, or else random.
    """

    def __init__(self, settings: str, name: str | None = None) -> None:
        parsed, config = parsed_settings(settings)
        super().__init__(parsed)
        self.config, self._normalise = config, parsed.get("normalise")
        self._layers = {*map(int, parsed.get("layers", ())), config.num_hidden_layers}
        self._is_whisper = config.model_type == "whisper"
        self.model = self._build(name or self.source).float()
        self.width = 2 * config.hidden_size * len(self._layers)

    def _build(self, name: str | None) -> Any:
        kind, within = import_transformers().AutoModel, "encoder." * self._is_whisper
        model = load_weights(kind, name, self.config, within=within)
        return model.encoder if self._is_whisper else model

    def stacks(self) -> Sequence[nn.ModuleList]:
        return [(self.model if self._is_whisper else self.model.encoder).layers]

    @staticmethod
    def output_lengths(lengths: Tensor) -> Tensor:
        return ((lengths - 1) // 4).clamp(min=0)

    def forward(self, waveforms: Sequence[Tensor]) -> list[Tensor]:
        """Map each waveform (frames, FRAME) to (about frames / 4, width)."""
        counts = self.output_lengths(torch.tensor([len(rows) for rows in waveforms])).tolist()
        heard = [rows.flatten() for rows, count in zip(waveforms, counts, strict=True) if count]
        states = iter(self._states(heard) if heard else ())
        return [
            next(states)[: 2 * count].reshape(count, -1) if count else rows.new_zeros(0, self.width)
            for rows, count in zip(waveforms, counts, strict=True)
        ]

    def _states(self, sounds: Sequence[Tensor]) -> Sequence[Tensor]:
        """Map samples (time,) to frames of 20 ms, with the chosen layers side by side."""
        if self.config.model_type == w2v_bert.KIND:
            # One more row gives it as many frames as the other kinds have.
            inputs = [w2v_bert.log_mel(F.pad(own, (0, FRAME))) for own in sounds]
            joined = self._chosen(w2v_bert.layer_outputs(self.model, inputs))
            return torch.split(joined, [len(own) for own in inputs])
        if self._is_whisper:
            return whisper_encoder.encode(self.model, sounds, self._chosen)
        if self._normalise:
            sounds = [F.layer_norm(own, own.shape, eps=1e-7) for own in sounds]
        return wav2vec.encode(self.model, sounds, self._chosen)

    def _chosen(self, outputs: Iterator[Tensor]) -> Tensor:
        return torch.cat([own for n, own in enumerate(outputs, 1) if n in self._layers], dim=-1)


class PretrainedInput(InputLayer):
    """A pretrained encoder as an input layer."""

    min_frames = 5
    takes_lengths = True
    output_lengths = staticmethod(PretrainedEncoder.output_lengths)

    def __init__(self, settings: str, tuning: TuningOptions, positions: PositionalEncoding) -> None:
        super().__init__()
        self.pretrained = PretrainedEncoder(settings)
        self.pretrained.tune(tuning)
        self.out = nn.Sequential(nn.Linear(self.pretrained.width, positions.width), positions)

    def forward(self, waveforms: Tensor, lengths: Tensor) -> Tensor:
        """Map (batch, frames, FRAME) to (batch, about frames / 4, width)."""
        pairs = zip(waveforms, lengths.tolist(), strict=True)
        with self.pretrained.learning():
            # If it is frozen, it has no dropout, and so matches dumped features.
            self.pretrained.train(self.training and torch.is_grad_enabled())
            states = self.pretrained([rows[:length] for rows, length in pairs])
        output: Tensor = self.out(pad_sequence(states, batch_first=True))
        return output
