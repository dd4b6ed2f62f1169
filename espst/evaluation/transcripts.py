"""Score the transcripts that a translator wrote beside its translations."""

from collections.abc import Iterator
from pathlib import Path

from espst.decoding.results import MERGED_RESULT, TRANSCRIPT, merge_results
from espst.evaluation.score_files import write_lines
from espst.evaluation.summary import LATEST_SUMMARY, read_summary, update_summary
from espst.kaldi.tables import read_table
from espst.packs.manifest import Root
from espst.packs.pack_yaml import read_pack_yaml
from espst.scoring import bootstrap
from espst.text import moses
from espst.text.normalise import normalise

PREFIX = "transcript."  # of the files that it writes, as in transcript.hypothesis.txt


def score_run(text: Path, decoding: Path) -> Iterator[str]:
    """Add CER and WER to the set's entry in the summaries, and yield them as lines.

    Args:
        text: the references, in the set's data directory.
    """
    noted = read_pack_yaml(decoding.parent, Root(Path()))
    language = noted.get("src_lang", "en") if noted.get("detokenize", True) else None
    results, references = merge_results(decoding), read_table(text) if text.is_file() else {}
    ids = [key for key, own in references.items() if own and TRANSCRIPT in results.get(key, {})]
    if not ids:
        return
    sides = {"reference": references, "hypothesis": {k: results[k][TRANSCRIPT] for k in ids}}
    lines = {name: [_plain(own[key], language) for key in ids] for name, own in sides.items()}
    for name, own in (lines | {"id": ids}).items():
        write_lines(decoding / f"{PREFIX}{name}.txt", own)
    found = bootstrap.of_error_rates(lines["reference"], [lines["hypothesis"]])
    estimates, name = {own: found[own].systems[0] for own in ("CER", "WER")}, text.parent.name
    figures = {k: v for k, v in read_summary(LATEST_SUMMARY)[name].items() if k != "result"}
    figures |= {metric.lower(): own.value for metric, own in estimates.items()}
    update_summary(LATEST_SUMMARY, name, figures, decoding / MERGED_RESULT)
    for metric, (value, margin, _) in estimates.items():
        yield f"{metric} = {value:.2f} [95% interval: \u00b1 {margin:.2f}], on {len(ids)} rows"


def _plain(text: str, language: str | None) -> str:
    return moses.detokenise(normalise(text), language) if language else normalise(text)
