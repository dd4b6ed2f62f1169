"""Read YAML configuration.

Scalars stay text until an option's type converts them. YAML's own typing would read `1e-6` as
a string and `1_2_2_1_1` as the integer 12211; it is also the only part that builds objects.
"""

import logging
from collections.abc import Mapping
from pathlib import Path

import yaml

from espst.base.errors import InputError
from espst.base.options import Flag, find_flag
from espst.base.reading import read_text

logger = logging.getLogger(__name__)


def read_yaml(path: Path) -> yaml.Node | None:
    """Return the file's root node, or None if it is empty."""
    try:
        root: yaml.Node | None = yaml.compose(read_text(path), Loader=yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(
            f"{path}:{line}: not valid YAML ({error.problem}); "
            "write one `key: value` a line, with spaces and not tabs"
        ) from None
    except yaml.YAMLError:
        raise InputError(f"{path}: holds a control character; remove it") from None
    except RecursionError:
        raise InputError(f"{path}: the YAML is nested too deeply") from None
    return root


def place(path: Path, node: yaml.Node) -> str:
    return f"{path}:{node.start_mark.line + 1}"


def entries(path: Path, node: yaml.Node | None) -> dict[str, yaml.Node]:
    """Return a mapping node's values by key. Of a repeated key the last counts, as in ESPnet1."""
    if node is None:
        return {}
    if not isinstance(node, yaml.MappingNode):
        raise InputError(
            f"{place(path, node)}: expected `key: value`, with a space after the colon"
        )
    found = {}
    for key, value in node.value:
        if not isinstance(key, yaml.ScalarNode):
            raise InputError(f"{place(path, key)}: a key must be a plain name")
        if key.value in found:
            logger.warning("%s: %s is set again; this value counts", place(path, key), key.value)
        found[key.value] = value
    return found


def settings(
    path: Path, nodes: Mapping[str, yaml.Node], known: Mapping[str, Flag]
) -> dict[str, str]:
    """Check each entry against its flag, and return the text of the values by flag name."""
    values = {}
    for key, node in nodes.items():
        where = place(path, node)
        flag = find_flag(key, known, where)
        if node.tag.endswith(":null"):
            continue
        items = node.value if isinstance(node, yaml.SequenceNode) else [node]
        if not all(isinstance(item, yaml.ScalarNode) for item in items):
            raise InputError(f"{where}: {key} takes a plain value; check the indentation")
        values[flag.name] = ",".join(item.value for item in items)
        try:
            flag.convert(values[flag.name])
        except ValueError as error:
            raise InputError(f"{where}: {key}: {error}") from None
    return values
