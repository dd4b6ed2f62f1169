"""Pretrained speech encoders, by the transformers library: wav2vec 2.0's family, and Whisper's."""

import json
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from espst.base.errors import InputError
from espst.nets.embedding import InputLayer
from espst.nets.positions import PositionalEncoding
from espst.pretrained.hub import EXTRACTOR
from espst.pretrained.loading import (
    KINDS,
    UNUSED_WEIGHT,
    import_transformers,
    known_config,
    load,
    load_weights,
    loading_errors,
    read_settings,
)

RATE = 16_000
FRAME = 160  # samples; a waveform comes in rows of 10 ms, so that lengths count as for filterbanks
_WHISPER_WINDOW = 3000


def encoder_settings(name: str, layers: int | None) -> str:
    """Return, as JSON, the configuration of a model cut to its first `layers` layers."""
    settings = read_settings(name, KINDS)
    with loading_errors(name):
        config = known_config(settings)
    extractor = load(import_transformers().AutoFeatureExtractor, name, EXTRACTOR)
    if (layers or 0) > config.num_hidden_layers:
        raise InputError(f"{name}: has {config.num_hidden_layers} layers; ask for no more")
    config.num_hidden_layers = layers or config.num_hidden_layers
    # Disable the model's own masking, which uses numpy's global RNG and fails on short utterances.
    config.update({"apply_spec_augment": False, "mask_time_prob": 0.0, "layerdrop": 0.0})
    normalise = getattr(extractor, "do_normalize", False)
    return json.dumps({"config": config.to_dict(), "normalise": normalise})


class PretrainedEncoder(nn.Module):
    """A Hugging Face speech encoder. Pairs of its frames are stacked, to give one every 40 ms."""

    def __init__(self, settings: str) -> None:
        super().__init__()
        transformers = import_transformers()
        try:
            with loading_errors("pretrained_settings"):
                parsed = json.loads(settings)
                self._normalise = parsed["normalise"]
                self.config = known_config(parsed["config"])
                model = transformers.AutoModel.from_config(self.config)
        except InputError:
            raise InputError(
                "pretrained_settings is damaged; give the file that training wrote"
            ) from None
        self._whisper = self.config.model_type == "whisper"
        if self._whisper:
            self._log_mel = transformers.WhisperFeatureExtractor(self.config.num_mel_bins)
        self.model = self._encoder_of(model)
        self.width = 2 * self.config.hidden_size

    def _encoder_of(self, model: Any) -> Any:
        return (model.encoder if self._whisper else model).float()

    def load(self, name: str) -> Self:
        within = "encoder." if self._whisper else ""
        model = load_weights(import_transformers().AutoModel, name, self.config, within=within)
        weights = self._encoder_of(model).state_dict()
        weights.pop(UNUSED_WEIGHT, None)
        self.model.load_state_dict(weights, strict=False)
        return self

    @staticmethod
    def output_lengths(lengths: Tensor) -> Tensor:
        return ((lengths - 1) // 4).clamp(min=0)

    def forward(self, rows: Tensor) -> Tensor:
        """Map one waveform (frames, FRAME) to (about frames / 4, width)."""
        samples, count = rows.flatten(), int(self.output_lengths(torch.tensor(len(rows))))
        if not count:
            return rows.new_zeros(0, self.width)
        if self._whisper:
            states = self._whisper_states(samples)
        else:
            samples = F.layer_norm(samples, samples.shape, eps=1e-7) if self._normalise else samples
            states = self.model(samples[None]).last_hidden_state[0]
        return states[: 2 * count].reshape(count, self.width)

    def _whisper_states(self, samples: Tensor) -> Tensor:
        """Run Whisper's encoder without padding to 30 s, so the cost follows the audio's length."""
        options = {"padding": "longest", "truncation": False, "return_tensors": "pt"}
        with torch.autocast("cpu", enabled=False):
            mel = self._log_mel(samples.cpu().numpy(), sampling_rate=RATE, **options).input_features
        model, windows = self.model, []
        for window in mel.to(samples).split(_WHISPER_WINDOW, dim=2):
            x = F.gelu(model.conv2(F.gelu(model.conv1(window)))).mT
            x = x + model.embed_positions.weight[: x.shape[1]]
            for layer in model.layers:
                x = layer(x, None)
            windows.append(model.layer_norm(x)[0])
        return torch.cat(windows)


class PretrainedInput(InputLayer):
    """A pretrained encoder as an input layer. Utterances run singly: padding alters wav2vec 2.0."""

    min_frames = 5
    takes_lengths = True
    output_lengths = staticmethod(PretrainedEncoder.output_lengths)

    def __init__(self, settings: str, positions: PositionalEncoding) -> None:
        super().__init__()
        self.pretrained = PretrainedEncoder(settings)
        self.out = nn.Sequential(nn.Linear(self.pretrained.width, positions.width), positions)

    def forward(self, waveforms: Tensor, lengths: Tensor) -> Tensor:
        """Map (batch, frames, FRAME) to (batch, about frames / 4, width)."""
        tuned = any(parameter.requires_grad for parameter in self.pretrained.parameters())
        self.pretrained.train(self.training and tuned)  # if frozen, it matches dumped features
        with torch.set_grad_enabled(tuned and torch.is_grad_enabled()):
            pairs = zip(waveforms, lengths.tolist(), strict=True)
            states = [self.pretrained(rows[:length]) for rows, length in pairs]
        output: Tensor = self.out(pad_sequence(states, batch_first=True))
        return output
