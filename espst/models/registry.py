"""Find the model that `model-module` names."""

import re
from typing import Any, NamedTuple

from torch import nn

from espst.base.errors import InputError, suggestion
from espst.base.importing import import_named
from espst.base.user_code import registered_families
from espst.models.asr import AsrModel
from espst.models.families import FAMILIES
from espst.models.mt import MtModel
from espst.models.seq2seq import Seq2Seq
from espst.models.st import StModel
from espst.text.dictionary import Dictionary

MODELS: dict[str, Any] = {"st": StModel, "asr": AsrModel, "mt": MtModel}

_ESPNET_NAME = re.compile(
    r"espnet\.nets\.pytorch_backend\.e2e_(?P<task>st|asr|mt)(_(?P<family>transformer|conformer))?:E2E"
)
_CLASS_NAME = re.compile(r"(?P<module>\w+(\.\w+)*):(?P<name>\w+)")


class ModelSpec(NamedTuple):
    """A model's class, its family (None if the class sets it), and its name in model.json."""

    cls: Any
    family: str | None
    name: str

    def make(
        self, features: int, tokens: int, options: object, source: Dictionary | None = None
    ) -> Seq2Seq:
        """Build the model. `source` is the transcripts' dictionary, if they have their own."""
        more: dict[str, object] = {"family": self.family} if self.family else {}
        if source and self.cls.task == "st":
            more["source_tokens"] = len(source)
        model: Seq2Seq = self.cls(features, tokens, options, **more)
        return model


def is_user_class(name: str) -> bool:
    """Say whether `name` is a user's class, whose import would run third-party code."""
    return bool(_CLASS_NAME.fullmatch(name)) and not name.startswith("espnet.")


def find_model(task: str, name: str) -> ModelSpec:
    """Resolve `name` to a model for this task, or raise InputError (without a file name)."""
    if is_user_class(name):
        return ModelSpec(_import_class(task, name), None, name)
    if name in FAMILIES:
        suffix = "" if name == "rnn" else f"_{name}"
        theirs = f"espnet.nets.pytorch_backend.e2e_{task}{suffix}:E2E"
        return ModelSpec(MODELS[task], name, theirs if _ESPNET_NAME.fullmatch(theirs) else name)
    if name in registered_families():
        return ModelSpec(_import_class(task, registered_families()[name], name), None, name)
    known = _ESPNET_NAME.fullmatch(name)
    if known is None:
        names = [*FAMILIES, *registered_families()]
        hint = (
            suggestion(name, names) or f"; install its package, or give one of {', '.join(names)}"
        )
        raise InputError(f"model-module: espst does not have the model {name}{hint}")
    if known["task"] != task:
        raise InputError(f"model-module: {name} {wrong_task(known['task'], task)}")
    return ModelSpec(MODELS[task], known["family"] or "rnn", name)


def wrong_task(own: str, wanted: str) -> str:
    return (
        f"is a model for {own.upper()}, not {wanted.upper()}; "
        f"use the command that starts with {own}_"
    )


def _import_class(task: str, name: str, family: str | None = None) -> Any:
    """A registered `family` may be a mixin, which then serves every task."""
    cls, base = import_named(name, "model-module"), MODELS[task]
    if family and isinstance(cls, type) and not issubclass(cls, nn.Module):
        cls = type(cls.__name__, (cls, base), {})
    if not (isinstance(cls, type) and issubclass(cls, base)):
        raise InputError(f"model-module: {name} must be a subclass of espst.{base.__name__}")
    if getattr(cls, "family", None) not in FAMILIES:
        raise InputError(f"model-module: the family of {name} must be one of {', '.join(FAMILIES)}")
    return cls
