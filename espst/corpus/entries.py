"""A corpus as its owner wrote it down, whatever the format."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from espst.audio.recordings import is_command
from espst.base.errors import ErrorHandler, InputError, first_few
from espst.text.languages import base_language

SPLITS = TRAIN, VALID, TEST = "train", "valid", "test"
TEXT_ONLY, UNTRANSCRIBED = "text_only", "untranscribed"  # the further sets of a new recipe
UNPACKED = "unpacked_audio"  # the folder in data/ for audio that a corpus holds inside its files
UNMARKED = ""  # the language of a text whose file names none
UNNAMED = "tgt"  # what a recipe calls the language of such translations

_SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), TRAIN),
    **dict.fromkeys(("valid", "validation", "val", "dev", "development"), VALID),
    **dict.fromkeys(("test", "testing", "tst", "eval", "evaluation"), TEST),
}
_PROBLEMS_SHOWN = 10


@dataclass(frozen=True, kw_only=True)
class Entry:
    """One utterance.

    Attributes:
        where: the file and line, for messages.
        audio: a value for wav.scp, which works from any directory. Text alone has none.
        end: None is the recording's end.
        id: its own, if it has one.
        test_set: the name of a further test set, such as tst-HE, if it is in one.
    """

    where: str
    audio: str
    translation: str = ""
    transcript: str = ""
    speaker: str = ""
    start: float = 0.0
    end: float | None = None
    channel: int = -1
    split: str = ""
    id: str = ""
    test_set: str = ""

    @property
    def set_name(self) -> str:
        return self.test_set or self.split

    @property
    def output(self) -> str:
        """What a model learns to write for it."""
        return self.translation or self.transcript

    @property
    def clip(self) -> tuple[str, float, float, int]:
        return self.audio, self.start, self.end or -1, self.channel


class Languages(NamedTuple):
    """Those of the transcripts and the translations, where they are known."""

    source: str | None = None
    target: str | None = None

    def among(self, marks: Collection[str], corpus: Path, translates: bool = True) -> "Languages":
        """Choose from the languages that a corpus's files are marked with."""
        if (respelt := Languages(*(_as_marked(code, marks) for code in self))) != self:
            return respelt.among(marks, corpus, translates)
        if not translates or {*marks} == {self.source}:
            return Languages(self._spoken(marks, corpus), None)
        others = sorted(set(marks) - {self.source})
        target = self.target if self.target in marks else None
        if target is None and len(others) == 1 and not (self.target and others[0]):
            target = others[0]
        found = first_few([mark or "an unnamed language" for mark in sorted(marks)])
        if target is None:
            named = [mark for mark in sorted(marks) if mark]
            example = f"if {named[0]} is the one spoken, " if UNMARKED in marks and named else ""
            advice = f"{example}give --src-lang {named[0]}" if example else "give --tgt-lang"
            raise InputError(
                f"{corpus}: has texts in {found}; to say which to translate into, {advice}"
            )
        rest = sorted(set(marks) - {target})
        if self.source in rest:
            return Languages(self.source, target)
        if self.source and any(rest):
            raise InputError(
                f"{corpus}: has texts in {found}, but not {self.source}; correct --src-lang"
            )
        return Languages(rest[0] if len(rest) == 1 else None, target)

    def _spoken(self, marks: Collection[str], corpus: Path) -> str:
        own = [mark for mark in (self.source, UNMARKED) if mark in marks][:1] or sorted(marks)
        if own[1:]:
            raise InputError(f"{corpus}: has texts in {first_few(own)}; give --src-lang")
        return str(own[0])


def _as_marked(code: str | None, marks: Collection[str]) -> str | None:
    """`fra` finds the files that are marked `fr`."""
    same = [mark for mark in marks if code and mark and base_language(mark) == base_language(code)]
    return same[0] if len(same) == 1 else code


class Corpus(NamedTuple):
    """`texts` are the entries that have no audio."""

    entries: list[Entry]
    languages: Languages
    texts: Sequence[Entry] = ()


def split_named(name: str) -> str:
    """Return the set that a word such as `dev` stands for, or an empty string."""
    return _SPLIT_NAMES.get(name.casefold(), "")


def audio_source(path: Path) -> str:
    """Return a file's value for wav.scp. Raises ValueError if it would be misread there."""
    source = str(path.absolute())
    if source.endswith(("|", " ", "\t")) or {"\n", "\r"} & {*source}:
        raise ValueError(f"{source!r} has a line break, or ends in | or a space; rename the file")
    try:
        source.encode()
    except UnicodeEncodeError:
        raise ValueError(f"the name {source!a} is not UTF-8; rename the file") from None
    return source


@contextmanager
def collecting_errors() -> Iterator[ErrorHandler]:
    """Refuse the problems that the block reports all at once, so that one edit mends them."""
    problems: list[str] = []
    yield problems.append
    if len(problems) == 1:
        raise InputError(problems[0])
    if problems:
        more = len(problems) - _PROBLEMS_SHOWN
        lines = [*problems[:_PROBLEMS_SHOWN], *([f"and {more} more"] if more > 0 else [])]
        raise InputError("\n  ".join([f"the corpus has {len(problems)} problems:", *lines]))


def set_names(entries: Iterable[Entry]) -> list[str]:
    return [*SPLITS, *sorted({entry.test_set for entry in entries} - {""})]


def refuse_commands(entries: Iterable[Entry]) -> None:
    if piped := next((entry for entry in entries if is_command(entry.audio)), None):
        raise InputError(
            f"{piped.where}: its audio is the shell command {piped.audio!r}; read wav.scp, and if "
            "you trust its commands, give --pipes true"
        )
