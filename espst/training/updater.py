"""The updater: what happens in one iteration."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from espst.base.errors import is_out_of_memory
from espst.training import distributed
from espst.training.iterators import EpochIterator
from espst.training.objective import Objective, Sums
from espst.training.optimizers import Schedule
from espst.training.precision import Precision
from espst.training.randomness import seed_everything
from espst.training.reporter import report
from espst.training.splitting import halves
from espst.training.stepper import Exchanges, Stepper

T = TypeVar("T")


def _by_name(value: T | dict[str, T]) -> dict[str, T]:
    return dict(value) if isinstance(value, dict) else {"main": value}


def _noting(batches: list[Any], begun: list[Any]) -> Iterator[Any]:
    for batch in batches:
        begun.append(batch)
        yield batch


def _put_back(buffers: Iterable[tuple[Tensor, Tensor]]) -> None:
    for buffer, before in buffers:
        buffer.copy_(before)


class Updater:
    """Makes one optimizer step per iteration, from `accum_grad` batches.

    `iterator`, `optimizer`, `model`, `loss_func` and `schedule` may each be a dict by name; a
    single one is named "main". To use several, override `update_core`, and for each optimizer call
    `learn`, or `step` with losses of your own.

    Args:
        loss_func: called on each batch in place of the main model. Either returns the loss, or
            the loss and a dict of statistics.
        schedule: gives the learning rate of an optimizer's n-th step, counted from 1.
        grad_clip: largest norm of each optimizer's gradient, or a dict by name; 0 is any.
        device: where the models and batches are moved; by default, where the first model is.
        dtype: a value of `--train-dtype`.
    """

    def __init__(
        self,
        iterator: EpochIterator | dict[str, EpochIterator],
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
        self.iteration = 0
        self.previous_epoch_detail: float | None = None
        self._iterators: dict[str, EpochIterator] = _by_name(iterator)
        self._models: dict[str, nn.Module] = _by_name(model)
        self._accum_grad = accum_grad
        first = self._models.get("main", next(iter(self._models.values())))
        self.precision = Precision(torch.device(device or next(first.parameters()).device), dtype)
        for module in self._models.values():
            module.to(self.precision.device, self.precision.storage)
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
        scaler = self.precision.grad_scaler
        exchanges: Exchanges = {}
        self._steppers = {
            name: Stepper(own, schedules.get(name), scaler(), clips[name], grad_noise, exchanges)
            for name, own in optimizers.items()
        }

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
        return self._steppers[name].optimizer

    def get_all_optimizers(self) -> dict[str, Optimizer]:
        return {name: stepper.optimizer for name, stepper in self._steppers.items()}

    def get_all_models(self) -> dict[str, nn.Module]:
        return dict(self._models)

    def update(self) -> None:
        self.previous_epoch_detail = self.epoch_detail
        if distributed.size() > 1:  # each needs its own dropout, and a resumed job the same again
            seed_everything(distributed.shared_seed() + distributed.rank())
        self.update_core()
        self.iteration += 1

    def update_core(self) -> None:
        self.learn("main", self.next_batches())

    def learn(self, name: str, batches: Iterable[Any]) -> None:
        """Step an optimizer on its `loss_func` or model, and report `NAME/loss` and the rest."""
        objective, batches = self._objectives[name], list(batches)
        totals = objective.totals(batches)
        # BatchNorm's statistics must not keep what a failed attempt did to them.
        buffers = [(b, b.clone()) for model in self._models.values() for b in model.buffers()]
        while totals:
            sums = Sums()
            begun: list[Any] = []
            losses = objective.shares(_noting(batches, begun), totals, sums)
            try:
                if self.step(name, losses, len(batches)):
                    report(sums.over_all_processes())
                else:
                    _put_back(buffers)
                return
            except Exception as error:
                if not (is_out_of_memory(error) and begun):
                    raise
            # The backward pass may have stopped halfway, so the whole update starts again.
            del losses
            _put_back(buffers)
            batches[len(begun) - 1 : len(begun)] = halves(begun[-1])

    def next_batches(self, name: str = "main") -> list[Any]:
        """Take `accum_grad` batches, or fewer at the end of an epoch, and put them in place."""
        iterator = self.get_iterator(name)
        batches = [next(iterator)]
        while len(batches) < self._accum_grad and not iterator.is_new_epoch:
            batches.append(next(iterator))
        return [self.precision.place(batch) for batch in batches if batch is not None]

    def step(self, name: str, losses: Iterable[Tensor], count: int | None = None) -> bool:
        """Step an optimizer on the sum of `losses`; return False if the gradient was not finite.

        Give a generator, so that only one loss's graph is in memory at a time. With several
        processes, `count`, the number of losses, lets the last one's backward pass overlap the
        exchange of gradients.
        """
        return self._steppers[name].step(losses, count)

    def finalize(self) -> None:
        for iterator in self._iterators.values():
            iterator.finalize()

    def _parts(self) -> dict[str, Mapping[str, Any]]:
        return {"iterators": self._iterators, "models": self._models, "optimizers": self._steppers}

    def state_dict(self) -> dict[str, Any]:
        state = {
            kind: {name: part.state_dict() for name, part in parts.items()}
            for kind, parts in self._parts().items()
        }
        return {"iteration": self.iteration, "previous": self.previous_epoch_detail, **state}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.iteration, self.previous_epoch_detail = state["iteration"], state["previous"]
        for kind, parts in self._parts().items():
            for name, part in parts.items():
                part.load_state_dict(state[kind][name])
