"""Add a run's test scores to its curves in TensorBoard and any other tracker."""

import itertools
import logging
from pathlib import Path

from espst.base.errors import InputError
from espst.evaluation.summary import SUMMARY, read_summary
from espst.recipe.moving_aside import board_of
from espst.tasks.history import read_log
from espst.tracking.addresses import reopened
from espst.tracking.tensorboard import TensorBoardRun

logger = logging.getLogger(__name__)


def send_test_scores(run: Path) -> None:
    """They are named `test/SET/METRIC`, at the last iteration of the training."""
    folder, entries = run / "results", read_summary(run / SUMMARY).items()
    scores = {
        f"test/{name}/{k}": v for name, own in entries for k, v in own.items() if k != "result"
    }
    if not (scores and run.is_relative_to("exp") and (folder / "log").is_file()):
        return
    step = max((int(record["iteration"]) for record in read_log(folder / "log")), default=0)
    boards = map(TensorBoardRun, filter(Path.is_dir, [board_of(folder)]))
    try:
        for tracked in itertools.chain(boards, reopened(folder)):
            tracked.add_scalars(scores, step)
            tracked.close()
    except InputError as error:  # which must not cost the pack
        logger.warning("the scores have not reached a tracker: %s", error)
