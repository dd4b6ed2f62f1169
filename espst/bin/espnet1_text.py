"""Moses's and ESPnet1's tools for corpora of plain lines, for ESPnet1's recipes."""

import logging
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from espst.base.errors import InputError
from espst.base.options import argument, inert, option
from espst.bin.streams import print_lines, read_lines, write_lines
from espst.espnet1 import truecasing

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class VocabularyOptions:
    texts: list[Path] = argument("the texts; by default standard input", None)
    output: Path | None = option("by default standard output", None, aliases=("-o",))
    vocabsize: int = option("the most words to list", 20000, low=0, aliases=("-s",))
    cutoff: int = option("leave out words with this count or less", 0, aliases=("-c",))


def text2vocabulary(options: VocabularyOptions) -> None:
    lines = (line for path in options.texts or [Path("-")] for line in read_lines(path))
    words = (word for line in lines for word in line.split())
    counts = Counter(word for word in words if word not in ("<sos>", "<eos>", "<unk>"))
    kept = {word: n for word, n in counts.most_common(options.vocabsize) if n > options.cutoff}
    logger.info("the vocabulary covers %d of %d words", sum(kept.values()), counts.total())
    write_lines(options.output, (f"{w} {n}" for n, w in enumerate(["<unk>", *sorted(kept)], 1)))


@dataclass(frozen=True, kw_only=True)
class PairOptions:
    corpus: str = argument("the two files, less their `.LANG`")
    first: str = argument("one language")
    second: str = argument("the other")
    out: str = argument("the files to write, less their `.LANG`")
    least: int = argument("the fewest words of a sentence")
    most: int = argument("the most")
    retained: Path | None = argument("a file for the numbers of the lines that are kept", None)
    ratio: float = option("the largest ratio of a pair's lengths", 9.0, aliases=("-ratio",))
    max_word_length: int = option("in characters", 1000, aliases=("-max-word-length", "-mwl"))
    lowercase: bool = option("write lower case", False, aliases=("-lc",), switch=True)

    def fits(self, pair: tuple[list[str], ...]) -> bool:
        shorter, longer = sorted(map(len, pair))
        is_even = max(self.least, 1) <= shorter and longer <= min(self.most, self.ratio * shorter)
        return is_even and all(len(w) <= self.max_word_length for words in pair for w in words)


def clean_corpus_n(options: PairOptions) -> None:
    languages = options.first, options.second
    paths = [Path(f"{options.corpus}.{language}") for language in languages]
    sides = list(map(read_lines, paths))
    if len(sides[0]) != len(sides[1]):
        counts = (f"{path} has {len(side)} lines" for path, side in zip(paths, sides, strict=True))
        raise InputError(f"{' and '.join(counts)}; give each sentence a translation")
    # To Moses a bar separates a word's factors, so it goes unless the first line has factors.
    bar = "|" if any("|" in side[0] for side in sides if side) else ""
    kept = {}
    for number, lines in enumerate(zip(*sides, strict=True), 1):
        cased = (line.lower() if options.lowercase else line for line in lines)
        if options.fits(pair := tuple(line.replace("|", bar).split() for line in cased)):
            kept[number] = tuple(map(" ".join, pair))
    for index, language in enumerate(languages):
        write_lines(Path(f"{options.out}.{language}"), (own[index] for own in kept.values()))
    if options.retained:
        write_lines(options.retained, map(str, kept))
    logger.info("kept %d of %d pairs", len(kept), len(sides[0]))


@dataclass(frozen=True, kw_only=True)
class TruecaserOptions:
    model: Path = option("the model to write", aliases=("-model",))
    corpus: Path = option("tokenised text in its true case", aliases=("-corpus",))


def train_truecaser(options: TruecaserOptions) -> None:
    write_lines(options.model, truecasing.model_lines(read_lines(options.corpus)))


@dataclass(frozen=True, kw_only=True)
class TruecaseOptions:
    model: Path = option("the model that train-truecaser.perl wrote", aliases=("-model",))
    unbuffered: bool = inert(False, aliases=("-b",), switch=True)


def truecase(options: TruecaseOptions) -> None:
    print_lines(truecasing.truecased(read_lines(), read_lines(options.model)))
