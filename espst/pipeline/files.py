"""Work through a list of files, with a progress bar, and without stopping at a bad one."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack

from tqdm import tqdm

from espst.base.errors import InputError, describe, first_few
from espst.pipeline.listening import Engine, listen
from espst.pipeline.result import Result
from espst.pipeline.sources import Survey, file_source

logger = logging.getLogger(__name__)


def listen_to_files(
    engine: Engine, files: Sequence[str], task: str, deliver: Callable[[Iterator[Result]], None]
) -> None:
    """Raises InputError at the end, if any file could not be read."""
    started, surveys, failed = time.monotonic(), [], []
    with ExitStack() as copies:
        for name in tqdm(files, "finding the speech", unit="file", disable=None, leave=False):
            try:
                surveys.append(Survey.of(file_source(name, copies), engine.lengths))
            except (InputError, OSError) as error:
                if len(files) == 1:
                    raise
                logger.warning("%s", describe(error))
                failed.append(name)
        if surveys:
            deliver(_results(engine, surveys, task))
            seconds, took = sum(survey.seconds for survey in surveys), time.monotonic() - started
            logger.info("%s of audio took %s", *map(tqdm.format_interval, (seconds, took)))
    if failed:
        raise InputError(f"{len(failed)} of {len(files)} files were left out: {first_few(failed)}")


def _results(engine: Engine, surveys: Sequence[Survey], task: str) -> Iterator[Result]:
    total = sum(len(survey.spans) for survey in surveys)
    with tqdm(
        desc=task, total=total, unit="segment", disable=None, leave=False, smoothing=0
    ) as bar:
        for result in listen(engine, surveys, task, bar.update):
            if not result.segments:
                logger.info("%s: no speech was heard", result.path)
            yield result
