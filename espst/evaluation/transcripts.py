"""Score the transcripts of a run that translates, as `espst transcribe` would write them."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from espst.corpus.data_directory import read_transcribed
from espst.decoding.options import InferenceOptions
from espst.decoding.results import MERGED_RESULT
from espst.evaluation.corpus_scores import TranscriptMetrics, decode_rows
from espst.evaluation.score_files import write_lines
from espst.evaluation.summary import LATEST_SUMMARY, read_summary, update_summary
from espst.packs.discovery import open_experiment
from espst.packs.manifest import PackManifest
from espst.translate.trained_engine import TrainedEngine

PREFIX = "transcript."  # of the files that it writes, as in transcript.hypothesis.txt


def score_run(data: Path, decoding: Path, run: InferenceOptions) -> Iterator[str]:
    """Add CER and WER to the set's entry in the summaries, and yield them as lines."""
    with open_experiment(PackManifest(model=decoding.parent)) as experiment:
        own_class = experiment.config.arguments.get("model_module")  # the recipe has trained it
        engine = TrainedEngine(experiment, replace(run, model_module=own_class))
    entries = read_transcribed(data, experiment.manifest.src_lang or "") if engine.aligns else []
    if not (rows := decode_rows(engine, entries, "transcribe")):
        return
    write_lines(decoding / f"{PREFIX}id.txt", [row.entry.id for row in rows])
    for name in ("reference", "hypothesis"):
        write_lines(decoding / f"{PREFIX}{name}.txt", [getattr(row, name) for row in rows])
    estimates = TranscriptMetrics().estimates(rows)
    figures = {k: v for k, v in read_summary(LATEST_SUMMARY)[data.name].items() if k != "result"}
    figures |= {name.lower(): own.value for name, own in estimates.items()}
    update_summary(LATEST_SUMMARY, data.name, figures, decoding / MERGED_RESULT)
    for name, (value, margin, _) in estimates.items():
        yield f"{name} = {value:.2f} [95% interval: \u00b1 {margin:.2f}], on {len(rows)} rows"
