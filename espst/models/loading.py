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
from espst.models.config import MODEL_JSON, ModelConfig
from espst.models.front_end import joint
from espst.models.lm import LanguageModel, make_language_model
from espst.models.locating import model_file
from espst.models.options import LmOptions
from espst.models.registry import find_model, is_user_class, wrong_task
from espst.models.seq2seq import Seq2Seq
from espst.text.dictionary import Dictionary

# The Transformer's parts as ESPnet1 named them before mid-2019.
_OLD_NAMES = {
    r"^(en|de)coder\.input_layer\.": r"\1coder.embed.",
    r"^encoder\.norm\.": "encoder.after_norm.",
    r"^decoder\.output_norm\.": "decoder.after_norm.",
}


class LoadedModel(NamedTuple):
    """A model in evaluation mode, its config, and the path of that config."""

    model: Seq2Seq
    config: ModelConfig
    config_path: Path


def read_weights(path: Path) -> Weights:
    """Load weights under their current names, dropping old models' stored positional encodings."""
    weights = {
        k: tensor for k, tensor in load_weights(model_file(path)).items() if not k.endswith(".pe")
    }
    for old, new in _OLD_NAMES.items():
        weights = {re.sub(old, new, name): tensor for name, tensor in weights.items()}
    return weights


def load_model(
    path: Path, task: str | None, conf: Path | None = None, allowed: str | None = None
) -> LoadedModel:
    """Load weights into the model that `conf`, or the model.json beside them, describes.

    Args:
        task: the task that the model must have been trained for; None accepts any.
        allowed: the one `package.module:Class` that may be imported.
    """
    weights = read_weights(path)
    config, json_path = read_model_config(path, conf)
    if config.is_language_model:
        raise InputError(f"{path}: is a language model; give it as --rnnlm")
    config.require_text_output(path)
    name = str(config.arguments.get("model_module") or "rnn")
    if is_user_class(name) and name != allowed:
        raise InputError(
            f"{json_path}: names the class {name}, and importing that would run its code; "
            f"if you trust it, give --model-module {name}"
        )
    own = config.task
    if own and task and own != task:
        raise InputError(f"{path}: {wrong_task(own, task)}")
    with _errors_about(json_path):
        kind = find_model(task or own or "asr", name)  # the oldest models name no class
    options = build(kind.cls.options_class, config.arguments, json_path)
    arguments = config.arguments
    front_end = (
        joint.EnhancingFrontEnd.from_config(arguments, json_path)
        if joint.FRONT_END in arguments
        else None
    )
    with _errors_about(json_path):
        width = front_end.width if front_end else config.features
        model = kind.make(width, len(config.dictionary), options, config.source)
    if front_end:
        joint.attach(front_end, model)
    load_checked_weights(model, weights, path, json_path)
    return LoadedModel(model, config, json_path)


def load_language_model(
    path: Path, dictionary: Dictionary, conf: Path | None = None
) -> LanguageModel:
    """Load a language model, which must have been trained with `dictionary`."""
    weights = load_weights(model_file(path))
    config, json_path = read_model_config(path, conf)
    if not config.is_language_model:
        raise InputError(f"{path}: is not a language model; give lm_train.py's rnnlm.model.best")
    if config.dictionary.tokens != dictionary.tokens:
        raise InputError(f"{path}: has another vocabulary; train it with the model's dictionary")
    options = build(LmOptions, config.arguments, json_path)
    with _errors_about(json_path):
        model = make_language_model(len(dictionary), options)
    load_checked_weights(model, weights, path, json_path)
    return model


def read_model_config(path: Path, conf: Path | None = None) -> tuple[ModelConfig, Path]:
    """Read `conf`, or else the model.json beside a model. Return the config and its path."""
    json_path = conf or model_file(path).with_name(MODEL_JSON)
    if not json_path.is_file():
        raise InputError(f"{json_path}: no such file; keep a model beside the one written with it")
    return ModelConfig.read(json_path), json_path


@contextmanager
def _errors_about(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def load_checked_weights(model: nn.Module, weights: Weights, path: Path, json_path: Path) -> None:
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
        raise InputError(f"{path}: {broken[0]} has NaN or infinite weights; use an older snapshot")
    model.load_state_dict(weights)
    model.eval()
