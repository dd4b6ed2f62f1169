"""Load configs and weights with the transformers library, which is an optional extra."""

import functools
import inspect
import json
import pickle
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch

from espst.base.errors import InputError, first_few, is_out_of_memory
from espst.pretrained.hub import WEIGHTS, Part, model_folder

SPEECH_KINDS = ("wav2vec2", "wav2vec2-bert", "hubert", "wavlm", "data2vec-audio", "whisper")
TEXT_KINDS = ("t5", "mt5", "marian", "mbart", "m2m_100")
KINDS = (*SPEECH_KINDS, *TEXT_KINDS)
UNUSED_WEIGHT = "masked_spec_embed"  # of the model's own masking; many checkpoints lack it


def import_transformers() -> Any:
    try:
        import transformers
    except ImportError:
        raise InputError(
            "a pretrained model needs transformers; install espst with its extra `hf`"
        ) from None
    # Silence the warnings about unused weights: layers and heads are dropped on purpose.
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers


@contextmanager
def loading_errors(name: object) -> Iterator[None]:
    from huggingface_hub.errors import StrictDataclassError
    from safetensors import SafetensorError

    damage = SafetensorError, StrictDataclassError, pickle.UnpicklingError, EOFError
    try:
        yield
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, *damage) as error:
        if is_out_of_memory(error):
            raise
        cause = str(error).partition("\n")[0].partition(". ")[0]
        raise InputError(
            f"{name}: cannot be loaded ({cause}); give a model's name on the hub, or its folder"
        ) from None


def load(cls: Any, name: str, *parts: Part, **settings: Any) -> Any:
    """Call a class's `from_pretrained`, which needs these parts of the model."""
    with loading_errors(name):
        folder = model_folder(name, *parts)
        return cls.from_pretrained(folder, trust_remote_code=False, **settings)


def read_settings(name: str, kinds: tuple[str, ...]) -> dict[str, Any]:
    """Return the contents of a model's config.json, which must be of one of these kinds."""
    transformers = import_transformers()
    with loading_errors(name):
        settings, _ = transformers.PretrainedConfig.get_config_dict(model_folder(name))
        if (kind := settings.get("model_type")) is None:
            raise ValueError("it has no config.json with a model_type")
    if kind not in kinds:
        raise InputError(f"{name}: is a {kind}; give a model of the kind {' or '.join(kinds)}")
    return dict(settings)


def known_config(settings: Mapping[str, Any]) -> Any:
    """Build a config from the settings of its architecture alone.

    Others, such as `attn_implementation`, can make transformers fetch code and run it.
    """
    if (kind := settings["model_type"]) not in KINDS:
        raise ValueError(f"the kind {kind} is not known")
    known = _architecture_settings(kind)
    config_class = import_transformers().CONFIG_MAPPING[kind]
    return config_class(**{key: value for key, value in settings.items() if key in known})


def parsed_settings(settings: str) -> tuple[dict[str, Any], Any]:
    """Return the settings that a model.json or a pack holds, and the config among them."""
    import_transformers()
    try:
        with loading_errors("pretrained_settings"):
            return (parsed := json.loads(settings)), known_config(parsed["config"])
    except InputError:
        raise InputError(
            "pretrained_settings is damaged; give the file that training wrote"
        ) from None


def log_mel(extractor: Any, samples: torch.Tensor, **options: object) -> torch.Tensor:
    """Apply one of transformers' feature extractors, which run on the host, to samples (time,)."""
    with torch.autocast("cpu", enabled=False):
        found = extractor(samples.cpu().numpy(), sampling_rate=extractor.sampling_rate, **options)
    return torch.tensor(found.input_features[0]).to(samples)


@functools.cache
def _architecture_settings(kind: str) -> set[str]:
    transformers = import_transformers()
    classes = transformers.CONFIG_MAPPING[kind], transformers.PretrainedConfig
    own, common = (set(inspect.signature(cls).parameters) for cls in classes)
    return own - common


def load_weights(cls: Any, name: str | None, config: Any, within: str = "") -> Any:
    """Load a model, or with no name make a random one. Weights that do not fit are refused.

    Args:
        within: the start of the names of the weights that will be used.
    """
    if name is None:
        return cls.from_config(config)
    checking = {"output_loading_info": True, "ignore_mismatched_sizes": True}
    model, report = load(cls, name, WEIGHTS, config=config, **checking)
    weights = model.state_dict()
    faults = {
        "lacks": report["missing_keys"],
        "has other shapes for": [key for key, *_ in report["mismatched_keys"]],
        # Heads and upper layers are dropped on purpose, but never a part of the convolutions.
        "has no place for": [k for k in report["unexpected_keys"] if "feature_extractor." in k],
        "has NaN or infinite values in": [k for k in weights if not weights[k].isfinite().all()],
    }
    for fault, keys in faults.items():
        if used := sorted(k for k in keys if k.startswith(within) and k != UNUSED_WEIGHT):
            raise InputError(
                f"{name}: does not fit {type(model).__name__}, as it {fault} {first_few(used)}; "
                "give a checkpoint with the config.json that was saved with it"
            )
    return model
