"""ESPnet1's tools that make a data.json piece by piece, for its recipes."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from espst.audio.preprocess import Preprocess
from espst.base.options import Flag, argument, inert, option
from espst.base.writing import to_json, write_text
from espst.bin.parser import UsageError, plain_parser
from espst.bin.streams import write_lines
from espst.bin.tables import TableOptions
from espst.data.json_files import FeatureTable
from espst.espnet1 import json_parts
from espst.kaldi.tables import read_table


@dataclass(frozen=True, kw_only=True)
class ShapeOptions:
    feats: Path = argument("a feats.scp")
    out: Path = argument("the table of `id frames,width` to write")
    logdir: Path | None = argument("not used", None)
    filetype: str | None = option("the features' kind if not mat or hdf5, such as sound", None)
    preprocess_conf: Path | None = option("steps to apply before measuring", None)
    nj: int = inert(4)
    cmd: str = inert("run.pl")
    verbose: int = inert(0)


def feat_to_shape(options: ShapeOptions) -> None:
    table = FeatureTable(options.feats, options.filetype, Preprocess.read(options.preprocess_conf))
    shapes = {k: table.input(k, place)["shape"] for k, place in read_table(options.feats).items()}
    write_lines(options.out, (f"{k} {','.join(map(str, shape))}" for k, shape in shapes.items()))


def merge_scp2json(argv: Sequence[str]) -> None:
    parser = plain_parser("merge_scp2json.py", "Make a data.json from a table for each field")
    fields = "FIELD:TABLE[:TYPE]"
    for side in ("input", "output"):
        text = f"the fields of one {side}; repeat the flag for another"
        parser.add_argument(
            f"--{side}-scps", nargs="*", action="append", default=[], metavar=fields, help=text
        )
    parser.add_argument("--scps", nargs="+", default=[], metavar=fields, help="the other fields")
    boolean = Flag(help="allow empty values", kind=bool)
    parser.add_argument("--allow-one-column", type=boolean.convert, help=boolean.help)
    parser.add_argument("--out", "-O", type=Path, help="by default standard output")
    parser.add_argument("--verbose", "-V", help="has no effect")
    given = parser.parse_args(argv)
    if not (given.input_scps or given.output_scps or given.scps):
        raise UsageError("--input-scps, --output-scps or --scps is required")
    sides = {"input": given.input_scps, "output": given.output_scps}
    content = to_json({"utts": json_parts.merged(sides, given.scps, given.allow_one_column)})
    if given.out:
        write_text(given.out, content)
    else:
        sys.stdout.write(content)


@dataclass(frozen=True, kw_only=True)
class FieldOptions:
    key: str = option("the field's name", aliases=("-k",))
    source: TableOptions


def scp2json(options: FieldOptions) -> None:
    utts = {key: {options.key: " ".join(words)} for key, *words in options.source.rows()}
    sys.stdout.write(to_json({"utts": utts}))


@dataclass(frozen=True, kw_only=True)
class AddOptions:
    json: Path = argument("a data.json")
    fields: list[Path] = argument("files that scp2json.py made")
    is_input: bool = option("add an input; false adds an output", True, aliases=("-i",))
    verbose: int = inert(0, aliases=("-V",))


def addjson(options: AddOptions) -> None:
    side = "input" if options.is_input else "output"
    sys.stdout.write(to_json({"utts": json_parts.extended(options.json, options.fields, side)}))
