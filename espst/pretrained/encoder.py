"""Pretrained speech encoders: wav2vec 2.0's family, w2v-BERT, and Whisper's."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from espst.base.errors import InputError
from espst.nets.embedding import InputLayer
from espst.nets.positions import PositionalEncoding
from espst.pretrained import w2v_bert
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


def encoder_settings(name: str, layers: Sequence[int]) -> str:
    """Return, as JSON, the settings of a model that gives these layers' outputs, or its last's."""
    settings = read_settings(name, KINDS)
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


class PretrainedEncoder(nn.Module):
    """A Hugging Face speech encoder. Pairs of its frames are stacked, to give one every 40 ms.

    Its weights are those of the model `name`, or else random.
    """

    def __init__(self, settings: str, name: str | None = None) -> None:
        super().__init__()
        transformers = import_transformers()
        try:
            with loading_errors("pretrained_settings"):
                parsed = json.loads(settings)
                self._normalise = parsed["normalise"]
                self.config = known_config(parsed["config"])
                self._layers = {*map(int, parsed.get("layers", ())), self.config.num_hidden_layers}
                model = None if name else transformers.AutoModel.from_config(self.config)
        except InputError:
            raise InputError(
                "pretrained_settings is damaged; give the file that training wrote"
            ) from None
        self._whisper = self.config.model_type == "whisper"
        if self._whisper:
            self._log_mel = transformers.WhisperFeatureExtractor(self.config.num_mel_bins)
        elif self.config.model_type == w2v_bert.KIND:
            self._log_mel = transformers.SeamlessM4TFeatureExtractor()
        self.model = self._fetch(name) if name else self._encoder_of(model)
        self.width = 2 * self.config.hidden_size * len(self._layers)

    def _encoder_of(self, model: Any) -> Any:
        return (model.encoder if self._whisper else model).float()

    def _fetch(self, name: str) -> Any:
        within = "encoder." if self._whisper else ""
        model = load_weights(import_transformers().AutoModel, name, self.config, within=within)
        return self._encoder_of(model)

    def load(self, name: str) -> Self:
        weights = self._fetch(name).state_dict()
        weights.pop(UNUSED_WEIGHT, None)
        self.model.load_state_dict(weights, strict=False)
        return self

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
            inputs = [self._mel(F.pad(own, (0, FRAME)), pad_to_multiple_of=None) for own in sounds]
            joined = self._chosen(w2v_bert.layer_outputs(self.model, inputs))
            return torch.split(joined, [len(own) for own in inputs])
        if self._whisper:
            mels = (self._mel(own, padding="longest", truncation=False) for own in sounds)
            windows = (mel.split(_WHISPER_WINDOW, dim=1) for mel in mels)
            return [
                torch.cat([self._chosen(self._whisper_layers(w)) for w in own]) for own in windows
            ]
        return [self._chosen(self._wav2vec_layers(own)) for own in sounds]

    def _chosen(self, outputs: Iterator[Tensor]) -> Tensor:
        return torch.cat([own for n, own in enumerate(outputs, 1) if n in self._layers], dim=1)

    def _mel(self, samples: Tensor, **options: object) -> Tensor:
        with torch.autocast("cpu", enabled=False):
            found = self._log_mel(samples.cpu().numpy(), sampling_rate=RATE, **options)
        return torch.tensor(found.input_features[0]).to(samples)

    def _wav2vec_layers(self, samples: Tensor) -> Iterator[Tensor]:
        """Each utterance runs alone, as padding would alter its convolutions' normalisation."""
        samples = F.layer_norm(samples, samples.shape, eps=1e-7) if self._normalise else samples
        output = self.model(samples[None], output_hidden_states=True)
        return (own[0] for own in (*output.hidden_states[1:-1], output.last_hidden_state))

    def _whisper_layers(self, mel: Tensor) -> Iterator[Tensor]:
        """Run Whisper's encoder without padding to 30 s, so the cost follows the audio's length."""
        model = self.model
        x = F.gelu(model.conv2(F.gelu(model.conv1(mel[None])))).mT
        x = x + model.embed_positions.weight[: x.shape[1]]
        for layer in model.layers:
            yield model.layer_norm(x := layer(x, None))[0]


class PretrainedInput(InputLayer):
    """A pretrained encoder as an input layer."""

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
            states = self.pretrained([rows[:length] for rows, length in pairs])
        output: Tensor = self.out(pad_sequence(states, batch_first=True))
        return output
