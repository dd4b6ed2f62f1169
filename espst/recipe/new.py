"""Write a recipe for a corpus, and say what was chosen."""

import logging
import shlex
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import jinja2

from espst.audio.recordings import is_command
from espst.base.errors import InputError, first_few
from espst.base.paths import portable
from espst.base.system import for_bash, is_windows
from espst.base.writing import write_text
from espst.corpus.entries import TEST, TRAIN, VALID, Entry, Languages, set_names
from espst.corpus.measuring import MeasuredEntry, measure
from espst.corpus.reading import read_corpus
from espst.corpus.spreadsheet import TableOptions
from espst.corpus.stored_splits import splits_file, write_rows
from espst.recipe.sizing import MOST_CHARACTERS, MOST_SECONDS, fitted_limits, is_usable, plan_recipe

logger = logging.getLogger(__name__)

_FILES = "run.sh", "path.sh", "cmd.sh", "conf/fbank.conf", "conf/specaug.yaml", "conf/decode.yaml"


def make_recipe(
    folder: Path, corpus: Path, asked: Languages, table: TableOptions, pipes: bool
) -> str:
    """Return a description of it. Nothing is written unless the corpus is sound."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder}: exists, and would be overwritten; give a new folder")
    with _left_empty_on_error(folder):
        return _write_recipe(folder, corpus, asked, table, pipes)


@contextmanager
def _left_empty_on_error(folder: Path) -> Iterator[None]:
    """Reading a corpus may unpack its audio into the folder."""
    existed = folder.exists()
    try:
        yield
    except BaseException:
        shutil.rmtree(folder / "data" if existed else folder, ignore_errors=True)
        raise


def _write_recipe(
    folder: Path, corpus: Path, asked: Languages, table: TableOptions, pipes: bool
) -> str:
    (entries, languages), rows = read_corpus(corpus, asked, table, folder / "data")
    if not pipes:
        _refuse_commands(entries)
    measured = measure(entries)
    plan = plan_recipe(_trainable(measured, corpus), languages.target or "")
    _check_validation(measured, plan.transcribed, corpus)
    source = (languages.source or "src") if plan.transcribed else ""
    values = {"plan": plan, "limits": fitted_limits(measured, plan.speeds), "table": table}
    values |= {"corpus": for_bash(portable(corpus, folder)), "on_windows": is_windows()}
    values |= {"programs": Path(sys.executable).parent}
    values |= {"source": source, "target": languages.target or "tgt"}
    values |= {"test_sets": (names := set_names(entries))[2:]}
    parts = ("train", "asr", "mt") if plan.transcribed else ("train",)
    for name in (*_FILES, *(f"conf/{part}.yaml" for part in parts)):
        write_text(folder / name, _render(Path(name).name, values))
    write_rows(splits_file(folder / "data"), rows)
    script = folder / "run.sh"
    script.chmod((mode := script.stat().st_mode) | (mode & 0o444) >> 2)
    sets = {name: [one for one in measured if one.entry.set_name == name] for name in names}
    left_out = {name: [one for one in sets[name] if not is_usable(one)] for name in (TRAIN, VALID)}
    values |= {"sets": sets, "left_out": left_out, "folder": for_bash(folder)}
    return _render("choices", values)


def _refuse_commands(entries: Sequence[Entry]) -> None:
    if piped := next((entry for entry in entries if is_command(entry.audio)), None):
        raise InputError(
            f"{piped.where}: its audio is the shell command {piped.audio!r}; read wav.scp, and if "
            "you trust its commands, give --pipes true"
        )


def _check_validation(measured: Sequence[MeasuredEntry], transcribed: bool, corpus: Path) -> None:
    usable = (one.entry for one in measured if one.entry.split == VALID and is_usable(one))
    if not any(entry.transcript or not transcribed for entry in usable):
        raise InputError(
            f"{corpus}: no utterance of the set valid is within {MOST_SECONDS} s"
            f"{' and has a transcript' * transcribed}; give some such the split valid"
        )


def _trainable(measured: Sequence[MeasuredEntry], corpus: Path) -> list[MeasuredEntry]:
    train = [one for one in measured if one.entry.split == TRAIN]
    misfits = [
        one.entry.where for one in measured if one.entry.split != TEST and not is_usable(one)
    ]
    limits = f"are empty, over {MOST_SECONDS} s or over {MOST_CHARACTERS} characters"
    advice = "give a row to each sentence, with its start and end"
    if not any(map(is_usable, train)):
        raise InputError(f"{corpus}: all the utterances to train on {limits}; {advice}")
    if misfits:
        logger.warning(
            "training will leave out %d utterances that %s; %s: %s",
            *(len(misfits), limits, advice, first_few(misfits, 3)),
        )
    return list(filter(is_usable, train))


def _render(name: str, values: Mapping[str, object]) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("espst.recipe"),
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
    )
    templates.filters["quoted"] = lambda value: shlex.quote(str(value))
    return templates.get_template(f"{name}.jinja").render(values)
