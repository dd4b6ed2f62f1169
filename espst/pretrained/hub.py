"""Reach the Hugging Face hub through the transformers library, which is an optional extra."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from espst.base.errors import InputError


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
def hub_errors(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        cause = str(error).partition("\n")[0].partition(". ")[0]
        raise InputError(
            f"{name}: cannot be loaded ({cause}); give a model's name on the hub, or its folder"
        ) from None
