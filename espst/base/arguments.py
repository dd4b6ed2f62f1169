"""Arguments for a user's own classes, from a command line or from YAML.

A list of them is stored as text, an item for each. `NAME=TEXT` is what a command line gives, and
`NAME: YAML` comes from a mapping. A class with its arguments is `package.module:Class(NAME=YAML)`.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import yaml

from espst.base.errors import suggestion
from espst.base.options import Flag

_ITEM = re.compile(r"([A-Za-z_][\w.-]*) *(=|: )(.*)", re.DOTALL)
_CALL = re.compile(r"([^\s()]+) *(?:\((.*)\))?", re.DOTALL)
_TOKEN = re.compile(r""" "(?:\\.|[^"\\])*" | (?<=[=\[(,\s]) '[^']*' | . """, re.DOTALL | re.VERBOSE)
_WORDS = {"true": True, "false": False, "null": None, "~": None}


def split_outside_brackets(text: str) -> list[str]:
    """Split at each comma that is in neither brackets nor quotes."""
    pieces, depth = [""], 0
    for token in _TOKEN.findall(text):
        depth += (token in ("(", "[", "{")) - (token in (")", "]", "}"))
        if token == "," and depth <= 0:
            pieces.append("")
        else:
            pieces[-1] += token
    return [piece.strip() for piece in pieces if piece.strip()]


def as_text(node: yaml.Node, seen: set[int] | None = None) -> str:
    """Write YAML on one line. Raises ValueError."""
    if isinstance(node, yaml.ScalarNode):
        is_plain = not node.style and re.fullmatch(r"[\w./+~-]+", node.value)
        return node.value if is_plain else json.dumps(node.value, ensure_ascii=False)
    if id(node) in (seen := set() if seen is None else seen):
        raise ValueError("a list or mapping is used twice, by an alias; write it out")
    seen.add(id(node))
    if isinstance(node, yaml.SequenceNode):
        return f"[{', '.join(as_text(item, seen) for item in node.value)}]"
    pairs = (f"{as_text(key, seen)}: {as_text(value, seen)}" for key, value in node.value)
    return f"{{{', '.join(pairs)}}}"


def _node(text: str) -> yaml.Node:
    try:
        return cast(yaml.Node, yaml.compose(text, Loader=yaml.SafeLoader))
    except (yaml.YAMLError, RecursionError):
        raise ValueError(f"{text!r} has brackets or quotes that do not match") from None


def _members(node: yaml.Node) -> Iterator[tuple[str, yaml.Node | None]]:
    """Yield a mapping's pairs, or those of a list of mappings and plain items."""
    for item in node.value if isinstance(node, yaml.SequenceNode) else [node]:
        pairs = item.value if isinstance(item, yaml.MappingNode) else [(item, None)]
        for key, value in pairs:
            if not isinstance(key, yaml.ScalarNode):
                raise ValueError(f"expected a name, not {as_text(key)}")
            yield key.value, value


def split_arguments(text: str) -> list[str]:
    """Read `a=1,2,b=x`, or a mapping. Raises ValueError."""
    if text.startswith(("{", "[")):
        members = _members(_node(text))
        items = [name if value is None else f"{name}: {as_text(value)}" for name, value in members]
    else:
        items = []
        for piece in split_outside_brackets(text):
            is_more = items and not _ITEM.fullmatch(piece)
            items.append(f"{items.pop()},{piece}" if is_more else piece)
    if bad := [item for item in items if not _ITEM.fullmatch(item)]:
        raise ValueError(f"expected NAME=VALUE, not {bad[0]!r}")
    return items


def split_calls(text: str) -> list[str]:
    """Read `A,B(x=1)`, or YAML in which a class's name maps to its arguments."""
    if not text.startswith(("{", "[")):
        calls = split_outside_brackets(text)
    else:
        calls = [_call(name, value) for name, value in _members(_node(text))]
    for call in calls:
        parse_call(call)
    return calls


def _call(name: str, arguments: yaml.Node | None) -> str:
    if arguments is None or not arguments.value:
        return name
    if not isinstance(arguments, yaml.MappingNode):
        raise ValueError(f"expected the arguments of {name} as `NAME: VALUE`")
    return f"{name}({', '.join(f'{key.value}={as_text(own)}' for key, own in arguments.value)})"


def parse_call(call: str) -> tuple[str, list[str]]:
    """Return a class's name and its arguments."""
    if not (match := _CALL.fullmatch(call)):
        raise ValueError(f"expected a class, or CLASS(NAME=VALUE), not {call!r}")
    return match[1], split_arguments(match[2] or "")


def typed(items: Iterable[str], kinds: Mapping[str, Any], others: Any = None) -> dict[str, Any]:
    """Convert each argument to its type in `kinds`, where `object` stands for what it looks like.

    Args:
        others: the type of a name that is not in `kinds`. With None, such a name is a ValueError.
    """
    values = {}
    for written, mark, text in (_ITEM.findall(item)[0] for item in items):
        name = written if others is str else written.replace("-", "_")
        if name not in kinds and others is None:
            hint = suggestion(name, kinds) or f"; it has {', '.join(kinds) or 'none'}"
            raise ValueError(f"there is no argument {name}{hint}")
        try:
            if name not in kinds and others is str and mark == "=":
                values[name] = text
            else:
                values[name] = _converted(text.strip(), kinds.get(name, object))
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
    return values


def _converted(text: str, kind: Any) -> Any:
    is_quoted = text[:1] in ("'", '"')
    if kind in (bool, int, float, str, Path) and text not in ("null", "~"):
        return Flag(help="", kind=kind, default=kind()).convert(
            _node(text).value if is_quoted else text
        )
    if is_quoted and kind in (list, tuple):
        text = _node(text).value
    if len(split_outside_brackets(text)) > 1:
        text = f"[{text}]"
    value = _value(_node(text)) if text[:1] in ("[", "{", "'", '"') else _plain(text)
    if kind in (list, tuple):
        return kind(value if isinstance(value, list) else [value])
    return value


def _value(node: yaml.Node) -> Any:
    as_text(node)  # which refuses aliases
    if isinstance(node, yaml.SequenceNode):
        return list(map(_value, node.value))
    if isinstance(node, yaml.MappingNode):
        return {str(key.value): _value(value) for key, value in node.value}
    return node.value if cast(yaml.ScalarNode, node).style else _plain(node.value)


def _plain(text: str) -> Any:
    """YAML's own rules would read `1e-3` as text, and `no` as false."""
    if re.fullmatch(r"[-+.\d][-+.\deE]*", text):
        for kind in (int, float):
            with suppress(ValueError):
                return kind(text)
    return _WORDS.get(text.lower(), text)
