"""Cut a whole talk's output into the reference's segments, by least word error (mweralign)."""

import re
from collections.abc import Sequence

from espst.base.errors import InputError
from espst.text.normalise import is_unspaced


def resegment(output: str, references: Sequence[str]) -> list[str]:
    """Return a line for each reference. A script without spaces is aligned by its characters."""
    unit = re.compile(r"[!-~]+|\S" if is_unspaced(references) else r"\S+")
    words, numbers = list(unit.finditer(output)), dict[str, int]()
    filled = [index for index, line in enumerate(references) if line.strip()]

    def coded(text: str) -> str:
        """mweralign reads some words, such as ###, as marks, and knows the case of ASCII alone."""
        return " ".join(
            f"w{numbers.setdefault(w.lower(), len(numbers))}" for w in unit.findall(text)
        )

    lines, position = [""] * len(references), 0
    if not (words and filled):
        return lines
    aligned = _aligned("\n".join(coded(references[index]) for index in filled), coded(output))
    for index, line in zip(filled, aligned.split("\n"), strict=False):
        if own := words[position : (position := position + len(line.split()))]:
            lines[index] = output[own[0].start() : own[-1].end()]
    assert position == len(words)
    return lines


def _aligned(references: str, output: str) -> str:
    try:
        from mweralign import align_texts
    except ImportError:
        raise InputError("--resegment needs mweralign; install espst's extra `mweralign`") from None
    return str(align_texts(references, output))
