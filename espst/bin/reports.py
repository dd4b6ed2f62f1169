"""The command that shows experiments on a web page."""

from dataclasses import dataclass
from pathlib import Path

from espst.base.options import argument, option
from espst.base.writing import output_file

_PAGE = "report.html"


@dataclass(frozen=True, kw_only=True)
class ReportOptions:
    """Arguments"""

    expdirs: list[Path] = argument("folders such as exp/NAME, or a recipe's for all of its own")
    output: str = option("the page to write", _PAGE, aliases=("-o",))
    examples: int = option("how many of the best to show, and of the worst", 5, low=0, high=500)
    pipes: bool = option("run the commands in wav.scp, to get the examples' audio", False)


def report(options: ReportOptions) -> None:
    from espst.report.page import write_report

    page = output_file(options.output, _PAGE)
    write_report(options.expdirs, page, options.examples, options.pipes)
    print(page)
