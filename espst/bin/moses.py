"""Moses's text filters, from standard input to standard output."""

from dataclasses import dataclass

from espst.base.options import inert, option
from espst.bin.streams import print_lines, read_lines
from espst.text import moses


@dataclass(frozen=True, kw_only=True)
class FilterOptions:
    lang: str = option("the language's code", "en", aliases=("-l",))
    quiet: bool = inert(False, aliases=("-q",), switch=True)
    unbuffered: bool = inert(False, aliases=("-b",), switch=True)
    threads: int = inert(1, aliases=("-threads",))


def normalize_punctuation(options: FilterOptions) -> None:
    print_lines(moses.normalise_punctuation(line, options.lang) for line in read_lines())


@dataclass(frozen=True, kw_only=True)
class TokenizerOptions(FilterOptions):
    aggressive: bool = option("split at hyphens too", False, aliases=("-a",), switch=True)
    no_escape: bool = option(
        "do not escape ', \" and &", False, aliases=("-no-escape",), switch=True
    )


def tokenizer(options: TokenizerOptions) -> None:
    settings = options.lang, not options.no_escape, options.aggressive
    print_lines(moses.split_words(line, *settings) for line in read_lines())


def detokenizer(options: FilterOptions) -> None:
    print_lines(moses.detokenise(line, options.lang) for line in read_lines())


def lowercase(options: FilterOptions) -> None:
    print_lines(line.lower() for line in read_lines())


def remove_punctuation(options: FilterOptions) -> None:
    print_lines(moses.remove_punctuation(line, "") for line in read_lines())
