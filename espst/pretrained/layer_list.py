"""The option that says which of a frozen encoder's layers give its features. It needs no torch."""

import re

from espst.base.errors import InputError

LAYERS_HELP = "the layer to use, or several such as 12,16 side by side; by default the last"


def layer_list(text: str | None) -> list[int]:
    if text and not re.fullmatch(r"[1-9]\d{0,2}(,[1-9]\d{0,2})*", text):
        raise InputError(f"expected a pretrained layer such as 16, or 12,16, not {text!r}")
    return sorted({int(word) for word in text.split(",")}) if text else []
