"""Divide a corpus into the sets of a recipe, with its text and its speech that have no partner."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from espst.base.errors import InputError, first_few
from espst.corpus.data_sets import usual_id
from espst.corpus.entries import TEST, TRAIN, Corpus, Entry
from espst.corpus.options import ExtraOptions
from espst.corpus.reading import with_stored_splits
from espst.corpus.splits import is_word_list
from espst.corpus.stored_splits import Row
from espst.corpus.text_only import read_text_only, usable_text
from espst.corpus.untranscribed import utterances_in, whole_recordings
from espst.models.locating import model_file
from espst.models.trained_rows import RowTexts, TrainedRows

logger = logging.getLogger(__name__)


class Division(NamedTuple):
    """`entries` have their splits, and `rows` are what is stored of those."""

    entries: list[Entry]
    rows: list[Row]
    texts: list[Entry]
    untranscribed: list[Entry]


def with_extra_text(corpus: Corpus, extra: ExtraOptions, encoding: str | None) -> Corpus:
    more = read_text_only(extra.text, corpus, encoding) if extra.text else []
    return corpus._replace(texts=[*corpus.texts, *more])


def divide(
    corpus: Corpus, path: Path, tasks: Sequence[str], data: Path, extra: ExtraOptions, labels: bool
) -> Division:
    """`labels` says whether the recipe can use speech that has no text."""
    is_silent = [labels and not own.output and own.split != TEST for own in corpus.entries]
    silent = [entry for entry, own in zip(corpus.entries, is_silent, strict=True) if own]
    known = [entry for entry, own in zip(corpus.entries, is_silent, strict=True) if not own]
    is_learnt = _learnt_by(extra.start, known)
    if moved := [e.where for e in known if e.split not in ("", TRAIN) and is_learnt(e)]:
        logger.warning(
            "%s was trained on %d of the held-out rows, so they go to training: %s",
            *(extra.start, len(moved), first_few(moved, 3)),
        )
    known = [replace(own, split=TRAIN, test_set="") if is_learnt(own) else own for own in known]
    entries, rows = with_stored_splits(corpus._replace(entries=known), path, tasks, data)
    if any(entry.split != TRAIN and is_learnt(entry) for entry in entries):
        raise InputError(
            f"{path}: {extra.start} was trained on nearly all of it, which leaves nothing to test "
            "on; add rows, or give the corpus that it was tested on too"
        )
    silent += whole_recordings(extra.untranscribed or ())
    return Division(entries, rows, usable_text(corpus.texts, entries), utterances_in(silent, known))


def _learnt_by(model: Path | None, entries: Sequence[Entry]) -> Callable[[Entry], bool]:
    if model is None:
        return lambda _: False
    if not model.exists():
        raise InputError(f"{model}: no such file; correct --from")
    if not (rows := TrainedRows.beside(model_file(model))):
        logger.warning("%s does not record its rows; keep those that it learnt out of test", model)
    by_text = not is_word_list(entries)
    return lambda e: rows.has(RowTexts(usual_id(e), e.transcript, e.translation), by_text)
