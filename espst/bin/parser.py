"""Parse a command line, and any YAML configs on it, into an options class."""

import argparse
import logging
import re
import typing
from collections.abc import Mapping, Sequence
from dataclasses import MISSING
from typing import Any, NoReturn, TypeVar

from espst.base.errors import InputError, suggestion
from espst.base.options import Flag, build, changed, flags, groups, own_flags, title

logger = logging.getLogger(__name__)

T = TypeVar("T")

_LONG_FLAG = re.compile(r"^--[\w-]+")


class UsageError(InputError):
    """A command line that cannot be parsed."""


class _Formatter(argparse.HelpFormatter):
    def _fill_text(self, text: str, width: int, indent: str) -> str:
        """Leave an example on one line, so that it can be copied."""
        return text if "\nexample: " in text else super()._fill_text(text, width, indent)


def _refuse(message: str) -> NoReturn:
    raise UsageError(message)


def _empty_parser(
    known: Mapping[str, Flag], configs: bool, **details: Any
) -> argparse.ArgumentParser:
    if configs:
        # Late, since YAML is a third of the start-up time of a filter, which a recipe may run
        # once for each utterance.
        from espst.bin.config_parser import config_parser

        parser = config_parser(known, **details)
    else:
        parser = argparse.ArgumentParser(**details)
    vars(parser)["error"] = _refuse
    return parser


def plain_parser(program: str, summary: str) -> argparse.ArgumentParser:
    """Return a parser for another tool's syntax, where an options class cannot describe it."""
    parser = _empty_parser({}, False, prog=program, description=summary, add_help=False)
    parser.add_argument("--help", action="help", help="show this help message and exit")
    return parser


def _spelt(argv: Sequence[str], known: Mapping[str, Flag]) -> list[str]:
    """Spell the flags with dashes, and join to its flag a value that could pass for another."""
    dashed = {f"--{flag.key}" for flag in known.values() if flag.dashed}
    words: list[str] = []
    for word in argv:
        if words and words[-1] in dashed:
            words[-1] += f"={word}"
        else:
            words.append(_LONG_FLAG.sub(lambda match: match[0].replace("_", "-"), word))
    return words


def parse(
    cls: type[T], argv: Sequence[str], program: str, summary: str, configs: bool = False
) -> T:
    """Parse `argv`, in whose flags `_` and `-` are the same. `configs` adds `--config`."""
    known = flags(cls)
    details = {"prog": program, "description": summary, "usage": _usage(known)}
    parser = _empty_parser(known, configs, allow_abbrev=False, **details)
    parser.formatter_class = _Formatter
    for group in groups(cls):
        _add_group(parser, group, known)
    words = _spelt(argv, known)
    try:
        values, unknown = parser.parse_known_args(words)
    except UsageError:
        # An unknown flag's value is taken for an argument, which would hide the real mistake.
        _refuse_unknown([w for w in words if w[:2] == "--" and not _declared(parser, w)], known)
        raise
    listed = [f.name for f in known.values() if f.positional and typing.get_origin(f.kind) is list]
    if listed and unknown and not any(word.startswith("-") for word in unknown):
        # argparse takes arguments only in one run, but `--corpus *.eaf` makes a second.
        setattr(values, listed[0], [*(getattr(values, listed[0]) or ()), *unknown])
    else:
        _refuse_unknown(unknown, known)
    given = frozenset(name for name, value in vars(values).items() if value is not None)
    options = build(cls, vars(values) | {"given": given})
    for flag in changed(options) if any(flag.ignored for flag in known.values()) else ():
        if flag.ignored:
            logger.warning("--%s has no effect: %s", flag.key, flag.ignored)
    return options


def _declared(parser: argparse.ArgumentParser, word: str) -> bool:
    return word.partition("=")[0] in parser._option_string_actions


def _refuse_unknown(words: Sequence[str], known: Mapping[str, Flag]) -> None:
    if flag := next((word.partition("=")[0] for word in words if word.startswith("-")), None):
        hint = suggestion(flag, (f"--{known_flag.key}" for known_flag in known.values()))
        raise UsageError(f"unknown option {flag}{hint or '; see --help'}")
    if words:
        raise UsageError(f"unexpected argument {words[0]!r}; see --help")


def _usage(known: Mapping[str, Flag]) -> str:
    required = [
        f"--{f.key} {_metavar(f)}"
        for f in known.values()
        if f.default is MISSING and not f.positional
    ]
    arguments = [
        f.name.upper() if f.default is MISSING else f"[{f.name.upper()}]"
        for f in known.values()
        if f.positional
    ]
    return " ".join(["%(prog)s [options]", *required, *arguments])


def _add_group(parser: argparse.ArgumentParser, cls: type, known: Mapping[str, Flag]) -> None:
    members = [known[flag.name] for flag in own_flags(cls)]
    without_effect = [f"--{f.key}" for f in members if not (f.help or f.fixed or f.positional)]
    note = f"Accepted, with no effect: {', '.join(without_effect)}" if without_effect else None
    group = parser.add_argument_group(title(cls), note)
    for flag in members:
        details: dict[str, Any] = {"help": _help(flag)}
        if flag.switch:
            group.add_argument(
                f"--{flag.key}", *flag.aliases, action="store_const", const="true", **details
            )
            continue
        if typing.get_origin(flag.kind) is list:
            details["nargs"] = "+" if flag.default is MISSING else "*"
        elif flag.bare or flag.kind is bool or (flag.positional and flag.default is not MISSING):
            details["nargs"] = "?"
        if flag.positional:
            group.add_argument(flag.name, metavar=flag.name.upper(), **details)
        else:
            details["const"] = "true" if flag.kind is bool else None
            details["action"] = "extend" if typing.get_origin(flag.kind) is list else "store"
            group.add_argument(f"--{flag.key}", *flag.aliases, metavar=_metavar(flag), **details)


def _metavar(flag: Flag) -> str:
    kind = typing.get_origin(flag.kind) or flag.kind
    return {bool: "BOOL", int: "N", float: "X", str: "NAME", tuple: "A,B"}.get(kind, "PATH")


def _help(flag: Flag) -> str:
    if not flag.help:
        return argparse.SUPPRESS
    choices = f": {', '.join(flag.choices)}" if flag.choices else ""
    ending = f" (default: {flag.shown_default})" if flag.shown_default else ""
    return f"{flag.help}{choices}{ending}".replace("%", "%%")
