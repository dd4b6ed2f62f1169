"""Make the extensions that `--extensions` names, each with its arguments."""

import inspect
import types
import typing
from typing import Any

from espst.base.arguments import parse_call, typed
from espst.base.errors import InputError, suggestion
from espst.base.importing import import_named
from espst.training import extensions
from espst.training.extension import Extension

_TRACKERS = "WandB", "MLflow"
_BUILT_IN = "LrScheduler", *_TRACKERS


def named_extension(call: str) -> Extension:
    name, items = parse_call(call)
    cls = _class_named(name)
    parameters = inspect.signature(cls).parameters.values()
    kinds = {own.name: _kind(own) for own in parameters if own.kind < own.VAR_KEYWORD}
    takes_any = any(own.kind == own.VAR_KEYWORD for own in parameters)
    try:
        arguments = typed(items, kinds, object if takes_any else None)
        inspect.signature(cls).bind(**arguments)
    except (ValueError, TypeError) as error:
        advice = f"; write {name}(NAME=VALUE)" * isinstance(error, TypeError)
        raise InputError(f"--extensions: {name}: {error}{advice}") from None
    return cls(**arguments)


def _class_named(name: str) -> type[Extension]:
    if ":" not in name and name not in _BUILT_IN:
        hint = suggestion(name, _BUILT_IN) or "; write package.module:Class"
        raise InputError(f"--extensions: espst has no extension {name}{hint}")
    cls = import_named(name, "--extensions") if ":" in name else getattr(extensions, name)
    if not (isinstance(cls, type) and issubclass(cls, Extension)):
        raise InputError(f"--extensions: {name} must be a subclass of espst.training.Extension")
    return cls


def _kind(parameter: inspect.Parameter) -> Any:
    """Go by the annotation, or else the default. An unannotated whole number may be a fraction."""
    kind = parameter.annotation
    if kind is parameter.empty or isinstance(kind, str):
        return object if type(parameter.default) is int else type(parameter.default)
    if isinstance(kind, types.UnionType):
        kind, *others = (own for own in typing.get_args(kind) if own is not types.NoneType)
        return object if others else typing.get_origin(kind) or kind
    return typing.get_origin(kind) or kind


def alters_training(before: list[str], now: list[str]) -> bool:
    """Say whether a scheduler has come or gone, or one of the user's own has other arguments."""
    old, new = (
        {name: sorted(own) for name, own in map(parse_call, side)} for side in (before, now)
    )
    compared = (old.keys() & new.keys()) - {*_TRACKERS} | {"LrScheduler"}
    return any(old.get(name) != new.get(name) for name in compared)
