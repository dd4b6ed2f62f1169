"""Choosing a device, on a machine whose GPUs are made up."""

import pytest
import torch
from torch import nn

import tones
from espst.decoding.options import InferenceOptions
from espst.devices import capabilities, precision, selection
from espst.devices.options import DeviceOptions
from espst.devices.precision import Precision
from espst.devices.selection import choose_device
from espst.nets.rnn_encoder import RnnEncoder, RnnEncoderShape
from espst.training import distributed


@pytest.fixture
def gpus(monkeypatch):
    """Make two GPUs seem to be there. Unless they are said to work, using one fails."""

    def make(working):
        monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
        monkeypatch.setattr(torch.cuda, "set_device", lambda _: None)
        if working:
            monkeypatch.setattr(selection, "_trial_failure", lambda _: None)

    if torch.cuda.is_available():
        pytest.skip("there is a real GPU")
    selection._best_device.cache_clear()
    yield make
    selection._best_device.cache_clear()
    torch.backends.cuda.enable_cudnn_sdp(True)


def test_a_gpu_that_is_counted_but_unusable_leaves_the_cpu(gpus, espst, refused, tmp_path):
    gpus(working=False)
    words = "translate", "--model", tones.PACK, tones.write(tmp_path / "a.wav", tones.say("cadb"))
    printed = espst(*words)
    assert tones.translation("cadb") in printed
    assert printed.count("the GPU cannot be used, so the CPU is: ") == 1
    assert "give --device cpu" in refused(*words, "--device", "cuda:1")
    assert espst("count_gpus") == "0\n"
    assert espst("doctor").count("not usable: ") >= 2


@pytest.mark.parametrize(
    ("options", "variables", "expected"),
    [
        (DeviceOptions(), {}, "cuda:0"),
        (DeviceOptions(), {"LOCAL_RANK": "1"}, "cuda:1"),
        (DeviceOptions(), {"ESPST_DEVICE": "cpu"}, "cpu"),
        (DeviceOptions(ngpu=0), {"ESPST_DEVICE": "cuda"}, "cpu"),
        (DeviceOptions(ngpu=1), {"ESPST_DEVICE": "cuda:1"}, "cuda:1"),
        (DeviceOptions(ngpu=0, device="auto"), {}, "cuda:0"),
        (DeviceOptions(ngpu=1, device="cpu"), {}, "cpu"),
        (InferenceOptions(quantize="int8"), {}, "cpu"),
    ],
)
def test_what_is_chosen(gpus, monkeypatch, options, variables, expected):
    gpus(working=True)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert str(choose_device(options)) == expected
    assert torch.backends.cuda.cudnn_sdp_enabled() == (expected == "cpu")


@pytest.mark.parametrize(
    ("name", "expected"),
    [("cuda:2", "the last is cuda:1"), ("gpu", "no such device"), ("cuda 0", "is not one of auto")],
)
def test_a_device_that_is_not_there_is_refused(gpus, refused, name, expected):
    gpus(working=True)
    assert expected in refused("translate", "--model", tones.PACK, "a.wav", "--device", name)


def test_only_contiguous_buffers_are_broadcast(monkeypatch):
    def as_nccl_does(tensor, _source):
        assert tensor.is_contiguous()
        tensor.fill_(7)

    (model := nn.Module()).register_buffer("transposed", torch.zeros(2, 3).T)
    monkeypatch.setattr(distributed, "_has_group", lambda: True)
    monkeypatch.setattr(distributed.dist, "broadcast", as_nccl_does)
    distributed.broadcast_buffers(model)
    assert (model.transposed == 7).all()


@pytest.mark.parametrize("fault", ["raises", "float16"])
def test_rnns_run_in_float32_where_bfloat16_does_not_work(monkeypatch, fault):
    def gru(x, *arguments):
        if not torch.is_autocast_enabled("cpu"):
            return torch.gru(x, *arguments)
        if fault == "raises":
            raise RuntimeError("not implemented for 'BFloat16'")
        return x.half().requires_grad_(), arguments[0]

    shape = {"layers": 2, "units": 4, "width": 4, "dropout": 0, "strides": [1, 1, 1]}
    encoder = RnnEncoder(4, RnnEncoderShape(etype="bgrup", **shape))
    inputs = torch.randn(2, 5, 4), torch.tensor([3, 5])
    expected = encoder(*inputs).states
    monkeypatch.setattr(torch._VF, "gru", gru, raising=False)
    monkeypatch.setattr(precision, "has_bfloat16_rnns", capabilities.has_bfloat16_rnns.__wrapped__)
    (mixed := Precision(selection.CPU, "bfloat16")).prepare(encoder)
    with mixed.autocast():
        torch.testing.assert_close(encoder(*inputs).states.float(), expected, atol=0.02, rtol=0)


def test_int8_gives_way_to_float32_on_a_cpu_without_its_kernels(espst, monkeypatch, tmp_path):
    def missing(*_):
        raise NotImplementedError("Could not run 'onednn::qlinear_prepack'")

    for name in "qlinear_prepack", "qconv_prepack":
        monkeypatch.setattr(torch.ops.onednn, name, missing)
    talk = tones.write(tmp_path / "a.wav", tones.say("cadb"))
    printed = espst("translate", "--model", tones.PACK, talk, "--quantize", "int8")
    assert "stays in float32" in printed
    assert tones.translation("cadb") in printed
