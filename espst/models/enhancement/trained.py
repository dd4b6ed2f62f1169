"""Load a trained enhancer, whether it was trained alone or in a joint model."""

from pathlib import Path

from espst.base.checkpoint import load_weights
from espst.base.errors import InputError
from espst.base.options import build
from espst.models.enhancement.enhancer import Enhancer
from espst.models.enhancement.joint import NAME
from espst.models.enhancement.options import EnhancerOptions
from espst.models.trained import describe, fill

_WITHIN_JOINT = f"{NAME}.enhancer."


def load_enhancer(path: Path) -> Enhancer:
    weights, (description, json_path) = load_weights(path), describe(path)
    if not description.is_enhancer:
        own = (name for name in weights if name.startswith(_WITHIN_JOINT))
        weights = {name.removeprefix(_WITHIN_JOINT): weights[name] for name in own}
    if not weights:
        raise InputError(f"{path}: has no enhancer; give a model that enh_train.py or its kin made")
    enhancer = Enhancer(build(EnhancerOptions, description.arguments, json_path))
    fill(enhancer, weights, path, json_path)
    return enhancer
