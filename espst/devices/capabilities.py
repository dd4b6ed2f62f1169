"""Find out what a device can compute, mostly by trial, since that varies with PyTorch's build."""

import functools

import torch
from torch import nn

_WIDTH = 8


@functools.cache
def widest_float(device: torch.device) -> torch.dtype:
    """Return float64, or float32 on a device that lacks it, as MPS does."""
    try:
        torch.empty(0, dtype=torch.float64, device=device)
    except (TypeError, RuntimeError):
        return torch.float32
    return torch.float64


@functools.cache
def has_only_avx2() -> bool:
    """Say whether the CPU is an x86 without AVX-512, for which other kernels are the fastest."""
    return torch.backends.cpu.get_cpu_capability() == "AVX2"


def has_fast_bfloat16(device: torch.device) -> bool:
    """Say whether it has instructions for bfloat16. Emulating them is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    # Every CPU with AMX has these instructions too.
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


@functools.cache
def has_bfloat16_rnns(device: torch.device) -> bool:
    """Some builds of cuDNN and oneDNN lack them, or use float16, which would need loss scaling."""
    with torch.random.fork_rng(devices=[]), torch.inference_mode(False), torch.enable_grad():
        for kind in (nn.LSTM, nn.GRU, nn.LSTMCell, nn.GRUCell):
            rnn, x = kind(_WIDTH, _WIDTH).to(device), torch.zeros(2, _WIDTH, device=device)
            try:
                with torch.autocast(device.type, torch.bfloat16):
                    output = rnn(x)[0]
                output.sum().backward()
            except RuntimeError:
                return False
            if output.dtype is torch.float16:
                return False
    return True
