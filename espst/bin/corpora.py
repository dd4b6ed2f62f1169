"""Commands that turn a corpus into a recipe and its data, and that check a data set."""

import re
from dataclasses import dataclass
from pathlib import Path

from espst.base.errors import InputError
from espst.base.options import argument, option
from espst.bin.streams import print_lines
from espst.checking.directory import check_directory
from espst.checking.json_file import check_json
from espst.checking.options import CheckOptions
from espst.corpus.entries import SPLITS, Languages
from espst.corpus.spreadsheet import TableOptions
from espst.text.moses import CASES


@dataclass(frozen=True, kw_only=True)
class CorpusOptions:
    """Corpus"""

    corpus: Path = option(
        "a table, a folder with SRT files, or a corpus as another toolkit ships it"
    )
    src_lang: str | None = option("the code of the language spoken, such as mdw", None)
    tgt_lang: str | None = option("that of the translations, such as fr", None)
    table: TableOptions

    def __post_init__(self) -> None:
        for flag, code in (("--src-lang", self.src_lang), ("--tgt-lang", self.tgt_lang)):
            if code and not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,30}", code):
                raise InputError(f"{flag}: {code!r} is no language code; give one such as fr")

    @property
    def languages(self) -> Languages:
        return Languages(self.src_lang, self.tgt_lang)


@dataclass(frozen=True, kw_only=True)
class NewOptions:
    dir: Path = argument("the folder to make")
    pipes: bool = option("run the commands in a data directory's wav.scp", False)
    source: CorpusOptions


def new(options: NewOptions) -> None:
    from espst.recipe.new import make_recipe

    own = options.source
    print(make_recipe(options.dir, own.corpus, own.languages, own.table, options.pipes), end="")


@dataclass(frozen=True, kw_only=True)
class DataOptions:
    dir: Path = argument("where to write train, valid and test")
    src_case: str = option("lc.rm drops case, and the marks around words", "lc.rm", choices=CASES)
    tgt_case: str = option("likewise; tc keeps them", "tc", choices=CASES)
    source: CorpusOptions


def make_data(options: DataOptions) -> None:
    from espst.corpus.data_sets import Side, write_sets
    from espst.corpus.reading import read_for_recipe

    corpus = options.source.corpus.resolve()
    if any(corpus.is_relative_to(options.dir.resolve() / name) for name in SPLITS):
        raise InputError(f"{corpus}: would be overwritten; keep the corpus outside {options.dir}")
    asked = options.source.languages
    entries, languages = read_for_recipe(
        options.source.corpus, asked, options.source.table, options.dir
    )
    source = Side(options.src_case, asked.source) if asked.source else None
    target = Side(options.tgt_case, asked.target or languages.target or "tgt")
    if source == target:
        raise InputError("the transcripts and translations would share a file; change --src-lang")
    write_sets(entries, options.dir, source, target)


def check(options: CheckOptions) -> None:
    found = (check_directory if options.data.is_dir() else check_json)(options)
    print_lines(found.lines(options.list))
    errors, warnings = found.count(fatal=True), found.count(fatal=False)
    if errors or (options.strict and warnings):
        raise InputError(f"{options.data}: {errors} errors and {warnings} warnings, listed above")
