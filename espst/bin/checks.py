"""The command that checks a data set."""

from espst.base.errors import InputError
from espst.bin.streams import print_lines
from espst.checking.directory import check_directory
from espst.checking.json_file import check_json
from espst.checking.options import CheckOptions


def check(options: CheckOptions) -> None:
    found = (check_directory if options.data.is_dir() else check_json)(options)
    print_lines(found.lines(options.list))
    errors, warnings = found.count(fatal=True), found.count(fatal=False)
    if errors or (options.strict and warnings):
        raise InputError(f"{options.data}: {errors} errors and {warnings} warnings, listed above")
