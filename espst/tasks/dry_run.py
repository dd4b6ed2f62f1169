"""Find out what a training command would do to its folder, without changing anything."""

import re
from typing import Literal, NamedTuple

from espst.base.errors import quiet
from espst.base.options import updated
from espst.tasks import resuming
from espst.tasks.assembly import assemble
from espst.tasks.messages import why_finished
from espst.tasks.options import TaskOptions
from espst.tasks.train import seeded_task

_OF_DATA = re.compile(
    r"the ((training|validation) \w+|(source )?dictionary|CMVN statistics) changed"
)


class Outcome(NamedTuple):
    """`replace` and `nothing` come with their reason. `is_by_data`: nothing else has changed."""

    action: Literal["start", "continue", "replace", "nothing"]
    reason: str = ""
    is_by_data: bool = False


def dry_run(options: TaskOptions) -> Outcome:
    """Raises InputError where the training would refuse its inputs."""
    options = updated(options, {"device": "cpu"})  # a cluster's login node has none
    with quiet():
        outcome = _outcome(options)
        if outcome.action == "replace":
            assemble(
                seeded_task(options)
            )  # so that nothing moves aside for a run that cannot start
    return outcome


def _outcome(options: TaskOptions) -> Outcome:
    run, snapshot = options.training.run, resuming.find_snapshot(options)
    has_models = any([*run.outdir.glob("snapshot.*"), *run.outdir.glob("*model.*best")])
    if snapshot is None or snapshot.path.parent.resolve() != run.outdir.resolve():
        reason = "it has no snapshot" if run.resume == "auto" else "--resume asks for another start"
        return Outcome("replace", reason) if has_models else Outcome("start")
    task = seeded_task(options, snapshot)
    if not snapshot.by_espnet1:  # only the real run can count its processes
        stored = {k: v for k, v in snapshot.fingerprint.options.items() if k == "processes"}
        task.fingerprint = task.fingerprint._replace(options=task.fingerprint.options | stored)
    if not resuming.continues(snapshot, task):
        changes = snapshot.changes_in(task)[1]
        return Outcome("replace", "; ".join(changes), all(map(_OF_DATA.fullmatch, changes)))
    if not resuming.is_finished(trainer := assemble(task), snapshot, task):
        return Outcome("continue")
    done, asked = trainer.updater.epoch, task.options.effective_training().stopping.epochs
    if done > asked and (run.resume, run.on_change) == ("auto", "restart"):
        return Outcome("replace", f"it was trained for {done} epochs, not {asked}")
    return Outcome("nothing", why_finished(trainer, task))
