"""Read YAML configuration.

Scalars stay text until an option's type converts them. YAML's own typing would read `1e-6` as
a string and `1_2_2_1_1` as the integer 12211; it is also the only part that builds objects.
"""

import logging
from collections.abc import Mapping
from pathlib import Path

import yaml

from espst.base.arguments import as_text
from espst.base.errors import InputError
from espst.base.options import Flag, completed, find_flag
from espst.base.reading import text_chunks

logger = logging.getLogger(__name__)

MAX_CHARACTERS, MAX_DEPTH, MAX_ALIASES = 200_000, 50, 50


def read_yaml(path: Path) -> yaml.Node | None:
    """Return the file's root node, or None if it is empty."""
    try:
        root: yaml.Node | None = yaml.compose(_within_limits(path), Loader=yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(
            f"{path}:{line}: not valid YAML ({error.problem}); "
            "write one `key: value` a line, with spaces and not tabs"
        ) from None
    except yaml.YAMLError:
        raise InputError(f"{path}: holds a control character; remove it") from None
    return root


def _within_limits(path: Path) -> str:
    """Return the text. Aliases of aliases can stand for more than any memory holds."""
    text, depth, aliases = "", 0, 0
    for chunk in text_chunks(path):
        if len(text := text + chunk) > MAX_CHARACTERS:
            raise InputError(f"{path}: has over {MAX_CHARACTERS:,} characters; give a config file")
    for event in yaml.parse(text, Loader=yaml.SafeLoader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        aliases += isinstance(event, yaml.AliasEvent)
        where = f"{path}:{event.start_mark.line + 1 if event.start_mark else 1}"
        if depth > MAX_DEPTH:
            raise InputError(f"{where}: the YAML is nested deeper than {MAX_DEPTH}; flatten it")
        if aliases > MAX_ALIASES:
            raise InputError(f"{where}: the YAML has over {MAX_ALIASES} aliases; write them out")
    return text


def place(path: Path, node: yaml.Node) -> str:
    return f"{path}:{node.start_mark.line + 1}"


def entries(path: Path, node: yaml.Node | None) -> dict[str, yaml.Node]:
    """Return a mapping node's values by key. Of a repeated key the last counts, as in ESPnet1."""
    if node is None:
        return {}
    if not isinstance(node, yaml.MappingNode):
        raise InputError(f"{place(path, node)}: expected `key: value`, with a space after `:`")
    found: dict[str, yaml.Node] = {}
    merged: dict[str, yaml.Node] = {}
    for key, value in node.value:
        if key.tag.endswith(":merge"):
            merged |= _merged(path, value)
            continue
        if not isinstance(key, yaml.ScalarNode):
            raise InputError(f"{place(path, key)}: a key must be a plain name")
        if key.value in found:
            logger.warning("%s: %s is set again; this value counts", place(path, key), key.value)
        found[key.value] = value
    return merged | found


def _merged(path: Path, node: yaml.Node) -> dict[str, yaml.Node]:
    """Read what follows `<<:`. One level is enough, and cannot loop."""
    if isinstance(node, yaml.MappingNode) and any(k.tag.endswith(":merge") for k, _ in node.value):
        raise InputError(f"{place(path, node)}: a merged mapping may not merge another")
    return entries(path, node)


def read_settings(path: Path, known: Mapping[str, Flag]) -> dict[str, str]:
    """Read a command's config, in which a key may be cut short."""
    nodes = {completed(key, known): node for key, node in entries(path, read_yaml(path)).items()}
    # A model or a feature that espst lacks is the real cause of the unknown keys that come with it.
    for flag in (flag for flag in known.values() if flag.check or flag.fixed):
        for key in nodes.keys() & {flag.key, flag.name}:
            settings(path, {key: nodes[key]}, known)
    return settings(path, nodes, known)


def settings(
    path: Path, nodes: Mapping[str, yaml.Node], known: Mapping[str, Flag]
) -> dict[str, str]:
    """Check each entry against its flag, and return the text of the values by flag name."""
    values = {}
    for key, node in nodes.items():
        where = place(path, node)
        flag = find_flag(key, known, where)
        if not node.tag.startswith("tag:yaml.org,2002:") or "python" in node.tag:
            raise InputError(f"{where}: {key} has a tag, which would build an object; remove it")
        if node.tag.endswith(":null"):
            continue
        items = node.value if isinstance(node, yaml.SequenceNode) else [node]
        is_plain = all(isinstance(item, yaml.ScalarNode) for item in items)
        if not (is_plain or flag.split):
            raise InputError(f"{where}: {key} takes a plain value; check the indentation")
        try:
            values[flag.name] = ",".join(own.value for own in items) if is_plain else as_text(node)
            flag.convert(values[flag.name])
        except ValueError as error:
            raise InputError(f"{where}: {key}: {error}") from None
    return values
