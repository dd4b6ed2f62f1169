"""Text alone: one sentence a line, as tokens separated by spaces."""

import logging
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from espst.base.errors import InputError
from espst.base.reading import numbered_lines
from espst.data.data_json import DataJson
from espst.data.utterances import Text, Utterance, Utterances
from espst.text.dictionary import Dictionary
from espst.text.normalise import tokens_in

logger = logging.getLogger(__name__)


def read_sentences(path: Path, dictionary: Dictionary) -> DataJson:
    """Read each line as an utterance whose only text is its target."""
    counts: Counter[str] = Counter()

    def sentences() -> Iterator[Utterance]:
        for number, line in numbered_lines(path):
            tokens = tokens_in(line)
            counts.update(tokens)
            target = Text({"tokenid": " ".join(map(str, dictionary.encode(tokens)))})
            yield Utterance(f"line {number}", "", "", [len(tokens) + 1], target)

    data = DataJson(path, Utterances.of(sentences()))
    check_known(counts, dictionary, path)
    return data


def check_known(counts: Counter[str], dictionary: Dictionary, path: Path) -> None:
    """Refuse a text that has not been split into the dictionary's tokens."""
    total, unknown = counts.total(), sum(counts[t] for t in counts.keys() - dictionary.ids.keys())
    if unknown > total / 2 or not total:
        raise InputError(
            f"{path}: only {total - unknown} of its {total} tokens are in the dictionary; "
            "split the text with text2token.py or spm_encode"
        )
    logger.info("%s: %d tokens, of which %d are unknown", path, total, unknown)
