"""What the stored formats share. Each one's module has an `upgrade` that reads its versions."""

import json
from pathlib import Path
from typing import Any

from espst.base.errors import InputError


def check_version(found: object, current: int, path: object) -> int:
    """Return a file's version, unless this release cannot read it."""
    if type(found) is not int or found < 0:
        raise InputError(f"{path}: its format version is missing or damaged; make the file again")
    if found > current:
        raise InputError(f"{path}: a later espst wrote this, in format {found}; upgrade espst")
    return found


def format1_defaults(task: str) -> dict[str, Any]:
    """Return the defaults that a task's options had in format 1, which are also ESPnet1's."""
    groups = json.loads(Path(__file__).with_name("format1_defaults.json").read_bytes())
    own = (group["defaults"] for group in groups if task in group["tasks"])
    return {name: value for defaults in own for name, value in defaults.items()}
