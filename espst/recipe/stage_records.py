"""Record what each stage was made from, and say why one is out of date."""

import itertools
import json
import time
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from espst.base.digests import MISSING, digest_of, digests
from espst.base.origin import Origin, changed_files, record_of, stage_journal
from espst.base.paths import STATE
from espst.recipe.moving_aside import LATEST_PACK
from espst.recipe.names import derive_names, flag_of
from espst.recipe.stages import Stage, is_digested

# Stage 4 passes these on, but a model can be decoded with other values.
_FOR_DECODING = {"n_average", "n_models", "tokenised", "src_lang", "tgt_lang"}


def _product(stage: Stage) -> Path:
    return STATE / f"{stage.function}.{digest_of(str(stage.product))[:8]}"


def read_record(stage: Stage) -> Origin | None:
    """Return None also if the stage's product has gone since, as it does when a run moves aside."""
    record = Origin.read(_product(stage))
    has_gone = record and record.outputs.get(stage.product) and not stage.product.exists()
    return None if has_gone else record


def recorded_at(stage: Stage) -> float:
    return record_of(_product(stage)).stat().st_mtime


def last_seconds(stage: Stage) -> float | None:
    """Return how long the stage took when it last ran to its end."""
    record = Origin.read(_product(stage))
    return record.notes.get("seconds") if record else None


def given_then(stage: Stage) -> dict[str, str]:
    """Return those of the stage's settings that were on the command line when it last ran."""
    record = read_record(stage) or Origin.of(stage.product, {}, [])
    return {k: v for k, v in record.settings.items() if k in record.notes.get("given", ())}


def begin(stage: Stage) -> None:
    """The inputs' digests are taken first, so that an edit during the stage is noticed later."""
    notes = {"given": stage.recipe.given, "started": time.time(), "seconds": last_seconds(stage)}
    replace(Origin.of(_product(stage), stage.settings(), stage.inputs()), notes=notes).write()
    stage_journal(Path(stage.recipe["state"])).write_text("")


def finish(stage: Stage) -> None:
    begun = Origin.read(_product(stage)) or Origin.of(_product(stage), {}, [])
    inputs, outputs = _journal(stage_journal(Path(stage.recipe["state"])))
    read = {} if stage.is_for_data else {k: v for k, v in inputs.items() if k not in outputs}
    notes = {**begun.notes, "seconds": time.time() - begun.notes.get("started", time.time())}
    if stage.function == "pack" and LATEST_PACK.is_symlink():
        notes["link"] = str(LATEST_PACK.readlink())
    done = replace(begun, inputs={**read, **begun.inputs}, notes=notes | {"is_finished": True})
    done.write([*stage.outputs(), *outputs])


def adopt(stage: Stage, is_finished: bool) -> None:
    """Record the present inputs of a data stage that an earlier release, or the user, has done."""
    notes = {"is_adopted": True, "is_finished": is_finished}
    replace(Origin.of(_product(stage), {}, stage.inputs()), notes=notes).write(stage.outputs())


def _journal(path: Path) -> tuple[dict[Path, str], dict[Path, str]]:
    inputs, outputs = dict[Path, str](), dict[Path, str]()
    for line in path.read_text(encoding="utf-8").splitlines():
        for files, told in zip((inputs, outputs), json.loads(line), strict=True):
            files.update({Path(name): digest for name, digest in told.items()})
    return inputs, outputs


def is_current(stage: Stage) -> bool:
    record = read_record(stage)
    return bool(record and not (record.notes.get("is_adopted") or why_run_again(stage, record)))


def why_run_again(stage: Stage, record: Origin) -> str | None:
    """Say why running the stage now would not leave things as they are."""
    if not record.notes.get("is_finished"):
        return "it did not finish"
    settings = {} if record.notes.get("is_adopted") else stage.settings()
    reasons = _changed_settings(stage, record.settings, settings)
    files = (
        _changed_files(record.inputs, stage.inputs()),
        _changed_files(record.outputs, stage.outputs()),
    )
    return next(itertools.chain(reasons, *files), None)


def why_unusable(stage: Stage, record: Origin) -> str | None:
    """Say why a later stage cannot build on this one.

    That is less strict: an input may have been deleted, an output edited by hand, and an option
    that the stage was given need not be given again.
    """
    if not record.notes.get("is_finished"):
        return "it did not finish"
    now = stage.settings()
    compared = {name: now[name] for name in now.keys() & _still_binding(stage, record)}
    reasons = _changed_settings(stage, {name: record.settings[name] for name in compared}, compared)
    edited = (f"{path} has changed" for path, own in changed_files(record.inputs).items() if own)
    lacking = (
        f"{path} is yet to be made"
        for path, own in digests(stage.needed_outputs()).items()
        if path not in record.outputs or (own == MISSING and record.outputs[path])
    )
    return next(itertools.chain(reasons, edited, lacking), None)


def _still_binding(stage: Stage, record: Origin) -> set[str]:
    """Pretraining serves any seed, and derived names follow from the options."""
    left_out = set(record.notes.get("given", ())) - set(stage.recipe.given)
    if stage.number == 3 or "config" in left_out:
        return set()
    free = _FOR_DECODING if stage.number == 4 else set()
    return record.settings.keys() - left_out - free - derive_names(stage.recipe).keys()


def _changed_settings(
    stage: Stage, then: Mapping[str, Any], now: Mapping[str, str]
) -> Iterator[str]:
    """Name the options first, since other variables are derived from them."""
    derived = derive_names(stage.recipe)
    for name in sorted(then.keys() | now.keys(), key=lambda name: (name in derived, name)):
        old, new = then.get(name), now.get(name)
        if (old or "") == (new or ""):  # as when an option is newer than the record
            continue
        if old is None or new is None or is_digested(name):
            yield f"{name} has changed"
        else:
            yield f"{name if name in derived else flag_of(name)} was {old!r}, and is now {new!r}"


def _changed_files(recorded: Mapping[Path, str], expected: list[Path]) -> Iterator[str]:
    for path, own in changed_files(recorded).items():
        yield f"{path} has {'changed' if own else 'gone'}"
    yield from (f"{path} is new" for path in expected if path not in recorded)
