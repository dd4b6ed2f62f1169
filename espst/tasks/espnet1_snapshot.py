"""Continue from a snapshot that ESPnet1 wrote: weights, optimizer, counters and log."""

import json
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch.optim import Optimizer

from espst.base.errors import InputError
from espst.models.config import MODEL_JSON, ModelConfig
from espst.tasks import history
from espst.tasks.task import Task
from espst.training.metrics import ACC, LOSS, Metric
from espst.training.trainer import Trainer

logger = logging.getLogger(__name__)

# ESPnet1's BLEU is not that of real decoding, so it must never be ranked against ours.
_RENAMED = {key: f"{key}_teacher_forced" for key in ("main/bleu", "validation/main/bleu")}
_BEST_VALUES = {
    LOSS: "extension_triggers/snapshot_object/best_value",
    ACC: "extension_triggers/snapshot_object_1/best_value",
}
_NOAM_SETTINGS = {"factor": "transformer_lr", "warmup": "transformer_warmup_steps"}


def is_espnet1_snapshot(content: object) -> bool:
    return (
        isinstance(content, dict)
        and all(isinstance(content.get(key), dict) for key in ("trainer", "model", "optimizer"))
        and "updater/iteration" in content["trainer"]
    )


def best_models_beside(path: Path, task: Task) -> dict[Metric, Path]:
    """Return the run's best models by metric, unless they may come from after this snapshot."""
    snapshots = history.snapshots_in(path.parent)
    (place,) = history.numbered([path]) or [None]
    if place and any(other.unit == place.unit and other > place for other in snapshots):
        return {}
    files = {metric: path.parent / name for metric, name in task.best_models.items()}
    return {m: file for m, file in files.items() if m in _BEST_VALUES and file.is_file()}


def translate_state(
    path: Path, content: Mapping[str, Any], trainer: Trainer, task: Task
) -> dict[str, Any]:
    """Return the trainer's state with all that the snapshot knows. Its weights must fit."""
    _check_dictionary(path, task)
    theirs = {k: v.tolist() for k, v in content["trainer"].items() if hasattr(v, "tolist")}
    state = trainer.state_dict()
    updater = state["updater"]
    updater["iteration"] = theirs["updater/iteration"]
    updater["models"]["main"] = content["model"]
    iterator = updater["iterators"]["main"]
    iterator["epoch"] = theirs["updater/iterator:main/epoch"]
    position = theirs.get("updater/iterator:main/current_position", 0)
    iterator["position"] = position % iterator["length"]
    updater["optimizers"]["main"] |= {
        "optimizer": _optimizer_state(path, content, trainer.updater.get_optimizer("main"), task),
        "steps": content["optimizer"].get("_step", updater["iteration"]),
    }
    log = json.loads(theirs.get("extensions/LogReport/_log", "[]"))
    state["extensions"]["LogReport"]["log"] = [
        {_RENAMED.get(key, key): value for key, value in record.items()} for record in log
    ]
    state["elapsed_time"] = theirs.get("_snapshot_elapsed_time", 0.0)
    kept = best_models_beside(path, task)
    best = {metric.validation_key: theirs.get(_BEST_VALUES[metric]) for metric in kept}
    for trigger in filter(None, [*state["triggers"].values(), state["stop_trigger"]]):
        trigger["best_value"] = best.get(trigger["key"])
    return state


def _check_dictionary(path: Path, task: Task) -> None:
    beside = path.parent / MODEL_JSON
    ours = task.data.dictionary.tokens
    if beside.is_file() and ModelConfig.read(beside).dictionary.tokens != ours:
        raise InputError(f"{path}: was trained with another dictionary; give that one as --dict")


def _kind(optimizer: Mapping[str, Any]) -> str:
    if "_step" in optimizer:
        return "noam"
    group = optimizer["param_groups"][0]
    return "adadelta" if "rho" in group else "adam" if "betas" in group else "sgd"


def _optimizer_state(
    path: Path, content: Mapping[str, Any], optimizer: Optimizer, task: Task
) -> dict[str, Any]:
    theirs, options = content["optimizer"], task.fingerprint.options
    if (kind := _kind(theirs)) != options["opt"]:
        raise InputError(f"{path}: was trained with {kind}; give --opt {kind}")
    for name, key in _NOAM_SETTINGS.items() if kind == "noam" else ():
        if theirs[name] != options[key]:
            flag = key.replace("_", "-")
            logger.warning("%s: %s was %s, now %s", path, flag, theirs[name], options[key])
    theirs = theirs.get("optimizer", theirs)
    ours, group = optimizer.state_dict(), theirs["param_groups"][0]
    order = _their_order(content["model"], task.model)
    if len(order) != len(group["params"]):
        raise InputError(f"{path}: was trained with other parts frozen; use its --freeze-mods")
    states = {id(p): theirs["state"].get(k) for p, k in zip(order, group["params"], strict=True)}
    parameters = enumerate(optimizer.param_groups[0]["params"])
    ours["state"] = {index: states[id(p)] for index, p in parameters if states[id(p)]}
    ours["param_groups"][0] |= {key: group[key] for key in ("lr", "eps") if key in group}
    return ours


def _their_order(weights: Mapping[str, Any], model: torch.nn.Module) -> list[torch.Tensor]:
    """An optimizer numbers the parameters in the order in which a state dict first names them."""
    ours = model.state_dict(keep_vars=True)
    trained = (ours[name] for name in weights if ours[name].requires_grad)
    return list({id(parameter): parameter for parameter in trained}.values())
