"""Write a recipe for a corpus, and say what was chosen."""

import logging
import shlex
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import jinja2

from espst.base.errors import InputError, first_few
from espst.base.paths import portable
from espst.base.writing import write_text
from espst.corpus.entries import SPLITS, TRAIN, VALID, Languages
from espst.corpus.measuring import MeasuredEntry, measure
from espst.corpus.reading import read_corpus
from espst.corpus.stored_splits import first_rows, splits_file, write_rows
from espst.recipe.sizing import plan_recipe

logger = logging.getLogger(__name__)

_SECONDS, _CHARACTERS = (0.12, 30), 400  # a recipe's length filter
_FILES = "run.sh", "path.sh", "cmd.sh", "conf/fbank.conf", "conf/specaug.yaml", "conf/decode.yaml"


def make_recipe(folder: Path, corpus: Path, asked: Languages) -> str:
    """Return a description of it. Nothing is written unless the corpus is sound."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder}: exists, and would be overwritten; give a new folder")
    entries, languages = read_corpus(corpus, asked)
    measured = measure(entries)
    plan = plan_recipe(_trainable(measured, corpus))
    _check_validation(measured, plan.transcribed, corpus)
    source = (languages.source or "src") if plan.transcribed else ""
    values = {
        "plan": plan,
        "corpus": portable(corpus, folder),
        "programs": Path(sys.executable).parent,
    }
    values |= {"source": source, "target": languages.target or "tgt"}
    parts = ("train", "asr", "mt") if plan.transcribed else ("train",)
    for name in (*_FILES, *(f"conf/{part}.yaml" for part in parts)):
        write_text(folder / name, _render(Path(name).name, values))
    write_rows(splits_file(folder / "data"), first_rows(entries, corpus))
    script = folder / "run.sh"
    script.chmod((mode := script.stat().st_mode) | (mode & 0o444) >> 2)
    sets = {name: [one.seconds for one in measured if one.entry.split == name] for name in SPLITS}
    return _render("choices", values | {"sets": sets, "folder": folder})


def _fits(one: MeasuredEntry) -> bool:
    return _SECONDS[0] < one.seconds < _SECONDS[1] and len(one.entry.translation) < _CHARACTERS


def _check_validation(measured: Sequence[MeasuredEntry], transcribed: bool, corpus: Path) -> None:
    usable = (one.entry for one in measured if one.entry.split == VALID and _fits(one))
    if not any(entry.transcript or not transcribed for entry in usable):
        raise InputError(
            f"{corpus}: no utterance of the set valid is under {_SECONDS[1]} s"
            f"{' and has a transcript' * transcribed}; give some such the split valid"
        )


def _trainable(measured: Sequence[MeasuredEntry], corpus: Path) -> list[MeasuredEntry]:
    train = [one for one in measured if one.entry.split == TRAIN]
    misfits = [one.entry.where for one in train if not _fits(one)]
    limits = f"are empty, over {_SECONDS[1]} s or over {_CHARACTERS} characters"
    advice = "give a row to each sentence, with its start and end"
    if len(misfits) == len(train):
        raise InputError(f"{corpus}: all the utterances to train on {limits}; {advice}")
    if misfits:
        logger.warning(
            "training will leave out %d utterances that %s; %s: %s",
            *(len(misfits), limits, advice, first_few(misfits, 3)),
        )
    return list(filter(_fits, train))


def _render(name: str, values: Mapping[str, object]) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("espst.recipe"),
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
    )
    templates.filters["quoted"] = lambda value: shlex.quote(str(value))
    return templates.get_template(f"{name}.jinja").render(values)
