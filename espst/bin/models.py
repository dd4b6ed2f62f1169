"""Commands that train, average, decode and score. Each imports torch only once it runs."""

import logging
from dataclasses import dataclass
from pathlib import Path

from espst.base.errors import InputError
from espst.base.options import argument, inert, option
from espst.inference.options import StTransOptions
from espst.tasks.options import StTrainOptions
from espst.text.moses import CASES


def st_train(options: StTrainOptions) -> None:
    from espst.tasks.st import make_task
    from espst.tasks.train import train

    train(lambda: make_task(options), options.training)


def st_trans(options: StTransOptions) -> None:
    from espst.inference.decode import decode

    levels = (logging.WARNING, logging.INFO, logging.DEBUG)
    logging.getLogger("espst").setLevel(levels[min(max(options.verbose, 0), 2)])
    decode(options)


@dataclass(frozen=True, kw_only=True)
class AverageOptions:
    """Averaging"""

    snapshots: list[Path] = option("the snapshots to choose from")
    out: Path = option("the model to write; keep it beside model.json")
    num: int = option("how many to average", 10, low=1)
    log: Path | None = option(
        "the run's `log`, to choose the best and not the last", None, bare=True
    )
    metric: str = option(
        "what the best are best in", "acc", choices=("acc", "bleu", "loss", "cer", "cer_ctc", "wer")
    )
    max_epoch: int | None = option("consider no later epoch", None, low=1, bare=True)
    backend: str = inert("pytorch")


def average_checkpoints(options: AverageOptions) -> None:
    from espst.inference import averaging

    if missing := [path for path in options.snapshots if not path.is_file()]:
        raise InputError(f"{missing[0]}: no such snapshot; train first")
    if options.log:
        log = averaging.read_log(options.log, options.max_epoch)
        ranked = averaging.best_first(options.snapshots, log, options.metric)
    else:
        ranked = averaging.last_first(options.snapshots, options.max_epoch)
    averaging.write_average(ranked, options.num, options.out)


@dataclass(frozen=True, kw_only=True)
class ScoreOptions:
    """Scoring"""

    decodedir: Path = argument("folder with data.1.json, data.2.json and so on, or with data.json")
    lang: str = argument("the target language's code, such as de")
    dict: Path | None = argument("not needed: the results hold the tokens themselves", None)
    case: str = option("tc is case-sensitive; lc.rm also drops punctuation", "tc", choices=CASES)
    character_level: bool = option("compute BLEU over characters", False)
    remove_nonverbal: bool = option("drop text in round brackets, such as (Applause)", False)
    summary: Path | None = option("a summary.json to record the scores in", None)
    set: str | None = option("the name to record them under; by default the folder's", None)
    bpemodel: str | None = inert(None)


def score_bleu(options: ScoreOptions) -> None:
    from espst.inference.score import score_folder, update_summary
    from espst.scoring.translation import Protocol

    protocol = Protocol(options.lang, options.case, options.character_level)
    scores = score_folder(options.decodedir, protocol, options.remove_nonverbal)
    if options.summary:
        update_summary(
            options.summary, options.set or options.decodedir.name, scores, options.decodedir
        )
    for score in scores.values():
        print(score.line)
