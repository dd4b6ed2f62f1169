"""Import a class that a user names."""

import importlib
from typing import Any

from espst.base.errors import InputError


def import_named(name: str, option: str) -> Any:
    """Return `package.module:Name`, or None if the module has no such name."""
    module, _, attribute = name.partition(":")
    try:
        return getattr(importlib.import_module(module), attribute, None)
    except (ImportError, ValueError, TypeError) as error:
        raise InputError(
            f"{option}: cannot import {module} ({error}); "
            "install it, or add its folder to PYTHONPATH"
        ) from None
