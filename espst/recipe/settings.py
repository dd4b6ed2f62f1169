"""`--set` and `--sweep`, which change options without a new config and name the run by them."""

import itertools
import json
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from espst.base.arguments import as_text, split_arguments, split_outside_brackets
from espst.base.config import entries, read_settings, read_yaml
from espst.base.digests import digest_of
from espst.base.errors import InputError, quiet, suggestion
from espst.base.options import Flag, flags
from espst.base.writing import write_text
from espst.decoding.options import AsrRecogOptions, MtTransOptions, StTransOptions
from espst.recipe.description import Recipe
from espst.tasks.seq2seq_options import AsrTrainOptions, MtTrainOptions, StTrainOptions

TRAINING = {"st": StTrainOptions, "asr": AsrTrainOptions, "mt": MtTrainOptions}
DECODING = {"st": StTransOptions, "asr": AsrRecogOptions, "mt": MtTransOptions}

_MOST_RUNS, _LONGEST_NAME = 1000, 100
_ARGUMENT = "model_args."
# Options of the recipe that change only how a trained model is decoded.
_CHOICE_OF_MODEL = {"n_average", "use_valbest_average", "metric", "trans_model", "decode_config"}
_NO_SETTINGS = {"set", "sweep", "stage", "stop_stage", "status", "force", "experiment", "task"}
_FILES = {"outdir", "model", "result_label", "trans_json", "recog_json", "tensorboard_dir"}


def _pairs(recipe: Recipe, flag: str) -> dict[str, str]:
    """Read each `--FLAG "NAME=VALUE ..."`. Its variable would hold only the last."""
    pairs = {}
    for text in recipe.values_of(flag):
        for item in re.split(r"\s+(?=[A-Za-z][\w.-]*=)(?![^(\[{]*[)\]}])", text.strip()) * bool(
            text
        ):
            name, is_pair, value = item.partition("=")
            if not (is_pair and re.fullmatch(r"[A-Za-z][\w.-]*", name)):
                raise InputError(f"--{flag}: expected NAME=VALUE, such as lr=0.002, not {item!r}")
            stem, dot, argument = name.partition(".")
            pairs[stem.replace("-", "_") + dot + argument] = value
    return pairs


def sweep_points(recipe: Recipe) -> list[dict[str, str]]:
    """Return every combination of the values in `--sweep`; none if there is no sweep."""
    axes = {name: split_outside_brackets(own) for name, own in _pairs(recipe, "sweep").items()}
    if empty := [name for name, values in axes.items() if not values]:
        raise InputError(f"--sweep: {empty[0]} has no values; write them as {empty[0]}=A,B")
    grid = itertools.product(*map(dict.fromkeys, axes.values())) if axes else ()
    points = [dict(zip(axes, own, strict=True)) for own in itertools.islice(grid, _MOST_RUNS + 1)]
    if len(points) > _MOST_RUNS:
        raise InputError(f"--sweep: has over {_MOST_RUNS} combinations; give fewer values")
    return points


@dataclass(frozen=True)
class Settings:
    """The values of `--set`, by whose options they are."""

    recipe: Mapping[str, str]
    training: Mapping[str, str]
    decoding: Mapping[str, str]

    @classmethod
    def of(cls, r: Recipe) -> "Settings":
        owners: dict[str, dict[str, str]] = {"recipe": {}, "training": {}, "decoding": {}}
        for name, value in sorted(_pairs(r, "set").items()):
            owners[_owner(r, name, value)][name] = value
        _check_rate(r, owners["training"])
        return cls(**owners)

    @property
    def data(self) -> dict[str, str]:
        """The options that may change the features or the dictionary."""
        return {k: v for k, v in self.recipe.items() if k not in {*_CHOICE_OF_MODEL, "seed"}}

    @property
    def run_suffix(self) -> str:
        own = {k: v for k, v in self.recipe.items() if k not in _CHOICE_OF_MODEL}
        return _suffix({**self.training, **own})

    @property
    def decoding_suffix(self) -> str:
        own = {k: v for k, v in self.recipe.items() if k in _CHOICE_OF_MODEL}
        return _suffix({**self.decoding, **own})

    def training_flags(self, r: Recipe) -> str:
        """One of `model-args` is added to those in the configs."""
        values = {k: v for k, v in self.training.items() if not k.startswith(_ARGUMENT)}
        own = [
            f"{k.removeprefix(_ARGUMENT)}={v}" for k, v in self.training.items() if k not in values
        ]
        if own:
            earlier = split_arguments(
                values.get("model_args", _configured(r).get("model_args", ""))
            )
            values["model_args"] = ",".join([*earlier, *own])
        return shlex.join(f"--{name.replace('_', '-')}={value}" for name, value in values.items())

    def write_decode_config(self, base: Path, path: Path) -> None:
        """A pack holds a config, so the decoder's settings go into a copy of the recipe's."""
        if not base.is_file():
            raise InputError(f"--decode-config: no such file: {base}")
        nodes = entries(base, read_yaml(base))
        values = {key.replace("-", "_"): as_text(node) for key, node in nodes.items()}
        values |= {name: json.dumps(value) for name, value in self.decoding.items()}
        text = "".join(f"{name.replace('_', '-')}: {value}\n" for name, value in values.items())
        if not path.is_file() or path.read_text("utf-8") != text:
            write_text(path, text)


def _owner(r: Recipe, name: str, value: str) -> str:
    if name in _NO_SETTINGS | _FILES:
        raise InputError(f"--set: {name} is no setting of a run; remove it, or give its own flag")
    if name in r.options():
        if r[name] in ("true", "false") and value not in ("true", "false"):
            raise InputError(f"--set: {name} takes true or false, not {value!r}")
        return "recipe"
    if name.startswith(_ARGUMENT):
        return "training"
    known = dict(_effective_flags(r["task"]))
    if name not in known:
        names = (own.replace("_", "-") for own in (*r.options(), *known))
        hint = suggestion(name.replace("_", "-"), names) or "; see docs/options.md"
        raise InputError(f"--set: unknown option {name.replace('_', '-')}{hint}")
    try:
        known[name][1].convert(value)
    except ValueError as error:
        raise InputError(f"--set: {known[name][1].key}: {error}") from None
    return known[name][0]


def _effective_flags(task: str) -> Iterator[tuple[str, tuple[str, Flag]]]:
    """Training's come last, and so win. Its length ratios serve only validation."""
    for owner, classes in (("decoding", DECODING), ("training", TRAINING)):
        for flag in flags(classes[task]).values():
            if flag.help and not (owner == "training" and flag.name.endswith("lenratio")):
                yield flag.name, (owner, flag)


def _configured(r: Recipe) -> dict[str, str]:
    configs = [Path(r[name]) for name in ("train_config", "train_config2") if r[name]]
    with quiet():
        values = [read_settings(path, flags(TRAINING[r["task"]])) for path in configs]
    return {name: value for own in values for name, value in own.items()}


def _check_rate(r: Recipe, training: Mapping[str, str]) -> None:
    """A sweep over a rate that the optimizer does not read would show that it does not matter."""
    if rates := training.keys() & {"lr", "transformer_lr"}:
        opt = training.get("opt") or _configured(r).get("opt", "adadelta")
        own = {"noam": "transformer_lr", "adadelta": "eps"}.get(opt, "lr")
        if own not in rates:
            unused, used = (name.replace("_", "-") for name in (min(rates), own))
            raise InputError(f"--set: opt {opt} has no {unused}; set {used}, or another opt")


def _suffix(values: Mapping[str, str]) -> str:
    """Seeds come last. A value that cannot stand in a name whole is told apart by a digest."""
    pairs = sorted(values.items(), key=lambda pair: (pair[0] == "seed", pair))
    text = "".join(f"_{k.removeprefix(_ARGUMENT).replace('_', '-')}={v}" for k, v in pairs)
    text = text.replace(":", ".").replace(",", "+")
    safe = re.sub(r"[^A-Za-z0-9_.=+-]+", "-", text)[:_LONGEST_NAME]
    return (text if safe == text else f"{safe}-{digest_of(text)[:6]}").replace("=", "-")


def set_flags(point: Mapping[str, str]) -> Sequence[str]:
    return [word for name, value in point.items() for word in ("--set", f"{name}={value}")]
