"""Find a model's files: in its folder, in the cache of the Hugging Face hub, or else on the hub.

transformers is only ever given a folder. Given a name, it would ask the hub about files that are
cached, and ask a further service to convert `.bin` weights.
"""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from espst.base.errors import InputError

_HUB_NAME = re.compile(r"(?P<owner>\w[\w.-]*)/[\w.-]+(?<!\.espst)(?<!\.gz)(?<!\.best)")
_PINNED = re.compile(r"\w[\w.-]*/\w[\w.-]*@[0-9a-f]{40}")
_LOCAL_FOLDERS = "exp", "model", "models"


class Part(NamedTuple):
    """A part of a model: any one of `files`, by preference, and those that exist `beside` that."""

    files: tuple[str, ...]
    beside: Mapping[str, tuple[str, ...]] = {}


CONFIG = Part(("config.json",))
EXTRACTOR = Part(("preprocessor_config.json", "processor_config.json"))
TOKENISER = Part(
    ("tokenizer.json", "vocab.json"),
    {
        "tokenizer.json": ("tokenizer_config.json",),
        "vocab.json": ("tokenizer_config.json", "added_tokens.json", "merges.txt"),
    },
)
_FORMATS = "model.safetensors", "pytorch_model.bin"
WEIGHTS = Part(tuple(name + end for name in _FORMATS for end in ("", ".index.json")))


def is_hub_name(name: str) -> bool:
    """Tell `openai/whisper-tiny` from a path, even from one that is mistyped."""
    named = _HUB_NAME.fullmatch(name)
    is_local = not named or named["owner"] in _LOCAL_FOLDERS or Path(named["owner"]).is_dir()
    return is_pinned(name) or not is_local


def is_pinned(name: str) -> bool:
    """Say whether it names one revision of a model on the hub, as OWNER/NAME@COMMIT."""
    return bool(_PINNED.fullmatch(name))


def pinned(name: str) -> str:
    """Return the name of the revision that is in use. A folder stays as it is."""
    return f"{name.partition('@')[0]}@{model_folder(name).name}" if is_hub_name(name) else name


def model_folder(name: str, *parts: Part) -> Path:
    """Return the folder with a model's config and these parts. Only what it lacks is downloaded."""
    if not is_hub_name(name):
        if not Path(name).is_dir():
            raise InputError(f"{name}: no such folder; correct the path")
        return Path(name)
    from huggingface_hub import try_to_load_from_cache

    name, _, revision = name.partition("@")
    wanted = CONFIG.files[0], revision or "main"
    cached = try_to_load_from_cache(name, wanted[0], revision=wanted[1])
    config = Path(cached) if isinstance(cached, str) else _download(name, *wanted)
    if config is None:
        raise InputError(f"{name}: has no config.json; give a model that transformers can load")
    for part in parts:
        _complete(name, config.parent, part)
    return config.parent


def file_of(name: str, file: str) -> Path:
    if not (path := model_folder(name, Part((file,))) / file).is_file():
        raise InputError(f"{name}: has no {file}; give the whole model")
    return path


def _complete(name: str, snapshot: Path, part: Part) -> None:
    """Add a part to a snapshot in the cache. Its name is the revision, which all files share."""
    from huggingface_hub import try_to_load_from_cache

    def fetch(file: str) -> Path | None:
        path = snapshot / file
        if path.is_file() or try_to_load_from_cache(name, file, revision=snapshot.name):
            return path if path.is_file() else None  # the cache knows that there is none
        return _download(name, file, snapshot.name)

    found = next((snapshot / file for file in part.files if (snapshot / file).is_file()), None)
    if not (found := found or next(filter(None, map(fetch, part.files)), None)):
        raise InputError(f"{name}: has no {' or '.join(part.files)}; give another model")
    for file in part.beside.get(found.name, ()):
        fetch(file)
    if found.name.endswith(".index.json"):
        for shard in set(json.loads(found.read_bytes())["weight_map"].values()):
            fetch(shard)


def _download(name: str, file: str, revision: str) -> Path | None:
    """Return None if the model has no such file."""
    from huggingface_hub import errors, hf_hub_download

    try:
        return Path(hf_hub_download(name, file, revision=revision))
    except errors.RemoteEntryNotFoundError:
        return None
    except (errors.HfHubHTTPError, errors.LocalEntryNotFoundError) as error:
        is_unknown = isinstance(error, errors.HfHubHTTPError)
        cause = "does not give a model of that name" if is_unknown else "cannot be reached"
        raise InputError(
            f"{name}: no such file or folder, and the Hugging Face hub {cause}; "
            "correct the path or the name"
        ) from None
