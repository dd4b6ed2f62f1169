"""Kaldi's config files, such as fbank.conf."""

from pathlib import Path
from typing import TypeVar

from espst.base.errors import InputError
from espst.base.options import build, changed, find_flag, flags, flatten
from espst.base.reading import numbered_lines

T = TypeVar("T")


def read_config(cls: type[T], path: Path) -> T:
    """Read one `--name=value` a line, with # comments. A name alone means true."""
    values, known = {}, flags(cls)
    for number, line in numbered_lines(path):
        if setting := line.partition("#")[0].strip():
            key, equals, value = (part.strip() for part in setting.partition("="))
            if not key.startswith("--") or " " in key:
                raise InputError(f"{path}:{number}: expected `--name=value`, not {setting!r}")
            flag = find_flag(key[2:].lower(), known, f"{path}:{number}")
            values[flag.name] = value if equals else "true"
            try:
                flag.convert(values[flag.name])
            except ValueError as error:
                raise InputError(f"{path}:{number}: {flag.key}: {error}") from None
    return build(cls, values, path)


def config_text(options: object) -> str:
    """Return the config that gives these options, in one spelling and with no defaults."""
    values = flatten(options)
    lines = (f"--{flag.key}={str(values[flag.name]).lower()}\n" for flag in changed(options))
    return "".join(lines)
