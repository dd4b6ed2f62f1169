"""Commands that score a model on a corpus. Each imports torch only once it runs."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from espst.base.errors import InputError
from espst.base.options import argument, option
from espst.base.writing import to_json
from espst.bin.streams import print_lines
from espst.corpus.entries import Languages, refuse_commands
from espst.corpus.options import ReadingOptions
from espst.decoding.options import InferenceOptions


@dataclass(frozen=True, kw_only=True)
class EvaluateOptions:
    """Evaluation"""

    more: list[Path] | None = argument("after --corpus, further ELAN files or TextGrids", None)
    model: str = option("a pack, an experiment's folder, or Whisper or a CTC model of the hub")
    corpus: Path | None = option("as for espst new; without it, show the model's own scores", None)
    split: str | None = option("a set of the corpus, or all; by default test, if it has one", None)
    worst: int = option("how many of the rows that most disagree to list", 10, low=0)
    format: str = option("what to print", "text", choices=("text", "json"))
    pipes: bool = option("run the commands in a data directory's wav.scp", False)
    reading: ReadingOptions
    run: InferenceOptions


def evaluate(options: EvaluateOptions) -> None:
    if options.corpus is None:
        _show_carried(options)
        return
    from espst.corpus.reading import read_corpus

    with tempfile.TemporaryDirectory() as unpacked:
        paths, asked = [options.corpus, *(options.more or ())], options.run
        entries, languages, _ = read_corpus(
            paths, Languages(asked.src_lang, asked.tgt_lang), options.reading, Path(unpacked)
        )
        from espst.evaluation import evaluate
        from espst.translate.speech_model import open_engine

        entries = evaluate.chosen_entries(entries, options.split, options.corpus)
        if not options.pipes:
            refuse_commands(entries)
        engine = open_engine(options.model, options.run)
        is_trained = evaluate.trained_on(Path(options.model), options.corpus)
        reports = evaluate.evaluate(engine, options.model, entries, languages.target, is_trained)
    if options.format == "json":
        print_lines(to_json(evaluate.as_json(reports, options.worst), sort_keys=False).splitlines())
    else:
        print_lines(evaluate.as_text(reports, options.worst))


def _show_carried(options: EvaluateOptions) -> None:
    from espst.evaluation.pack_scores import carried_scores
    from espst.evaluation.verdict import figures, verdict
    from espst.packs.discovery import open_experiment
    from espst.packs.manifest import PackManifest

    scores = {}
    if Path(options.model).exists():
        with open_experiment(PackManifest(model=Path(options.model))) as experiment:
            scores = carried_scores(experiment)
    if not scores:
        raise InputError(f"{options.model}: carries no scores; give --corpus")
    lines = [f"{name}: {figures(own)}" for name, own in scores.items()]
    text = [*lines, verdict(next(iter(scores.values())))]
    print_lines(to_json(scores).splitlines() if options.format == "json" else text)


@dataclass(frozen=True, kw_only=True)
class TranscriptOptions:
    text: Path = argument("the table of transcripts in a test set's data directory")
    decoding: Path = argument("the folder of its scored translations, in a run's folder")


def score_transcripts(options: TranscriptOptions) -> None:
    from espst.evaluation.transcripts import score_run

    print_lines(score_run(options.text, options.decoding))
