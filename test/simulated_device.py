"""A device that computes on the CPU, and keeps the rules of a GPU.

It refuses to mix its tensors with the host's, has a random generator of its own, and records each
time that a real device would make the host wait. `install` changes the process for good.

PyTorch cannot put a Python list on it. Code that tries, as `x[[0, 2]]` does, fails here with an
internal assertion; on a GPU it would wait.
"""

import contextlib
import functools
import inspect
import types

import torch
from torch.utils import backend_registration
from torch.utils._python_dispatch import return_and_correct_aliasing

NAME = "simulated"
IS_POSSIBLE = hasattr(backend_registration, "_setup_privateuseone_for_python_backend")
aten, COMPOSITE = torch.ops.aten, torch._C.DispatchKey.CompositeImplicitAutograd
state = types.SimpleNamespace(waits=[], has_float64=True, random=torch.Generator().get_state())

INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
# The host needs the values for the result itself, or for its shape.
READING = {aten._local_scalar_dense, aten.nonzero, aten.equal, aten.masked_select, aten.bincount}
# Their lengths are on the host, and `_pack_padded_sequence` returns some there too.
TAKING_LENGTHS = {aten._pack_padded_sequence, aten._ctc_loss, aten._ctc_loss_backward}
TAKING_LENGTHS |= {aten.lstm, aten.gru}
# These would otherwise make an empty tensor and resize it.
FACTORIES = aten.arange.default, aten.arange.start, aten.arange.start_step, aten.eye.default
FACTORIES += (aten.hann_window.default,)
RNNS = {aten.lstm.input, aten.lstm.data, aten.gru.input, aten.gru.data}
RNNS |= {aten.lstm_cell.default, aten.gru_cell.default}


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, held):
        if held.dtype is torch.float64 and not state.has_float64:
            raise TypeError("this device has no float64")
        layout = {"strides": held.stride(), "storage_offset": held.storage_offset()}
        layout |= {"dtype": held.dtype, "device": DEVICE}
        with torch.inference_mode(held.is_inference()):  # a weight's view is no inference tensor
            self = cls._make_wrapper_subclass(cls, held.shape, **layout)
        self.held = held
        return self

    def __repr__(self):
        return f"OnDevice({self.held})"

    def tolist(self):
        return self.cpu().tolist()

    def __reduce_ex__(self, protocol):
        """A real device's tensor is stored with its values, and loaded onto the host."""
        return self.detach().cpu().__reduce_ex__(protocol)

    def __deepcopy__(self, memo):
        return self.detach().clone().requires_grad_(self.requires_grad)

    @classmethod
    def __torch_dispatch__(cls, operation, types, args, kwargs=None):
        # In inference mode, an operation such as `item` arrives before it is taken apart.
        if operation not in RNNS and is_composite(operation):
            return operation._op_dk(COMPOSITE, *args, **kwargs or {})
        return compute(operation, *args, **kwargs or {})


@functools.cache
def is_composite(operation):
    return torch._C._dispatch_has_kernel_for_dispatch_key(operation.name(), COMPOSITE)


class Crossing(torch.autograd.Function):
    """Takes a tensor to the other side and its gradient back, unnoticed."""

    @staticmethod
    def forward(context, x):
        return x.held.clone() if isinstance(x, OnDevice) else OnDevice(x.clone())

    backward = forward


def note_wait(operation):
    """Record the operation with the name of espst's function that asked for it."""
    frame = inspect.currentframe()
    while frame.f_back and not frame.f_globals["__name__"].startswith("espst."):
        frame = frame.f_back
    state.waits.append(f"{frame.f_code.co_name}: {operation.__name__}")


def mapped(function, value):
    """Much quicker than torch's pytree, which would take most of the tests' time."""
    if isinstance(value, list | tuple):
        return type(value)(mapped(function, own) for own in value)
    if isinstance(value, dict):
        return {name: mapped(function, own) for name, own in value.items()}
    return function(value)


def check_rules(operation, args, kwargs):
    kind, values = operation.overloadpacket, []
    mapped(values.append, [args, kwargs])
    on_host = [own for own in values if torch.is_tensor(own) and not isinstance(own, OnDevice)]
    if kind in INDEXING and isinstance(args[0], OnDevice):
        indices = [own for own in args[1] if own is not None]
        if any(own.dtype is torch.bool or not isinstance(own, OnDevice) for own in indices):
            note_wait(kind)
        on_host = [own for own in on_host if not any(own is index for index in indices)]
    if kind is aten.copy_:
        if on_host and (on_host[0] is args[0] or not (args[2:] and args[2])):
            note_wait(kind)
    elif kind is aten._to_copy:
        leaves = kwargs.get("device", DEVICE).type != NAME
        if leaves or (on_host and not kwargs.get("non_blocking")):
            note_wait(kind)
    elif kind not in TAKING_LENGTHS and any(own.ndim for own in on_host):
        raise RuntimeError(f"{operation}: found tensors on two devices, {DEVICE} and cpu")
    elif kind in READING:
        note_wait(kind)


@contextlib.contextmanager
def own_generator():
    with torch.random.fork_rng(devices=[]):
        torch.set_rng_state(state.random)
        yield
        state.random = torch.get_rng_state()


def compute(operation, *args, **kwargs):
    def to_host(value):
        is_device = isinstance(value, torch.device)
        return torch.device("cpu") if is_device else getattr(value, "held", value)

    check_rules(operation, args, kwargs)
    is_random = torch.Tag.nondeterministic_seeded in operation.tags
    with own_generator() if is_random else contextlib.nullcontext():
        result = operation(*mapped(to_host, args), **mapped(to_host, kwargs))
    if (kwargs.get("device") or DEVICE).type != NAME:
        return result
    if operation.overloadpacket is aten._pack_padded_sequence:
        return OnDevice(result[0]), result[1]
    result = mapped(lambda own: OnDevice(own) if torch.is_tensor(own) else own, result)
    if operation.is_view or operation._schema.is_mutable:
        return return_and_correct_aliasing(operation, args, kwargs, result)
    return result


def recur(operation, *args):
    """A device runs an RNN in one fused kernel. The CPU lacks that, and needs its own autograd."""

    def crossed(value):
        return (
            Crossing.apply(value) if torch.is_tensor(value) and value.is_floating_point() else value
        )

    result = operation(*mapped(crossed, args))
    return mapped(crossed, result)


def move(module, to, *args, **kwargs):
    """A real device's parameters keep their identity when they move, and so stay tied."""
    torch.__future__.set_swap_module_params_on_conversion(True)
    try:
        return to(module, *args, **kwargs)
    finally:
        torch.__future__.set_swap_module_params_on_conversion(False)


def made_on_the_host(make, *args, device=None, **kwargs):
    """torch.tensor bypasses a backend that is written in Python."""
    tensor = make(*args, **kwargs)
    return tensor if device is None else tensor.to(device)


def seed(number):
    state.random = torch.Generator().manual_seed(number + 1).get_state()


@functools.cache
def install():
    global DEVICE
    module = types.SimpleNamespace(
        device_count=lambda: 1,
        current_device=lambda: 0,
        is_available=lambda: True,
        is_initialized=lambda: True,
        _is_in_bad_fork=lambda: False,
        manual_seed_all=seed,
        get_rng_state=lambda device=None: state.random.clone(),
        set_rng_state=lambda random, device=None: setattr(state, "random", random),
        get_amp_supported_dtype=lambda: [torch.float16, torch.bfloat16],
    )
    backend_registration._setup_privateuseone_for_python_backend(NAME, module)
    DEVICE = torch.device(NAME, 0)
    # Its RNNs run on the CPU. With a thread for each side, gradients would add up in any order.
    torch.autograd.set_multithreading_enabled(False)
    torch.nn.Module.to = functools.partialmethod(move, torch.nn.Module.to)
    torch.tensor = functools.partial(made_on_the_host, torch.tensor)
    state.libraries = fallback, kernels = [torch.library.Library(n, "IMPL") for n in ("_", "aten")]
    fallback.fallback(compute, "PrivateUse1")
    for operation in RNNS:
        kernels.impl(operation, functools.partial(recur, operation), "AutogradPrivateUse1")
    for operation in FACTORIES:
        kernels.impl(operation, functools.partial(compute, operation), "PrivateUse1")
