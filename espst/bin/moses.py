"""Moses's text filters, from standard input to standard output."""

from dataclasses import dataclass

from espst.base.options import inert, option
from espst.bin.streams import print_lines, read_lines
from espst.text import moses_scripts


@dataclass(frozen=True, kw_only=True)
class FilterOptions:
    lang: str = option("the language's code", "en", aliases=("-l",))
    quiet: bool = inert(False, aliases=("-q",), switch=True)
    unbuffered: bool = inert(False, aliases=("-b",), switch=True)
    threads: int = inert(1, aliases=("-threads",))

    def run(self, name: str) -> None:
        print_lines(moses_scripts.FILTERS[name](read_lines(), self.lang))


def normalize_punctuation(options: FilterOptions) -> None:
    options.run("normalize-punctuation.perl")


@dataclass(frozen=True, kw_only=True)
class TokenizerOptions(FilterOptions):
    aggressive: bool = option("split at hyphens too", False, aliases=("-a",), switch=True)
    no_escape: bool = option(
        "do not escape ', \" and &", False, aliases=("-no-escape",), switch=True
    )


def tokenizer(options: TokenizerOptions) -> None:
    settings = options.lang, not options.no_escape, options.aggressive
    print_lines(moses_scripts.split_words(read_lines(), *settings))


def detokenizer(options: FilterOptions) -> None:
    options.run("detokenizer.perl")


def lowercase(options: FilterOptions) -> None:
    options.run("lowercase.perl")


def remove_punctuation(options: FilterOptions) -> None:
    options.run("remove_punctuation.pl")


def remove_non_printing_char(options: FilterOptions) -> None:
    options.run("remove-non-printing-char.perl")
