"""Load a trained model, whether espst or ESPnet1 trained it."""

from pathlib import Path
from typing import NamedTuple

from espst.base.checkpoint import Weights, load_weights
from espst.base.errors import InputError, first_few
from espst.base.options import build
from espst.models.description import FILE_NAME, Description
from espst.models.options import StOptions
from espst.models.st_transformer import StTransformer


class Trained(NamedTuple):
    """A model in evaluation mode, its description, and where that was read from."""

    model: StTransformer
    description: Description
    description_path: Path


def load_trained(path: Path) -> Trained:
    """Load the weights at `path` into the model that the model.json beside them describes."""
    weights = load_weights(path)
    json_path = path.parent / FILE_NAME
    if not json_path.is_file():
        raise InputError(f"{json_path}: no such file; keep a model beside the one written with it")
    description = Description.read(json_path)
    options = build(StOptions, description.arguments, json_path)
    model = StTransformer(description.features, len(description.dictionary), options)
    _check_fit(weights, model.state_dict(), path)
    model.load_state_dict(weights)
    return Trained(model.eval(), description, json_path)


def _check_fit(weights: Weights, expected: Weights, path: Path) -> None:
    unlike = sorted(weights.keys() ^ expected.keys()) or [
        name for name in weights if weights[name].shape != expected[name].shape
    ]
    if unlike:
        raise InputError(
            f"{path}: does not fit the {FILE_NAME} beside it, in {first_few(unlike, 2)}; "
            "use the two files of one run"
        )
    if broken := [name for name, tensor in weights.items() if not tensor.isfinite().all()]:
        raise InputError(
            f"{path}: {broken[0]} has NaN or infinite weights; use an earlier snapshot"
        )
