"""Read text that has no speech: sentence pairs, word lists, and text in either language."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from espst.base.errors import InputError, first_few, refuse
from espst.base.lines import split_lines
from espst.corpus.entries import TRAIN, Corpus, Entry
from espst.corpus.folders import files_in
from espst.corpus.options import TableOptions
from espst.corpus.splits import is_word_list, wording
from espst.corpus.spreadsheet import NoHeaderError, Sheet, decoded_text, read_sheets
from espst.corpus.text_language import SIDES, SideFinder
from espst.corpus.workbooks import WORKBOOKS
from espst.text.normalise import normalise

logger = logging.getLogger(__name__)

_SYNONYMS = {
    **dict.fromkeys(("word", "headword", "lexeme", "lemma", "form", "source"), "transcript"),
    **dict.fromkeys(("gloss", "meaning", "definition"), "translation"),
}
_NAMES = {"transcript": "the spoken language", "translation": "the translations' language"}
_TELLING = 16  # letters, from which a held-out sentence within a longer text is no coincidence

Columns = Mapping[str, Sequence[str]]  # the lines of a file, by side


def read_text_only(paths: Sequence[Path], corpus: Corpus, encoding: str | None) -> list[Entry]:
    """A folder stands for its files. Two of one stem in the two languages translate each other."""
    if missing := [path for path in paths if not path.exists()]:
        raise InputError(f"{missing[0]}: no such file or folder; correct --text")
    finder, entries = SideFinder(corpus.entries, corpus.languages), list[Entry]()
    by_stem = defaultdict[Path, dict[Path, Columns]](dict)
    for path in dict.fromkeys(
        f for own in paths for f in (files_in(own) if own.is_dir() else [own])
    ):
        if sheets := _sheets(path, corpus, encoding):
            entries += _announced(path, [entry for own in sheets for entry in _rows(own)])
        else:
            by_stem[_stem(path)][path] = _columns(path, finder, encoding)
    for files in by_stem.values():
        for path, columns in _paired(files).items():
            entries += _announced(path, [*_lines(path, columns)])
    return entries


def _sheets(path: Path, corpus: Corpus, encoding: str | None) -> list[Sheet]:
    """Return nothing for lines of text with no headings."""
    codes = {c.casefold(): side for c, side in zip(corpus.languages, SIDES, strict=True) if c}
    is_table = path.suffix.lower() in (".csv", *WORKBOOKS)
    if not (is_table or path.suffix.lower() == ".tsv" or _starts_with_cells(path, encoding)):
        return []
    try:
        sheets = read_sheets(
            path, TableOptions(encoding=encoding), [SIDES], refuse, _SYNONYMS | codes
        )
    except NoHeaderError:
        if not is_table:
            return []
        raise InputError(
            f"{path}: has no heading that espst knows; head its columns transcript and "
            "translation, or word and gloss"
        ) from None
    return sheets if is_table or all(map(_is_plainly_headed, sheets)) else []


def _starts_with_cells(path: Path, encoding: str | None) -> bool:
    return "\t" in decoded_text(path, encoding).lstrip().partition("\n")[0]


def _is_plainly_headed(sheet: Sheet) -> bool:
    """Further down, one word of the text could pass for a heading."""
    has_both = {own.name for own in sheet.columns} >= {*SIDES}
    return has_both or bool(sheet.rows and sheet.rows[0][0] <= 3)


def _rows(sheet: Sheet) -> Iterator[Entry]:
    for number, cells in sheet.rows:
        pairs = zip(sheet.columns, cells, strict=True)
        texts = {column.name: cell for column, cell in pairs if column.name in SIDES}
        yield from _entry(f"{sheet.where}:{number}", texts)


def _lines(path: Path, columns: Columns) -> Iterator[Entry]:
    for number, texts in enumerate(zip(*columns.values(), strict=True), 1):
        yield from _entry(f"{path}:{number}", dict(zip(columns, texts, strict=True)))


def _entry(where: str, texts: Mapping[str, str]) -> Iterator[Entry]:
    transcript, translation = (normalise(texts.get(side, "")) for side in SIDES)
    if transcript or translation:
        yield Entry(where=where, audio="", transcript=transcript, translation=translation)


def _stem(path: Path) -> Path:
    """`a.fr` and `a.fr.txt` both give `a`."""
    return path.with_name(Path(path.name.removesuffix(".txt")).stem)


def _columns(path: Path, finder: SideFinder, encoding: str | None) -> Columns:
    lines = split_lines(decoded_text(path, encoding).rstrip())
    rows = [line.split("\t") for line in lines]
    if not any(map(str.strip, lines)):
        raise InputError(f"{path}: holds no text; remove it from --text")
    if 2 * sum(len(row) > 1 for row in rows) <= sum(map(bool, lines)):
        mark = Path(path.name.removesuffix(".txt")).suffix[1:]
        if not (side := finder.named(mark) or finder.of(lines)):
            raise InputError(
                f"{path}: is not plainly in the language of the transcripts or the translations; "
                "give each language a file of its own, named as in NAME.LANG.txt by --src-lang "
                "or --tgt-lang"
            )
        return {side: lines}
    cells = [
        [row[n] if row[n:] else "" for row in rows] for n in range(min(max(map(len, rows)), 20))
    ]
    worded = [own for own in cells if any(map(str.isalpha, "".join(own)))]
    found = {finder.of(own): own for own in worded}
    if "" in found or len(found) < len(worded) or not found:
        raise InputError(
            f"{path}: it is not plain which column is in which language; "
            "start it with the headings transcript and translation"
        )
    return found


def _paired(files: Mapping[Path, Columns]) -> Mapping[Path, Columns]:
    if sorted(side for own in files.values() for side in own) != [*SIDES] or len(files) != 2:
        return files
    (first, one), (second, other) = files.items()
    if len(counts := {len(lines): None for lines in (*one.values(), *other.values())}) > 1:
        raise InputError(
            f"{first} and {second}: have {' and '.join(map(str, counts))} lines; if they translate "
            "each other, give each sentence the same line in both, and if not, rename one"
        )
    return {first: {**one, **other}}


def describe(entries: Sequence[Entry]) -> str:
    """Count the pairs, and the lines in one language."""
    counts = {"pairs": sum(bool(e.transcript and e.translation) for e in entries)}
    for side, name in _NAMES.items():
        counts[f"lines in {name}"] = sum(bool(getattr(e, side)) for e in entries) - counts["pairs"]
    return ", ".join(f"{count} {name}" for name, count in counts.items() if count) or "no text"


def _announced(path: Path, entries: list[Entry]) -> list[Entry]:
    logger.info("%s: %s", path, describe(entries))
    return entries


def usable_text(texts: Sequence[Entry], spoken: Sequence[Entry]) -> list[Entry]:
    """Leave out repeats, and whatever has a sentence of the held-out sets in it."""
    held = [] if is_word_list(spoken) else [entry for entry in spoken if entry.split != TRAIN]
    finders = {side: _SentenceFinder([getattr(entry, side) for entry in held]) for side in SIDES}
    distinct = {(entry.transcript, entry.translation): entry for entry in texts[::-1]}
    kept, leaking = list[Entry](), list[Entry]()
    for entry in reversed(distinct.values()):
        is_held = any(finder.finds(getattr(entry, side)) for side, finder in finders.items())
        (leaking if is_held else kept).append(entry)
    if leaking:
        logger.warning(
            "%d lines of text have a sentence of valid or test in them, and are left out: %s",
            *(len(leaking), first_few([entry.where for entry in leaking], 3)),
        )
    return kept


class _SentenceFinder:
    def __init__(self, sentences: Sequence[str]) -> None:
        self._by_start = defaultdict(set)
        for letters in filter(None, map(_letters, sentences)):
            self._by_start[letters[:_TELLING]].add(letters)

    def finds(self, text: str) -> bool:
        letters, known = _letters(text), self._by_start
        starts = range(max(len(letters) - _TELLING, 0) + 1)
        return any(
            letters.startswith(own, at)
            for at in starts
            for own in known.get(letters[at : at + _TELLING], ())
        )


def _letters(text: str) -> str:
    return "".join(wording(text).split())
