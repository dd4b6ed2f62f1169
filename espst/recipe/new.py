"""Write a recipe for a corpus, and say what was chosen."""

import logging
import shlex
import sys
import textwrap
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2

from espst.base.errors import InputError, first_few
from espst.base.paths import portable
from espst.base.system import for_bash, is_windows
from espst.base.writing import new_folder, write_text
from espst.corpus.entries import TEST, TRAIN, UNNAMED, VALID, Languages, refuse_commands, set_names
from espst.corpus.folders import TIER_SUFFIXES, files_in, with_suffix
from espst.corpus.measuring import MeasuredEntry, measure
from espst.corpus.options import ReadingOptions
from espst.corpus.reading import read_corpus, tasks_for, with_stored_splits
from espst.corpus.stored_splits import splits_file, write_rows
from espst.recipe.pretrained_start import ENCODER, LAYER, choose_start
from espst.recipe.sizing import (
    MOST_CHARACTERS,
    MOST_SECONDS,
    RecipePlan,
    fitted_limits,
    is_usable,
    plan_recipe,
)
from espst.text.inventory import Inventory, shown
from espst.text.spelling import Spelling

logger = logging.getLogger(__name__)

_FILES = "run.sh", "path.sh", "cmd.sh", "conf/fbank.conf", "conf/specaug.yaml", "conf/decode.yaml"
_CHARACTERS_SHOWN, _SLIPS_SHOWN = 150, 12


def make_recipe(
    folder: Path,
    paths: Sequence[Path],
    asked: Languages,
    reading: ReadingOptions,
    pipes: bool,
    pretrained: str,
) -> str:
    """Return a description of it. Nothing is written unless the corpus is sound."""
    with new_folder(folder):  # reading a corpus may unpack its audio there
        corpus = read_corpus(paths, asked, reading, folder / "data")
        tasks = tasks_for(corpus.entries, reading)
        entries, rows = with_stored_splits(corpus, paths[0], tasks, folder / "data")
        if not pipes:
            refuse_commands(entries)
        measured = measure(entries)
        spelling = Spelling.of(entry.transcript for entry in entries)
        train = _trainable(measured, paths[0])
        start = choose_start(pretrained, train)
        plan = plan_recipe(train, corpus.languages.target or "", spelling, start.is_pretrained)
        _check_validation(measured, plan.transcribed, paths[0])
        values = {
            "plan": plan,
            "limits": fitted_limits(measured, plan.speeds),
            "spelling": spelling,
            "encoder": {"name": ENCODER, "layer": LAYER, "missed": start.missed},
        }
        values |= _corpus_values(folder, paths, reading, corpus.languages, plan)
        values |= {
            "tasks": tasks if plan.transcribed else ["st"],
            "test_sets": set_names(entries)[2:],
        }
        _write_files(folder, plan, values)
        write_rows(splits_file(folder / "data"), rows)
        values |= {"has_translations": any(entry.translation for entry in corpus.entries)}
        return _render("choices", values | _findings(folder, plan, measured, spelling))


def _corpus_values(
    folder: Path, paths: Sequence[Path], reading: ReadingOptions, own: Languages, plan: RecipePlan
) -> dict[str, Any]:
    has_tiers = with_suffix(files_in(paths[0]) if paths[0].is_dir() else paths, TIER_SUFFIXES)
    tiers = {name: getattr(reading, name) or "" for name in ("transcript_tier", "translation_tier")}
    return {
        "corpus": [for_bash(portable(path, folder)) for path in paths],
        "reading": reading,
        "tiers": tiers if has_tiers else {},
        "source": (own.source or "src") if plan.transcribed else "",
        "target": (own.target or UNNAMED) if plan.translated else "",
        "on_windows": is_windows(),
        "programs": Path(sys.executable).parent,
    }


def _write_files(folder: Path, plan: RecipePlan, values: Mapping[str, object]) -> None:
    templates = {name: Path(name).name for name in _FILES}
    templates["conf/train.yaml"] = "train.yaml" if plan.translated else "asr.yaml"
    templates |= {f"conf/{name}": name for name in ("asr.yaml", "mt.yaml") if plan.is_joined}
    for name, template in templates.items():
        write_text(folder / name, _render(template, values))
    script = folder / "run.sh"
    script.chmod((mode := script.stat().st_mode) | (mode & 0o444) >> 2)


def _findings(
    folder: Path, plan: RecipePlan, measured: Sequence[MeasuredEntry], spelling: Spelling
) -> dict[str, Any]:
    names = set_names(one.entry for one in measured)
    sets = {name: [one for one in measured if one.entry.set_name == name] for name in names}
    left_out = {name: [one for one in sets[name] if not is_usable(one)] for name in (TRAIN, VALID)}
    inventory = Inventory({one.entry.where: spelling(one.entry.transcript) for one in measured})
    counts = [
        f"{shown(c)}\u00a0{n}" for c, n in sorted(inventory.counts.most_common(_CHARACTERS_SHOWN))
    ]
    more = len(inventory.counts) - len(counts)
    listed = ",  ".join(counts + [f"and {more} rarer ones"] * (more > 0))
    return {
        "sets": sets,
        "left_out": left_out,
        "folder": for_bash(folder),
        "characters": [
            own.replace("\u00a0", " ") for own in textwrap.wrap(listed, 86, break_on_hyphens=False)
        ],
        "slips": [*inventory.slips()][:_SLIPS_SHOWN],
        "duration": _duration(folder, plan, sets),
    }


def _duration(folder: Path, plan: RecipePlan, sets: Mapping[str, Sequence[MeasuredEntry]]) -> str:
    started = time.process_time()
    from espst.recipe.estimating import estimate_seconds

    importing = time.process_time() - started
    tests = (one for own in sets.values() for one in own if one.entry.split == TEST)
    train, test = [*filter(is_usable, sets[TRAIN])], sum(one.seconds for one in tests)
    minutes = estimate_seconds(folder, plan, train, test, importing) / 60
    if minutes >= 120:
        return f"{minutes / 60:.0f} hours"
    return f"{max(round(minutes), 2) if minutes < 20 else 5 * round(minutes / 5)} minutes"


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
    templates.filters["quoted"] = _quoted
    return templates.get_template(f"{name}.jinja").render(values)


def _quoted(value: object) -> str:
    """Double quotes are easier to read around an apostrophe, where they are safe."""
    text = str(value)
    return f'"{text}"' if "'" in text and not {*text} & {*'"$`\\'} else shlex.quote(text)
