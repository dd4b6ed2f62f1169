"""Commands that turn a corpus into a recipe and its data, and that check a data set."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

from espst.base.errors import InputError
from espst.base.options import Overrides, argument, option
from espst.bin.streams import print_lines
from espst.checking.directory import check_directory
from espst.checking.json_file import check_json
from espst.checking.options import CheckOptions
from espst.corpus.entries import SPLITS, UNNAMED, Languages
from espst.corpus.options import ExtraOptions, ReadingOptions
from espst.text.moses import CASES
from espst.text.spelling import SOURCE_CASES, Spelling


@dataclass(frozen=True, kw_only=True)
class CorpusOptions:
    """Corpus"""

    corpus: Path = option(
        "ELAN files or TextGrids, a table, recordings with texts, or another toolkit's corpus"
    )
    src_lang: str | None = option("the code of the language spoken, such as mdw", None)
    tgt_lang: str | None = option("that of the translations, such as fr", None)
    more: list[Path] | None = argument("after --corpus, further ELAN files or TextGrids", None)
    reading: ReadingOptions
    extra: ExtraOptions

    def __post_init__(self) -> None:
        for flag, code in (("--src-lang", self.src_lang), ("--tgt-lang", self.tgt_lang)):
            if code and not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,30}", code):
                raise InputError(f"{flag}: {code!r} is no language code; give one such as fr")

    @property
    def paths(self) -> list[Path]:
        return [self.corpus, *(self.more or ())]

    @property
    def languages(self) -> Languages:
        return Languages(self.src_lang, self.tgt_lang)


@dataclass(frozen=True, kw_only=True)
class NewOptions:
    dir: Path = argument("the folder to make")
    pretrained: str = option(
        "a speech encoder to start from; auto takes it for a small corpus",
        "auto",
        choices=("auto", "none", "w2v-bert"),
    )
    translator: str | None = option("a text model to fine-tune, such as T5 or NLLB", None)
    pipes: bool = option("run the commands in a data directory's wav.scp", False)
    source: CorpusOptions


def new(options: NewOptions) -> None:
    from espst.recipe.new import Request, make_recipe

    own = options.source
    corpus = own.paths, own.languages, own.reading, own.extra
    request = Request(*corpus, options.pipes, options.pretrained, options.translator)
    print(make_recipe(options.dir, request), end="")


@dataclass(frozen=True, kw_only=True)
class DataOptions:
    OVERRIDES: ClassVar[Overrides] = {"tasks": {"default": ("st",), "help": "st, asr, or both"}}
    dir: Path = argument("where to write train, valid and test")
    src_case: str = option(
        "lc drops case, .rm the marks around words", "lc.rm", choices=SOURCE_CASES
    )
    src_letters: str = option("marks that are letters, and so stay", "", dashed=True)
    tgt_case: str = option("likewise; tc keeps both", "tc", choices=CASES)
    text_set: str | None = option("the folder in DIR for text with no speech", None)
    unpaired_set: str | None = option("that for speech with no text", None)
    source: CorpusOptions


def make_data(options: DataOptions) -> None:
    from espst.corpus import data_sets
    from espst.corpus.reading import read_corpus
    from espst.corpus.stored_splits import splits_file, write_rows
    from espst.recipe.division import divide, with_extra_text

    own, asked = options.source, options.source.languages
    if any(own.corpus.resolve().is_relative_to(options.dir.resolve() / name) for name in SPLITS):
        raise InputError(
            f"{own.corpus}: would be overwritten; keep the corpus outside {options.dir}"
        )
    if "asr" in own.reading.tasks and not asked.source:
        raise InputError("--tasks asr needs the transcripts' language; give --src-lang")
    corpus = read_corpus(own.paths, asked, own.reading, options.dir)
    corpus = corpus._replace(
        languages=Languages(asked.source, asked.target or corpus.languages.target)
    )
    corpus = with_extra_text(corpus, own.extra, own.reading.encoding)
    labels = bool(options.unpaired_set)
    found = divide(corpus, own.corpus, own.reading.tasks, options.dir, own.extra, labels)
    spelling = Spelling(options.src_case, options.src_letters)
    source = data_sets.Side(spelling, asked.source) if asked.source else None
    target = data_sets.Side(Spelling(options.tgt_case), corpus.languages.target or UNNAMED)
    if source and source.table == target.table:
        raise InputError("the transcripts and translations would share a file; change --src-lang")
    for unplaced in (found.texts * (not options.text_set), found.untranscribed * (not labels)):
        if unplaced:
            raise InputError(
                f"{unplaced[0].where}: this recipe has no place for text or speech by itself; "
                "give it the other, or make a new recipe"
            )
    write_rows(splits_file(options.dir), found.rows)
    sides = source, target if own.reading.translates else None
    data_sets.write_sets(found.entries, options.dir, *sides)
    if options.text_set:
        data_sets.write_text_only(found.texts, options.dir / options.text_set, *sides)
    if options.unpaired_set:
        data_sets.write_untranscribed(found.untranscribed, options.dir / options.unpaired_set)


def check(options: CheckOptions) -> None:
    failures = []
    for path in (options.data, *(options.more or ())):
        found = (check_directory if path.is_dir() else check_json)(replace(options, data=path))
        print_lines(found.lines(options.list))
        errors, warnings = found.count(fatal=True), found.count(fatal=False)
        if errors or (options.strict and warnings):
            failures.append(f"{path}: {errors} errors and {warnings} warnings")
    if failures:
        raise InputError(f"{'; '.join(failures)}, listed above")
