"""Load a trained model, whether espst or ESPnet1 trained it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from torch import nn

from espst.base.checkpoint import Weights, load_weights
from espst.base.errors import InputError, first_few
from espst.base.options import build
from espst.models.description import FILE_NAME, Description
from espst.models.enhancement import joint
from espst.models.lm import LanguageModel, make_language_model
from espst.models.options import LmOptions
from espst.models.registry import find_model, is_foreign, wrong_task
from espst.models.seq2seq import Seq2Seq
from espst.text.dictionary import Dictionary

# The Transformer's parts as ESPnet1 named them before mid-2019.
_OLD_NAMES = {
    r"^(en|de)coder\.input_layer\.": r"\1coder.embed.",
    r"^encoder\.norm\.": "encoder.after_norm.",
    r"^decoder\.output_norm\.": "decoder.after_norm.",
}


class Trained(NamedTuple):
    """A model in evaluation mode, its description, and where that was read from."""

    model: Seq2Seq
    description: Description
    description_path: Path


def read_weights(path: Path) -> Weights:
    """Load weights under today's names, less the tables of sinusoids that old models stored."""
    weights = {
        name: tensor for name, tensor in load_weights(path).items() if not name.endswith(".pe")
    }
    for old, new in _OLD_NAMES.items():
        weights = {re.sub(old, new, name): tensor for name, tensor in weights.items()}
    return weights


def load_trained(
    path: Path, task: str | None, conf: Path | None = None, allowed: str | None = None
) -> Trained:
    """Load weights into the model that `conf`, or the model.json beside them, describes.

    Args:
        task: the one that the model must be for; None takes any.
        allowed: the one `package.module:Class` that may be imported.
    """
    weights = read_weights(path)
    description, json_path = describe(path, conf)
    if description.is_language_model:
        raise InputError(f"{path}: is a language model; give it as --rnnlm")
    description.require_text_output(path)
    name = str(description.arguments.get("model_module") or "rnn")
    if is_foreign(name) and name != allowed:
        raise InputError(
            f"{json_path}: names the class {name}, and importing that would run its code; "
            f"if you trust it, give --model-module {name}"
        )
    own = description.task
    if own and task and own != task:
        raise InputError(f"{path}: {wrong_task(own, task)}")
    with _blaming(json_path):
        kind = find_model(task or own or "asr", name)  # the oldest models name no class
    options = build(kind.cls.options_class, description.arguments, json_path)
    arguments = description.arguments
    front_end = joint.FrontEnd.described(arguments, json_path) if joint.NAME in arguments else None
    with _blaming(json_path):
        width = front_end.width if front_end else description.features
        model = kind.make(width, len(description.dictionary), options, description.source)
    if front_end:
        joint.attach(front_end, model)
    fill(model, weights, path, json_path)
    return Trained(model, description, json_path)


def load_language_model(
    path: Path, dictionary: Dictionary, conf: Path | None = None
) -> LanguageModel:
    """Load a language model, which must have been trained with `dictionary`."""
    weights = load_weights(path)
    description, json_path = describe(path, conf)
    if not description.is_language_model:
        raise InputError(f"{path}: is not a language model; give lm_train.py's rnnlm.model.best")
    if description.dictionary.tokens != dictionary.tokens:
        raise InputError(f"{path}: has another vocabulary; train it with the model's dictionary")
    options = build(LmOptions, description.arguments, json_path)
    with _blaming(json_path):
        model = make_language_model(len(dictionary), options)
    fill(model, weights, path, json_path)
    return model


def describe(path: Path, conf: Path | None = None) -> tuple[Description, Path]:
    """Read `conf`, or else the model.json beside a model, and say which was read."""
    json_path = conf or path.parent / FILE_NAME
    if not json_path.is_file():
        raise InputError(f"{json_path}: no such file; keep a model beside the one written with it")
    return Description.read(json_path), json_path


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def fill(model: nn.Module, weights: Weights, path: Path, json_path: Path) -> None:
    expected = model.state_dict()
    unlike = sorted(weights.keys() ^ expected.keys()) or [
        name for name in weights if weights[name].shape != expected[name].shape
    ]
    if unlike:
        raise InputError(
            f"{path}: does not fit {json_path}, in {first_few(unlike, 2)}; "
            "use the two files of one run"
        )
    if broken := [name for name, tensor in weights.items() if not tensor.isfinite().all()]:
        raise InputError(
            f"{path}: {broken[0]} has NaN or infinite weights; use an earlier snapshot"
        )
    model.load_state_dict(weights)
    model.eval()
