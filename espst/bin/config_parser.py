"""A parser that also takes its flags from YAML files."""

import argparse
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TextIO

import configargparse

from espst.base.config import read_settings
from espst.base.options import Flag

_CONFIG_FLAGS = {
    "--config": "YAML file whose keys are these flags; the command line overrides it",
    "--config2": "a second one, which overrides the first",
    "--config3": "a third, which overrides both",
}


def config_parser(known: Mapping[str, Flag], **details: Any) -> argparse.ArgumentParser:
    class Reader(configargparse.ConfigFileParser):  # type: ignore[misc]
        """Checks keys and values itself, while it still knows their file and line."""

        def parse(self, stream: TextIO) -> dict[str, str]:
            path = Path(stream.name)
            values = read_settings(path, known)
            return {known[name].key: value for name, value in values.items()}

    parser: argparse.ArgumentParser = configargparse.ArgumentParser(
        add_config_file_help=False, config_file_parser_class=Reader, **details
    )
    for name, text in _CONFIG_FLAGS.items():
        parser.add_argument(name, is_config_file=True, metavar="FILE", help=text)
    return parser
