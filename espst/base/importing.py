"""Import a class that a user names."""

import importlib
from typing import Any

from espst.base.errors import InputError, suggestion


def import_named(name: str, option: str) -> Any:
    """Return `package.module:Name`; `option` is what a message blames."""
    module, _, attribute = name.partition(":")
    try:
        imported = importlib.import_module(module)
    except (ImportError, ValueError, TypeError) as error:
        raise InputError(
            f"{option}: cannot import {module} ({error}); "
            "install it, or add its folder to PYTHONPATH"
        ) from None
    if not hasattr(imported, attribute):
        hint = suggestion(attribute, vars(imported)) or "; write package.module:Class"
        raise InputError(f"{option}: {module} has no {attribute or 'such class'}{hint}")
    return getattr(imported, attribute)
