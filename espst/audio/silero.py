"""Silero VAD, a small network that tells speech from music and noise, in any language.

The weights are those in its makers' package. Their own code takes 32 ms at a time and sets
PyTorch's threads when it is imported, so the layers are applied here, to many chunks at once.
"""

import functools
import importlib.metadata

import numpy as np
import soxr
from numpy.lib.stride_tricks import sliding_window_view

from espst.audio.sound import FULL_SCALE, Samples, gain

RATE, CHUNK = 16_000, 512
CHUNK_SECONDS = CHUNK / RATE

_CONTEXT, _WINDOW, _HOP, _UNITS = 64, 256, 128, 128
_STRIDES = {"conv1": 1, "conv2": 2, "conv3": 2, "conv4": 1}


@functools.cache
def _weights() -> dict[str, Samples]:
    from safetensors.numpy import load_file

    package = importlib.metadata.distribution("silero-vad")
    return dict(load_file(str(package.locate_file("silero_vad/data/silero_vad_16k.safetensors"))))


class SileroStream:
    """Takes a recording block by block, at any rate and on either scale."""

    def __init__(self, rate: int) -> None:
        self._resampler = soxr.ResampleStream(rate, RATE, 1)
        self._pending, self._peak = np.zeros(_CONTEXT, np.float32), 0.0
        self._hidden, self._cell = np.zeros((2, _UNITS), np.float32)
        self._found: list[Samples] = []

    def feed(self, block: Samples) -> None:
        self._peak = max(self._peak, float(np.abs(block).max(initial=0)))
        scaled = (block * (gain(self._peak) / FULL_SCALE)).astype(np.float32)
        self._take(self._resampler.resample_chunk(scaled))

    def finish(self) -> Samples:
        """Return the probability of speech (chunks,) in each 32 ms."""
        rest = self._resampler.resample_chunk(np.zeros(0, np.float32), last=True)
        self._take(np.pad(rest, (0, CHUNK)))
        return np.concatenate(self._found)

    def _take(self, samples: Samples) -> None:
        samples = np.concatenate([self._pending, samples])
        count = (len(samples) - _CONTEXT) // CHUNK
        self._pending = samples[count * CHUNK :]
        if count:
            chunks = sliding_window_view(samples, _CONTEXT + CHUNK)[::CHUNK]
            self._found.append(self._classify(_encode(chunks)))

    def _classify(self, encoded: Samples) -> Samples:
        """Run the LSTM over (chunks, units), and return the probabilities (chunks,)."""
        w, hidden, cell = _weights(), self._hidden, self._cell
        bias, recurrent = w["lstm_cell.bias_ih"] + w["lstm_cell.bias_hh"], w["lstm_cell.weight_hh"]
        states = np.empty_like(encoded)
        for index, driven in enumerate(encoded @ w["lstm_cell.weight_ih"].T + bias):
            gates = (driven + recurrent @ hidden).reshape(4, _UNITS)
            enter, keep, _, leave = _sigmoid(gates)
            cell = keep * cell + enter * np.tanh(gates[2])
            states[index] = hidden = leave * np.tanh(cell)
        self._hidden, self._cell = hidden, cell
        return _sigmoid(states.clip(min=0) @ w["final_conv.weight"].ravel() + w["final_conv.bias"])


def _sigmoid(x: Samples) -> Samples:
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * x), np.float32)  # which cannot overflow


def _encode(chunks: Samples) -> Samples:
    """Map samples (chunks, context + chunk) to (chunks, units)."""
    w, padded = _weights(), np.pad(chunks, ((0, 0), (0, _CONTEXT)), "reflect")
    frames = sliding_window_view(padded, _WINDOW, axis=1)[:, ::_HOP].reshape(-1, _WINDOW)
    real, imaginary = np.split(frames @ w["stft_conv.weight"][:, 0].T, 2, axis=1)
    x = np.sqrt(real**2 + imaginary**2).reshape(len(chunks), -1, real.shape[1])
    for name, stride in _STRIDES.items():
        kernel = w[f"{name}.weight"].reshape(len(w[f"{name}.bias"]), -1)
        windows = sliding_window_view(np.pad(x, ((0, 0), (1, 1), (0, 0))), 3, axis=1)[:, ::stride]
        flat = windows.reshape(-1, kernel.shape[1]) @ kernel.T + w[f"{name}.bias"]
        x = flat.clip(min=0).reshape(len(chunks), -1, len(kernel))
    return np.asarray(x[:, 0])
