"""The test scores that a pack carries, and what they say about its use."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from espst.base.digests import digests
from espst.base.errors import InputError
from espst.base.json_stream import read_json
from espst.base.options import changed
from espst.base.origin import tell_stage
from espst.evaluation.score_files import scored_models
from espst.evaluation.summary import SUMMARY, Summary, read_summary
from espst.models.locating import MANIFEST
from espst.packs.experiment import Experiment
from espst.packs.manifest import PackManifest
from espst.packs.packing import packed_models

_LEAVE_THE_SCORES = {"model", "vad", "hold_pretrained", "typical_seconds", "length_spread"}


def carried_scores(experiment: Experiment) -> Summary:
    """Return those in a pack, or those of a run that are of the very models in hand."""
    if experiment.root.is_archive:
        path = experiment.root.folder / MANIFEST
        scores = read_json(path).get("scores") if path.is_file() else None
        own = scores.items() if isinstance(scores, dict) else ()
        return {name: _numbers(entry) for name, entry in own if isinstance(entry, dict)}
    manifest = experiment.manifest
    ngrams = filter(None, (manifest.ngram_model, manifest.src_ngram_model))
    weights = {*digests([*packed_models(manifest), *ngrams]).values()}
    return dict(_of_models(manifest.model.parent.parent, weights))


def _of_models(run: Path, weights: set[str]) -> Iterator[tuple[str, dict[str, float]]]:
    for name, entry in read_summary(run / SUMMARY).items():
        with suppress(InputError, OSError, KeyError):
            if {*scored_models((run / entry["result"]).parent).values()} == weights:
                yield name, _numbers(entry)


def _numbers(entry: Mapping[str, object]) -> dict[str, float]:
    return {name: value for name, value in entry.items() if isinstance(value, int | float)}


def scores_to_pack(experiment: Experiment, given: PackManifest) -> Summary:
    """A pack with other parts than were scored carries no scores."""
    if {flag.name for flag in changed(given)} - _LEAVE_THE_SCORES:
        return {}
    if scores := carried_scores(experiment):
        summary = experiment.manifest.model.parent.parent / SUMMARY
        tell_stage(digests(filter(Path.is_file, [summary])), {})
    return scores
