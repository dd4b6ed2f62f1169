"""A run's pack.yaml: the options of `espst pack` that only its recipe knows."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from espst.base.config import read_settings
from espst.base.errors import InputError
from espst.base.options import build, flags
from espst.base.writing import write_text
from espst.models.locating import PACK_YAML
from espst.packs.manifest import PackManifest, Root, with_paths


def _values(run: Path) -> dict[str, str]:
    return (
        read_settings(run / PACK_YAML, flags(PackManifest)) if (run / PACK_YAML).is_file() else {}
    )


def read_pack_yaml(run: Path, root: Root) -> dict[str, Any]:
    """Return the options that it sets, with their files found."""
    path, values = run / PACK_YAML, _values(run)
    noted = build(PackManifest, {"model": path, **values}, path)
    found = with_paths(noted, lambda name: upgrade(name, run, root))
    if found.decode_config and not found.decode_config.is_file():
        raise InputError(
            f"{path}: names {noted.decode_config}, which is not in the run or the recipe above it; "
            "put the experiment back, or use its model.espst"
        )
    return {name: getattr(replace(found, pretrained=noted.pretrained), name) for name in values}


def upgrade(name: Path, run: Path, root: Root) -> Path:
    """Paths count from the run. Those of the first release counted from the recipe."""
    if re.fullmatch(r"exp/(?!vocoder/)[^/]+/results\d*/[^/]+", str(name)):  # one of its own models
        return run.joinpath(*name.parts[2:])
    return run / name if (run / name).exists() else root.find(name)


def update_pack_yaml(run: Path, changes: Mapping[str, object]) -> None:
    """Set some options. None, or an empty text, removes one."""
    values = {k: str(v) for k, v in {**_values(run), **changes}.items() if v not in (None, "")}
    write_text(run / PACK_YAML, yaml.safe_dump(values, allow_unicode=True))
