"""What sets a run and its decoding apart from others, except for the seed."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from espst.base.digests import digest_of
from espst.base.options import flags
from espst.base.origin import Origin
from espst.models.config import MODEL_JSON, ModelConfig
from espst.models.run_inputs import RunInputs
from espst.packs.privacy import without_paths
from espst.pretrained.options import SETTINGS
from espst.report.runs import Run, Training
from espst.tasks.seq2seq_options import AsrTrainOptions, MtTrainOptions, StTrainOptions

Setting = dict[str, str]

_KNOWN = flags(StTrainOptions, AsrTrainOptions, MtTrainOptions)
# A run may resume with these changed, and yet they change its result.
_TELLING = {"epochs", "patience", "early_stop_criterion", "model_module", "teacher"}
_STORED = {"seed", "char_list", "src_char_list", "espst_format", "pretrained_kind", *SETTINGS}
_TRACKER = re.compile(r"(WandB|MLflow)\b")
_NOT_OF_THE_SEARCH = {"config", "model", "ensemble", "model_module", "batchsize", "seed"}


def main_training(run: Run) -> Training | None:
    own = (own for own in run.trainings if own.part == "results")
    return next((training for training in own if (training.folder / MODEL_JSON).is_file()), None)


def training_setting(run: Run) -> tuple[Setting, str]:
    """Return the options and digests, with those of any pretraining, and the main model's seed."""
    setting, seed, parts = dict[str, str](), "", dict[str, int]()
    for training in (own for own in run.trainings if (own.folder / MODEL_JSON).is_file()):
        parts[training.part] = parts.get(training.part, 0) + 1
        if parts[training.part] == 1:  # an ensemble's other members differ only in their seeds
            arguments = ModelConfig.read(training.folder / MODEL_JSON).arguments
            prefix = f"{training.part}." * (training.part != "results")
            own = dict(_options(arguments)) | dict(_digests(training.folder))
            setting |= {prefix + name: value for name, value in own.items()}
            seed = seed if prefix else str(arguments.get("seed"))
    return setting | {"models": str(parts.get("results", 0))}, seed


def _options(arguments: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    run = f"{Path(str(arguments.get('outdir'))).parent}/"
    for name, value in arguments.items():
        flag = _KNOWN.get(name)
        if name == "model_args":
            yield from (_argument(item) for item in value)
        elif name == "extensions":
            yield name, ",".join(call for call in value if not _TRACKER.match(call))
        elif name == "preprocess_steps":
            yield "preprocessing", digest_of(without_paths(value))[:6] if value else "none"
        elif name not in _STORED and (name in _TELLING or not (flag and flag.free)):
            is_own = name.endswith("_init") and str(value).startswith(run)
            yield name.replace("_", "-"), "pretrained" if is_own else _shown(value)


def _argument(item: str) -> tuple[str, str]:
    name, value = re.split("=|: ", item, maxsplit=1)
    return f"model-args.{name.strip()}", _shown(value)


def _shown(value: object) -> str:
    """A table goes to other people, so it names no folder of this machine."""
    if isinstance(value := without_paths(value), list):
        return ",".join(map(str, value))
    return value if isinstance(value, str) else "" if value is None else json.dumps(value)


def _digests(folder: Path) -> Iterator[tuple[str, str]]:
    """Those of starting models are left out, since a run's own differ with its seed."""
    held = RunInputs.beside(folder / MODEL_JSON)
    digests = {k: v for k, v in (held.digests if held else {}).items() if k.startswith("the ")}
    if code := sorted(own for name, own in digests.items() if name.startswith("the code of")):
        yield "code", digest_of(code)[:6]
    if data := {name: own for name, own in digests.items() if not name.startswith("the code of")}:
        yield "data", digest_of(sorted(data.items()))[:6]


def decoding_setting(folder: Path) -> Setting:
    """Return the options of the search, which only a recipe's decodings record."""
    values = origin.settings if (origin := Origin.read(folder / "decoding")) else {}
    setting = {k: _shown(v) for k, v in values.items() if k not in _NOT_OF_THE_SEARCH}
    setting |= {
        name: Path(str(values[name])).name for name in ("model", "rnnlm") if values.get(name)
    }
    return {f"decode.{name.replace('_', '-')}": value for name, value in setting.items()}
