"""What a snapshot records of a run's options and data, so that a change to either is noticed."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from espst.base.checkpoint import load_weights, weights_digest
from espst.base.options import changed, flags, flatten
from espst.models.locating import model_file
from espst.tasks.named_extensions import alters_training
from espst.tasks.options import TaskOptions
from espst.training import distributed

# These say how to start, so they differ between a run and its continuation as a matter of course.
_STARTING_OPTIONS = ("resume", "on_change")


class RunFingerprint(NamedTuple):
    """Each snapshot stores this as its metadata.

    Attributes:
        task: the options' `label`.
        options: those that have any effect.
        free: the options that do not affect the weights.
        defaulted: the options that do, and that neither a flag nor a config gave.
        data: a digest of each input by its description, such as "the training data".
    """

    task: str
    options: dict[str, Any]
    free: list[str]
    defaulted: list[str]
    data: dict[str, str]

    @classmethod
    def of(cls, options: TaskOptions, data: dict[str, str]) -> "RunFingerprint":
        effective = [flag for flag in flags(type(options)).values() if flag.help]
        values, given = flatten(options), options.training.run.given
        return cls(
            options.label,
            {f.name: values[f.name] for f in effective} | {"processes": distributed.world_size()},
            [f.name for f in effective if f.free],
            [f.name for f in effective if not (f.free or f.name in given)],
            data,
        )

    def defaults_for(self, options: TaskOptions) -> dict[str, Any]:
        """Return this run's values of the options that were left out then, and are left out now."""
        left_out = set(self.defaulted) - options.training.run.given
        return {name: value for name, value in self.options.items() if name in left_out}

    def changes_in(
        self, now: "RunFingerprint", options: TaskOptions
    ) -> tuple[list[str], list[str]]:
        """Describe what has changed since: first what is harmless, then what alters training."""
        harmless: list[str] = []
        known = (name for name in now.data if name in self.data)
        serious = [f"{name} changed" for name in known if now.data[name] != self.data[name]]
        not_default = {flag.name for flag in changed(options)}
        for name, value in now.options.items():
            # An option that is newer than the snapshot leaves training as it was only by default.
            old = self.options.get(name, "not set" if name in not_default else value)
            if old != value and name not in _STARTING_OPTIONS:
                change = f"{name.replace('_', '-')} was {old}, now {value}"
                is_free = name in now.free
                if name == "extensions" and isinstance(old, list):
                    is_free = not alters_training(old, value)
                (harmless if is_free else serious).append(change)
        return harmless, serious


def model_digests(paths: Mapping[str, Path | None]) -> dict[str, str]:
    """A run can go on without the models that it started from, so those may be gone."""
    there = ((name, path) for name, path in paths.items() if path and path.exists())
    return {name: weights_digest([load_weights(model_file(path))]) for name, path in there}
