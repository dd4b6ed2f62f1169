"""Import the real Chainer, and let its Trainer drive our updater and extensions."""

import importlib
import sys
import types
import warnings
from typing import Any

import numpy as np

from espst.base.errors import InputError
from espst.training.trainer import ExtensionEntry, Trainer


def import_chainer() -> Any:
    """Import `chainer`, with shims for what numpy 2 and setuptools have removed."""
    if not hasattr(np, "sctypes"):
        integers = [np.int8, np.int16, np.int32, np.int64]
        vars(np)["sctypes"] = {"int": integers, "float": [np.float16, np.float32, np.float64]}
    # Its start-up check needs numpy.distutils and pkg_resources, only to warn about 2019's setups.
    check = types.ModuleType("chainer._environment_check")
    vars(check)["check"] = lambda: None
    sys.modules.setdefault(check.__name__, check)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return importlib.import_module("chainer")
    except ModuleNotFoundError as error:
        raise InputError(
            f"Chainer is not installed ({error}); run `make chainer`, or see docs/trainer.md"
        ) from None


class _Updater:
    """Adapts our Updater to the interface that Chainer's Trainer calls."""

    def __init__(self, ours: Trainer) -> None:
        self._ours = ours

    def __getattr__(self, name: str) -> Any:
        return getattr(self._ours.updater, name)

    def get_all_optimizers(self) -> dict[str, Any]:
        """Return none, since Chainer would expect each to hold a Chainer link."""
        return {}

    def connect_trainer(self, trainer: Any) -> None:
        self._theirs = trainer

    def update(self) -> None:
        ours = self._ours
        ours.observation = self._theirs.observation
        with ours.reporter.scope(ours.observation):
            ours.updater.update()


class ChainerTrainer(Trainer):
    """A Trainer that runs the loop of `chainer.training.Trainer`, but keeps its own state."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._chainer = import_chainer()
        super().__init__(*args, **kwargs)

    def _loop(self, entries: list[ExtensionEntry]) -> None:
        theirs = self._chainer.training.Trainer(
            _Updater(self), lambda _: self._all_finished(), str(self.out)
        )
        for entry in entries:
            self._register(theirs, entry)
        theirs.run(show_loop_exception_msg=False)

    def _register(self, theirs: Any, entry: ExtensionEntry) -> None:
        def call(_: object) -> None:
            with self.reporter.scope(self.observation):
                self._call(entry.name, entry.extension)

        theirs.extend(call, trigger=lambda _: entry.trigger(self), priority=entry.priority)
