"""Typed options: frozen dataclasses from which flags, YAML keys and model.json all derive.

A field made by `option` is one flag. A field whose type is another options class is a group,
and its flags are the group's own: the namespace is flat, as ESPnet1's is. A command whose flags
differ from their group's lists the differences in a class variable, `OVERRIDES`.
"""

import dataclasses
import math
import types
import typing
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import MISSING, dataclass
from pathlib import Path
from typing import Any, TypeVar

from espst.base.errors import InputError, suggestion

T = TypeVar("T")
# Fields of a Flag, such as `default`, by the flag's name.
Overrides = Mapping[str, Mapping[str, Any]]

_HUGE = 1e18  # within 64 bits
_BOOLEANS = dict.fromkeys(("true", "t", "yes", "y", "on", "1"), True) | dict.fromkeys(
    ("false", "f", "no", "n", "off", "0"), False
)


@dataclass(frozen=True, kw_only=True)
class Flag:
    """One option. `option` documents the fields that a component sets."""

    help: str
    name: str = ""
    kind: Any = str
    default: Any = None  # MISSING if the option is required
    aliases: Sequence[str] = ()
    choices: Sequence[str] = ()
    low: float = -_HUGE
    high: float = _HUGE
    bare: bool = False
    free: bool = False
    positional: bool = False
    fixed: bool = False
    ignored: str = ""
    switch: bool = False
    dashed: bool = False
    check: Callable[[str], None] | None = None
    split: Callable[[str], list[str]] | None = None

    @property
    def key(self) -> str:
        """The name as users write it."""
        return self.name.replace("_", "-")

    @property
    def shown_default(self) -> str:
        """The default as users would write it; empty if there is none."""
        if isinstance(self.default, bool):
            return str(self.default).lower()
        if isinstance(self.default, tuple):
            return ",".join(self.default)
        return "" if self.default in (MISSING, None) else str(self.default)

    def convert(self, raw: object) -> Any:
        """Turn text, or a value from JSON, into the option's type. Raises ValueError."""
        if raw is None or (raw in ("", []) and self.default is None):
            return self.default
        if typing.get_origin(self.kind) is tuple:
            split = self.split or (lambda text: text.split(","))
            items = raw if isinstance(raw, list | tuple) else split(str(raw))
            texts = filter(None, (str(item).strip() for item in items))
            return tuple(self._convert_one(text, str) for text in texts)
        if typing.get_origin(self.kind) is list and isinstance(raw, list):
            return [self._convert_one(str(item), typing.get_args(self.kind)[0]) for item in raw]
        if "\0" in str(raw):
            raise ValueError("it holds a null character")
        value = self._convert_one(str(raw), self.kind)
        if self.fixed and value != self.default:
            raise ValueError(f"espst does not have this feature, so {raw!r} cannot work; remove it")
        return value

    def _convert_one(self, text: str, kind: type) -> Any:
        if self.check:
            self.check(text)
        if self.choices and text not in self.choices:
            raise ValueError(f"{text!r} is not one of {', '.join(self.choices)}")
        if kind is bool:
            if text.lower() not in _BOOLEANS:
                raise ValueError(f"{text!r} is neither true nor false")
            return _BOOLEANS[text.lower()]
        return self._number(text, kind) if kind in (int, float) else kind(text)

    def _number(self, text: str, kind: type) -> Any:
        try:
            value = float(text)
        except ValueError:
            hint = "; write decimals with a point" if "," in text else ""
            raise ValueError(f"{text!r} is not a number{hint}") from None
        if not math.isfinite(value) or (kind is int and not value.is_integer()):
            raise ValueError(f"{text!r} is not a {'whole' if kind is int else 'finite'} number")
        if value < self.low:
            raise ValueError(f"{text} is too small; the least is {self.low}")
        if value > self.high:
            raise ValueError(f"{text} is too large; the most is {self.high}")
        return kind(value)


def option(help: str, default: Any = MISSING, **details: Any) -> Any:
    """Declare a dataclass field as a flag; without a default it is required.

    Details:
        aliases: other spellings, with their dashes.
        choices, low, high: the values allowed, bounds included.
        bare: the flag may come with no value, which means the default. Recipes rely on it.
        free: the value does not affect the weights, so it may change when a run resumes.
        switch: a boolean that takes no value, so that an argument may follow it.
        dashed: the value may start with a dash, as in `--utt-suffix -en`.
        check: a function that raises ValueError for a value that cannot work.
        split: a function that cuts a tuple's text into items. Its YAML may then be nested.
    """
    return dataclasses.field(default=default, metadata={"flag": Flag(help=help, **details)})


def argument(help: str, default: Any = MISSING, **details: Any) -> Any:
    """Declare a dataclass field as a positional argument."""
    return option(help, default, positional=True, **details)


def inert(default: Any, **details: Any) -> Any:
    """Declare a flag that ESPnet1's recipes may pass, and that has nothing to change here."""
    return option("", default, free=True, **details)


def ignored(default: Any, reason: str, **details: Any) -> Any:
    """Declare a flag that has no effect although it seems to. Setting it is warned about."""
    return inert(default, ignored=reason, **details)


def unsupported(default: Any, **details: Any) -> Any:
    """Declare a flag of a feature that espst lacks. Only its default is accepted."""
    return option("", default, fixed=True, **details)


def internal(default: Any) -> Any:
    """Declare a field that the program fills in, and that no flag or config can set."""
    return dataclasses.field(default=default, metadata={"internal": True})


def own_flags(cls: type) -> Iterator[Flag]:
    """Yield the flags of an options class, without those of its groups."""
    for field in dataclasses.fields(cls):
        if "flag" in field.metadata:
            kind = field.type
            if isinstance(kind, types.UnionType):
                kind = typing.get_args(kind)[0]
            declared = field.metadata["flag"]
            yield dataclasses.replace(declared, name=field.name, kind=kind, default=field.default)


def _members(cls: type) -> dict[str, Any]:
    return {f.name: f.type for f in dataclasses.fields(cls) if not f.metadata}


def _internal(cls: type) -> list[str]:
    return [field.name for field in dataclasses.fields(cls) if "internal" in field.metadata]


def groups(cls: type) -> Iterator[type]:
    """Yield an options class and every group within it."""
    yield cls
    for member in _members(cls).values():
        yield from groups(member)


def title(cls: type) -> str:
    """Return a group's heading in the help. A dataclass with no docstring gets its signature."""
    doc = cls.__doc__ or ""
    return "Arguments" if doc.startswith(f"{cls.__name__}(") else doc.rstrip(".")


def flags(*classes: type) -> dict[str, Flag]:
    """Return every flag of the classes and their groups, by name."""
    found = {}
    for cls in classes:
        overrides: Overrides = getattr(cls, "OVERRIDES", {})
        for flag in (flag for group in groups(cls) for flag in own_flags(group)):
            found[flag.name] = dataclasses.replace(flag, **overrides.get(flag.name, {}))
    return found


def changed(options: Any) -> list[Flag]:
    """Return the flags that are not at their defaults."""
    values = flatten(options)
    known = flags(type(options)).values()
    return [flag for flag in known if flag.convert(values[flag.name]) != flag.default]


def build(cls: type[T], values: Mapping[str, object], source: object = None) -> T:
    """Make options from flat values. Absent names get their defaults; others are passed over."""
    return _build(cls, values, flags(cls), f"{source}: " if source else "")


def _build(cls: type[T], values: Mapping[str, object], known: Mapping[str, Flag], prefix: str) -> T:
    fields = {name: values[name] for name in _internal(cls) if name in values}
    for flag in (known[own.name] for own in own_flags(cls)):
        try:
            fields[flag.name] = value = flag.convert(values.get(flag.name))
        except ValueError as error:
            raise InputError(f"{prefix or '--'}{flag.key}: {error}") from None
        if value is MISSING:
            raise InputError(f"{prefix or '--'}{flag.key} is required: {flag.help}")
    fields |= {name: _build(own, values, known, prefix) for name, own in _members(cls).items()}
    try:
        return cls(**fields)
    except InputError as error:
        raise InputError(f"{prefix}{error}") from None


def updated(options: T, values: Mapping[str, object]) -> T:
    """Return a copy of the options and their groups with some of `flatten`'s values replaced."""
    members = _members(type(options))
    changes = {name: updated(getattr(options, name), values) for name in members}
    for name in (vars(options).keys() - members.keys()) & values.keys():
        changes[name] = tuple(value) if isinstance(value := values[name], list) else value
    return dataclasses.replace(options, **changes)  # type: ignore[type-var]


def find_flag(key: str, known: Mapping[str, Flag], where: str) -> Flag:
    """Look up a key from a file under any of its spellings, or refuse it."""
    spelt = key.replace("_", "-")
    for flag in known.values():
        if spelt == flag.key or f"--{spelt}" in flag.aliases:
            return flag
    hint = suggestion(spelt, (flag.key for flag in known.values())) or "; remove it"
    raise InputError(f"{where}: unknown option {key!r}{hint}")


def completed(key: str, known: Mapping[str, Flag]) -> str:
    """Return the only key that starts with this one, as ESPnet1 allows, or else this one."""
    spelt = key.replace("_", "-")
    longer = [flag.key for flag in known.values() if flag.key.startswith(spelt)]
    is_alias = any(f"--{spelt}" in flag.aliases for flag in known.values())
    return longer[0] if len(longer) == 1 and longer != [spelt] and not is_alias else key


def flatten(*options: Any) -> dict[str, Any]:
    """Return the values of options and their groups as one JSON-ready dict."""
    values: dict[str, Any] = {}
    for group in options:
        for flag in own_flags(type(group)):
            value = getattr(group, flag.name)
            value = list(value) if isinstance(value, tuple) else value
            values[flag.name] = str(value) if isinstance(value, Path) else value
        values |= flatten(*(getattr(group, name) for name in _members(type(group))))
    return values
