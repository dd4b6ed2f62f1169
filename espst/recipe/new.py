"""Write a recipe for a corpus, and say what was chosen."""

import logging
import shlex
import sys
import textwrap
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from espst.base.errors import InputError, first_few
from espst.base.paths import portable
from espst.base.system import for_bash, is_windows
from espst.base.writing import copy_file, new_folder, write_text
from espst.corpus.entries import (
    TEST,
    TRAIN,
    UNNAMED,
    VALID,
    Entry,
    Languages,
    refuse_commands,
    set_names,
)
from espst.corpus.folders import TIER_SUFFIXES, files_in, with_suffix
from espst.corpus.measuring import MeasuredEntry, measure
from espst.corpus.options import ExtraOptions, ReadingOptions
from espst.corpus.reading import read_corpus, tasks_for
from espst.corpus.stored_splits import splits_file, write_rows
from espst.corpus.text_only import describe
from espst.recipe.division import Division, divide, with_extra_text
from espst.recipe.donor import Donor, read_donor
from espst.recipe.pretrained_start import ENCODER, LAYER, Start, check_translator, choose_start
from espst.recipe.sizing import (
    LEAST_TRANSCRIBED,
    MOST_CHARACTERS,
    MOST_SECONDS,
    RecipePlan,
    fitted_limits,
    is_usable,
    plan_recipe,
)
from espst.text.inventory import Inventory, shown
from espst.text.spelling import Spelling
from espst.translate.memory import FEW_PAIRS

logger = logging.getLogger(__name__)

_FILES = "run.sh", "path.sh", "cmd.sh", "conf/fbank.conf", "conf/specaug.yaml", "conf/decode.yaml"
_CHARACTERS_SHOWN, _SLIPS_SHOWN = 150, 12
_SOME_PIECES = 150


class Request(NamedTuple):
    """What `espst new` was given."""

    paths: Sequence[Path]
    languages: Languages
    reading: ReadingOptions
    extra: ExtraOptions
    pipes: bool
    pretrained: str
    translator: str | None


def make_recipe(folder: Path, request: Request) -> str:
    """Return a description of it. Nothing is written unless the corpus is sound."""
    paths, reading, extra = request.paths, request.reading, request.extra
    donor = read_donor(extra.start) if extra.start else None
    with new_folder(folder):  # reading a corpus may unpack its audio there
        corpus = read_corpus(paths, request.languages, reading, folder / "data")
        if not request.pipes:
            refuse_commands(corpus.entries)
        corpus = with_extra_text(corpus, extra, reading.encoding)
        tasks = tasks_for(corpus, reading)
        labels = _has_transcripts(corpus.entries)
        found = divide(corpus, paths[0], tasks, folder / "data", extra, labels)
        measured = measure(found.entries)
        silent = list(filter(is_usable, measure(found.untranscribed)))
        spelling = Spelling.of(entry.transcript for entry in found.entries)
        train = _trainable(measured, paths[0])
        start = Start(bool(donor.pretrained)) if donor else choose_start(request.pretrained, train)
        language = corpus.languages.target or ""
        plan = plan_recipe(train, language, spelling, start.is_pretrained, found.texts, silent)
        plan = _fitted_to(donor, plan) if donor else plan
        _check_request(request, plan, found)
        _check_validation(measured, plan.transcribed, paths[0])
        values: dict[str, Any] = _corpus_values(folder, request, corpus.languages, plan) | {
            "plan": plan,
            "limits": fitted_limits([*measured, *silent], plan.speeds),
            "spelling": spelling,
            "encoder": _encoder_values(start, donor),
            "donor": donor,
            "tasks": tasks if plan.transcribed else ["st"],
            "test_sets": set_names(found.entries)[2:],
            "silent": silent,
        }
        _write_files(folder, plan, values, donor)
        write_rows(splits_file(folder / "data"), found.rows)
        values |= _findings(folder, measured, spelling) | {
            "has_translations": any(entry.translation for entry in corpus.entries),
            "texts": describe(found.texts) if found.texts else "",
            "few_pairs": FEW_PAIRS,
        }
        if not request.translator:
            values["duration"] = _duration(folder, plan, values["sets"], found.texts, silent)
        return _render("choices", values)


def _has_transcripts(entries: Sequence[Entry]) -> bool:
    written = [entry for entry in entries if entry.output]
    return sum(bool(entry.transcript) for entry in written) >= LEAST_TRANSCRIBED * len(written)


def _fitted_to(donor: Donor, plan: RecipePlan) -> RecipePlan:
    pieces = (plan.source_pieces or _SOME_PIECES) * donor.has_pieces
    own = plan.pieces if plan.translated else pieces
    return replace(plan, shape=donor.shape, source_pieces=pieces, pieces=own)


def _check_request(request: Request, plan: RecipePlan, found: Division) -> None:
    if request.translator:
        check_translator(request.translator, plan.is_joined, bool(request.extra.start))
    if not plan.transcribed and (unused := [*found.texts, *found.untranscribed]):
        raise InputError(
            f"{unused[0].where}: text or speech by itself helps only a model that transcribes; "
            "give transcripts for a quarter of the rows, or remove it"
        )


def _encoder_values(start: Start, donor: Donor | None) -> dict[str, object]:
    name, layer = (donor.pretrained, donor.pretrained_layers) if donor else (ENCODER, LAYER)
    return {"name": name, "layer": layer or "", "missed": start.missed}


def _corpus_values(
    folder: Path, request: Request, own: Languages, plan: RecipePlan
) -> dict[str, Any]:
    def from_recipe(paths: Sequence[Path] | None) -> list[str]:
        return [for_bash(portable(path, folder)) for path in paths or ()]

    paths, reading, translator = request.paths, request.reading, request.translator or ""
    has_tiers = with_suffix(files_in(paths[0]) if paths[0].is_dir() else paths, TIER_SUFFIXES)
    tiers = {name: getattr(reading, name) or "" for name in ("transcript_tier", "translation_tier")}
    return {
        "corpus": from_recipe(paths),
        "extra": {
            name: from_recipe(getattr(request.extra, name)) for name in ("text", "untranscribed")
        },
        "translator": from_recipe([Path(translator)])[0]
        if translator and Path(translator).is_dir()
        else translator,
        "reading": reading,
        "tiers": tiers if has_tiers else {},
        "source": (own.source or "src") if plan.transcribed else "",
        "target": (own.target or UNNAMED) if plan.translated else "",
        "on_windows": is_windows(),
        "programs": Path(sys.executable).parent,
    }


def _write_files(
    folder: Path, plan: RecipePlan, values: Mapping[str, object], donor: Donor | None
) -> None:
    templates = {name: Path(name).name for name in _FILES}
    templates["conf/train.yaml"] = "train.yaml" if plan.translated else "asr.yaml"
    templates |= {f"conf/{name}": name for name in ("asr.yaml", "mt.yaml") if plan.is_joined}
    templates |= {"conf/first.yaml": "first.yaml"} if plan.first else {}
    templates |= {"conf/label.yaml": "label.yaml"} if values["silent"] else {}
    for name, template in templates.items():
        write_text(folder / name, _render(template, values))
    if donor:
        copy_file(donor.pack, folder / "start.espst")
    if donor and donor.fbank_config:
        write_text(folder / "conf/fbank.conf", donor.fbank_config)
    script = folder / "run.sh"
    script.chmod((mode := script.stat().st_mode) | (mode & 0o444) >> 2)


def _findings(
    folder: Path, measured: Sequence[MeasuredEntry], spelling: Spelling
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
    }


def _duration(
    folder: Path,
    plan: RecipePlan,
    sets: Mapping[str, Sequence[MeasuredEntry]],
    texts: Sequence[Entry],
    silent: Sequence[MeasuredEntry],
) -> str:
    started = time.process_time()
    from espst.recipe.estimating import estimate_seconds

    importing = time.process_time() - started
    tests = (one for own in sets.values() for one in own if one.entry.split == TEST)
    train, test = [*filter(is_usable, sets[TRAIN])], sum(one.seconds for one in tests)
    rows = [*train, *silent, *(MeasuredEntry(entry, 0.0, 0) for entry in texts)]
    minutes = estimate_seconds(folder, plan, rows, test, importing) / 60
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
