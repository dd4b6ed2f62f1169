"""The updater, which runs one iteration: accumulate gradients, clip them, and step."""

import logging
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from espst.base.errors import InputError, is_out_of_memory
from espst.devices.memory import split_batch
from espst.devices.precision import Precision
from espst.training import distributed
from espst.training.iterators import EpochIterator, LoaderIterator
from espst.training.objective import Objective, StatisticSums
from espst.training.optimizers import OptimizerState, Schedule
from espst.training.options import TRAIN_DTYPES
from espst.training.randomness import random_state, seed_everything, set_random_state
from espst.training.reporter import report

logger = logging.getLogger(__name__)

T = TypeVar("T")

MAX_SKIPPED_IN_A_ROW = 20


class Updater:
    """Makes one optimizer step per iteration, from `accum_grad` batches.

    `iterator`, `optimizer`, `model`, `loss_func` and `schedule` may each be a dict by name; a
    single one is named "main". To use several, override `update_core`, and for each optimizer call
    `learn`, or `step` with losses of your own.

    Args:
        iterator: an EpochIterator, or anything with a length that yields an epoch's batches, such
            as a DataLoader.
        loss_func: called on each batch in place of the main model. Either returns the loss, or
            the loss and a dict of statistics.
        schedule: gives the learning rate of an optimizer's n-th step, counted from 1.
        grad_clip: the maximum gradient norm, or a dict by optimizer name; 0 disables clipping.
        device: where the models and batches are moved; by default, where the first model is.
        dtype: a value of `--train-dtype`.
    """

    def __init__(
        self,
        iterator: Iterable[Any] | dict[str, Iterable[Any]],
        optimizer: Optimizer | dict[str, Optimizer],
        model: nn.Module | dict[str, nn.Module],
        *,
        loss_func: Callable[..., Any] | dict[str, Callable[..., Any]] | None = None,
        schedule: Schedule | dict[str, Schedule] | None = None,
        accum_grad: int = 1,
        grad_clip: float | dict[str, float] = 0.0,
        grad_noise: bool = False,
        device: torch.device | str | None = None,
        dtype: str = "float32",
    ) -> None:
        if dtype not in TRAIN_DTYPES:
            raise ValueError(f"dtype must be one of {TRAIN_DTYPES}, not {dtype!r}")
        self.iteration = 0
        self.previous_epoch_detail: float | None = None
        self._iterators = {
            name: own if isinstance(own, EpochIterator) else LoaderIterator(own)
            for name, own in _by_name(iterator).items()
        }
        self._models: dict[str, nn.Module] = _by_name(model)
        self._accum_grad, self._grad_noise = accum_grad, grad_noise
        first = self._models.get("main", next(iter(self._models.values())))
        self.precision = Precision(torch.device(device or next(first.parameters()).device), dtype)
        for module in self._models.values():
            self.precision.prepare(module)
        functions: dict[str, Callable[..., Any]] = _by_name(loss_func or {})
        schedules: dict[str, Schedule] = _by_name(schedule or {})
        optimizers: dict[str, Optimizer] = _by_name(optimizer)
        self._objectives = {
            name: Objective(
                self._models.get(name, first), self.precision, functions.get(name), name
            )
            for name in optimizers
        }
        clips = grad_clip if isinstance(grad_clip, dict) else dict.fromkeys(optimizers, grad_clip)
        self._optimizers = {
            name: OptimizerState(
                own, schedules.get(name), self.precision.grad_scaler(), clips[name]
            )
            for name, own in optimizers.items()
        }
        self._all_reduces = distributed.all_reduces_for(
            {name: state.parameters() for name, state in self._optimizers.items()}
        )

    @property
    def epoch(self) -> int:
        """The number of finished passes through the main iterator."""
        return self.get_iterator("main").epoch

    @property
    def epoch_detail(self) -> float:
        return self.get_iterator("main").epoch_detail

    @property
    def is_new_epoch(self) -> bool:
        return self.get_iterator("main").is_new_epoch

    def get_iterator(self, name: str) -> EpochIterator:
        return self._iterators[name]

    def get_optimizer(self, name: str) -> Optimizer:
        return self._optimizers[name].optimizer

    def get_all_optimizers(self) -> dict[str, Optimizer]:
        return {name: state.optimizer for name, state in self._optimizers.items()}

    def has_schedule(self, name: str) -> bool:
        return self._optimizers[name].schedule is not None

    def get_all_models(self) -> dict[str, nn.Module]:
        return dict(self._models)

    def update(self) -> None:
        self.previous_epoch_detail = self.epoch_detail
        if distributed.world_size() > 1:
            # Each process needs dropout masks of its own, and the same ones again after a resume.
            seed_everything(distributed.shared_seed() + distributed.rank())
        self.update_core()
        self.iteration += 1

    def update_core(self) -> None:
        self.learn("main", self.next_batches())

    def next_batches(self, name: str = "main") -> list[Any]:
        """Take `accum_grad` batches, or fewer at an epoch's end, and move them to the device."""
        iterator = self.get_iterator(name)
        batches = [next(iterator)]
        while len(batches) < self._accum_grad and not iterator.is_new_epoch:
            batches.append(next(iterator))
        return [self.precision.place(batch) for batch in batches if batch is not None]

    def learn(self, name: str, batches: Iterable[Any]) -> None:
        """Step an optimizer on its `loss_func` or model, and report `NAME/loss` and the rest."""
        batches = list(batches)
        if not (totals := self._objectives[name].totals(batches)):
            return
        # An update that is repeated or skipped must leave no trace in BatchNorm's statistics.
        restore_buffers = _save_buffers(self._models.values())
        statistics = StatisticSums()
        while (index := self._accumulate(name, batches, totals, statistics)) is not None:
            # The backward pass may have stopped halfway, so the whole update starts again.
            restore_buffers()
            statistics = StatisticSums()
            batches[index : index + 1] = split_batch(batches[index])
        if self._clip_and_step(name, statistics):
            report(statistics.over_all_processes())
        else:
            restore_buffers()

    def step(self, name: str, losses: Iterable[Tensor], count: int | None = None) -> bool:
        """Step an optimizer on the sum of `losses`; return False if the gradient was not finite.

        Give a generator, so that only one loss's graph is in memory at a time. With several
        processes, give `count`, the number of losses, too: the last backward pass then overlaps
        the all-reduce.
        """
        self.get_optimizer(name).zero_grad()
        number = 0
        for number, loss in enumerate(losses, 1):
            self._backward(name, loss, is_last=number == count)
        if not count or number < count:
            self._backward(name, None, is_last=True)
        return self._clip_and_step(name, StatisticSums())

    def _accumulate(
        self, name: str, batches: list[Any], totals: Mapping[str, int], statistics: StatisticSums
    ) -> int | None:
        """Add up the batches' gradients. If memory runs out, return the index of that batch."""
        # Clearing now, rather than after the step, leaves the gradients for extensions to see.
        self.get_optimizer(name).zero_grad()
        for index, batch in enumerate(batches):
            try:
                loss = self._objectives[name].forward(batch, totals, statistics)
                self._backward(name, loss, is_last=index == len(batches) - 1)
            except Exception as error:
                if not is_out_of_memory(error):
                    raise
                return index
        if not batches:  # join the all-reduce, or the processes that have batches would hang
            self._backward(name, None, is_last=True)
        return None

    def _backward(self, name: str, loss: Tensor | None, is_last: bool) -> None:
        """With several processes, an update's last backward pass also sums their gradients."""
        scaler, all_reduce = self._optimizers[name].scaler, self._all_reduces.get(name)
        if loss is not None:
            loss = scaler.scale(loss * distributed.world_size() if all_reduce else loss)
        if all_reduce and is_last:
            with _no_retry_on_oom():
                all_reduce.after(loss, scaler).backward()
        elif loss is not None:
            loss.backward()

    def _clip_and_step(self, name: str, statistics: StatisticSums) -> bool:
        """Apply the accumulated gradient if it is finite, and return whether it was."""
        state = self._optimizers[name]
        parameters = [p for p in state.parameters() if p.grad is not None]
        gradients = [p.grad for p in parameters if p.grad is not None]
        with _no_retry_on_oom():
            state.scaler.unscale_(state.optimizer)
            if self._grad_noise and gradients:
                _add_noise(gradients, state.steps)
            total_norm = torch.nn.utils.get_total_norm(gradients)
            norm = statistics.fetch_with(total_norm)  # an update's only wait for the device
            if is_finite := math.isfinite(norm):
                if 0 < state.grad_clip < norm:
                    torch.nn.utils.clip_grads_with_norm_(parameters, state.grad_clip, total_norm)
                state.step()
                report({f"{name}/grad_norm": norm})
            elif state.scaler.get_scale() <= 1:  # above that, the scaler is still finding its range
                _count_skipped_step(state)
            state.scaler.update()
        return is_finite

    def finalize(self) -> None:
        for iterator in self._iterators.values():
            iterator.finalize()

    def stateful_parts(self) -> dict[str, Mapping[str, Any]]:
        iterators, optimizers = self._iterators, self._optimizers
        return {"iterators": iterators, "models": self._models, "optimizers": optimizers}

    def state_dict(self) -> dict[str, Any]:
        state = {
            kind: {name: part.state_dict() for name, part in parts.items()}
            for kind, parts in self.stateful_parts().items()
        }
        return {"iteration": self.iteration, "previous": self.previous_epoch_detail, **state}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.iteration, self.previous_epoch_detail = state["iteration"], state["previous"]
        for kind, parts in self.stateful_parts().items():
            for name, part in parts.items():
                if name not in state[kind]:
                    raise InputError(f"the snapshot has no {kind}/{name}; start this run afresh")
                part.load_state_dict(state[kind][name])


def _by_name(value: T | dict[str, T]) -> dict[str, T]:
    return dict(value) if isinstance(value, dict) else {"main": value}


def _save_buffers(models: Iterable[nn.Module]) -> Callable[[], None]:
    """Copy the models' buffers, and return a function that restores them."""
    saved = [(buffer, buffer.clone()) for model in models for buffer in model.buffers()]

    def restore() -> None:
        for buffer, before in saved:
            buffer.copy_(before)

    return restore


def noise_deviation(step: int) -> float:
    """Anneal the gradient noise as Neelakantan et al. (2015) do, with ESPnet1's constants."""
    return float((step // 100 + 1) ** -0.55)


def _add_noise(gradients: list[Tensor], step: int) -> None:
    """Every process must add the same noise, or their weights would drift apart."""
    seed, device = distributed.shared_seed(), gradients[0].device
    state = random_state(device)
    torch.manual_seed(seed)
    for gradient in gradients:
        gradient.add_(torch.randn_like(gradient), alpha=noise_deviation(step))
    set_random_state(state, device)


def _count_skipped_step(state: OptimizerState) -> None:
    state.skipped_in_a_row += 1
    if state.skipped_in_a_row >= MAX_SKIPPED_IN_A_ROW:
        raise InputError(
            f"the gradient was NaN or infinite {state.skipped_in_a_row} times in a row, so "
            "training has diverged; lower the learning rate or check the data"
        )
    logger.warning("the gradient is NaN or infinite; this update is skipped")


@contextmanager
def _no_retry_on_oom() -> Iterator[None]:
    """Make running out of memory fatal: an all-reduce or optimizer step cannot be retried."""
    try:
        yield
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        raise InputError(
            "memory ran out while the gradients were being exchanged or applied; lower "
            "--batch-size or the model's size, and resume with --on-change continue"
        ) from None
