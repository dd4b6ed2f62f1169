"""Commands that cut text into characters or SentencePiece pieces."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from espst.base.errors import InputError
from espst.base.options import argument, option
from espst.base.reading import read_symbols
from espst.bin.streams import print_lines, read_lines
from espst.text import tokenisers
from espst.text.dictionary import SPACE
from espst.text.normalise import normalise

_INPUT = "the text; by default standard input"


@dataclass(frozen=True, kw_only=True)
class TokenOptions:
    text: Path | None = argument(_INPUT, None)
    skip_ncols: int = option("leading fields to leave as they are", 0, low=0, aliases=("-s",))
    nchar: int = option("characters in a token", 1, low=1, aliases=("-n",))
    non_lang_syms: Path | None = option("symbols to keep whole, one a line", None, aliases=("-l",))
    bpemodel: Path | None = option("a tokeniser, to split into its pieces instead", None)
    space: str = option("the token for a space", SPACE)
    trans_type: str = option("phn: at spaces", "char", choices=("char", "phn"), aliases=("-t",))


def text2token(options: TokenOptions) -> None:
    symbols = read_symbols(options.non_lang_syms)
    split = tokenisers.load_tokeniser(options.bpemodel, symbols, options.trans_type)
    skip, size = options.skip_ncols, options.nchar

    def convert(line: str) -> str:
        words = normalise(line).split(" ")
        units = [options.space if unit == SPACE else unit for unit in split(" ".join(words[skip:]))]
        tokens = ("".join(units[start : start + size]) for start in range(0, len(units), size))
        return f"{' '.join(words[:skip])} {' '.join(tokens)}"

    print_lines(map(convert, read_lines(options.text)))


def spm_train(argv: Sequence[str]) -> None:
    if {"-h", "--help"} & {*argv}:
        print(
            "usage: spm_train --input=TEXT --model_prefix=NAME [--OPTION=VALUE]...\n\n"
            "Write NAME.model and NAME.vocab. The options are SentencePiece's own."
        )
        return
    settings: dict[str, str] = {}
    for word in argv:
        if word.startswith("--"):
            key, equals, value = word[2:].partition("=")
            settings[key] = value if equals else "true"
        elif settings:
            settings[next(reversed(settings))] = word
    if not settings.keys() >= {"input", "model_prefix"}:
        raise InputError("--input and --model_prefix are required")
    tokenisers.train_piece_files(settings)


@dataclass(frozen=True, kw_only=True)
class PieceOptions:
    model: Path = option("the SentencePiece model")
    input: Path | None = option(_INPUT, None, aliases=("--inputs",))
    format: str = option(
        "how pieces are written",
        "piece",
        choices=("piece", "id"),
        aliases=("--output-format", "--input-format"),
    )


def spm_encode(options: PieceOptions) -> None:
    processor = tokenisers.load_pieces(options.model.read_bytes(), options.model)
    kind = str if options.format == "piece" else int
    encoded = (processor.encode(normalise(x), out_type=kind) for x in read_lines(options.input))
    print_lines(" ".join(map(str, pieces)) for pieces in encoded)


def spm_decode(options: PieceOptions) -> None:
    processor = tokenisers.load_pieces(options.model.read_bytes(), options.model)

    def decode(number: int, line: str) -> str:
        try:
            return str(
                processor.decode([w if options.format == "piece" else int(w) for w in line.split()])
                or ""
            )
        except (ValueError, IndexError):
            where = f"{options.input or 'standard input'}:{number}"
            raise InputError(
                f"{where}: these are not ids of {options.model}; check --input_format"
            ) from None

    print_lines(decode(number, line) for number, line in enumerate(read_lines(options.input), 1))
