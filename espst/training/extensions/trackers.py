"""Extensions that send the log, the options, samples and plots to an experiment tracker."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from espst.tracking.addresses import note_address
from espst.tracking.mlflow import MlflowRun
from espst.tracking.run import Sample, TrackedRun, import_client
from espst.tracking.tensorboard import TensorBoardRun
from espst.tracking.wandb import WandbRun
from espst.training.extension import Extension
from espst.training.extensions.log_report import log_of
from espst.training.trainer import PRIORITY_READER, Trainer

_NOT_PLOTTED = ("iteration", "elapsed_time")


class Tracker(Extension):
    """Sends each new record of the LogReport.

    Attributes:
        options: what to record as the run's settings.
        samples: whether to send texts, plots and audio of the validation utterances.
    """

    priority = PRIORITY_READER - 1  # after the log has this iteration's record
    first_rank_only = True
    samples = True
    run: TrackedRun | None = None
    options: Mapping[str, Any] | None = None
    _failed = False

    def open(self, trainer: Trainer) -> TrackedRun:
        raise NotImplementedError

    def initialize(self, trainer: Trainer) -> None:
        self.run = self.open(trainer)
        note_address(trainer.out, self.run)
        if self.options:
            self.run.add_options(self.options)
        self._written = len(log_of(trainer))

    def __call__(self, trainer: Trainer) -> None:
        assert self.run is not None
        for record in log_of(trainer)[self._written :]:
            values = {key: value for key, value in record.items() if key not in _NOT_PLOTTED}
            self.run.add_scalars(values, int(record["iteration"]))
            self._written += 1
        for key, value in trainer.observation.items():
            if self.samples and isinstance(value, Sample):
                self.run.add_sample(key, value, trainer.updater.iteration)

    def on_error(self, trainer: Trainer, exc: BaseException, tb: Any) -> None:
        self._failed = True

    def finalize(self) -> None:
        if self.run is not None:
            self.run.close(self._failed)


class TensorBoard(Tracker):
    """Writes event files into `folder`.

    Attributes:
        writer: tensorboardX's SummaryWriter, for other extensions to add to during training.
    """

    def __init__(self, folder: str | Path) -> None:
        self.writer: Any = None
        self._folder = folder

    def open(self, trainer: Trainer) -> TrackedRun:
        run = TensorBoardRun(self._folder, trainer.updater.iteration + 1)
        self.writer = run.writer
        return run


class _Service(Tracker):
    """A tracker that knows a run by its id. The snapshots keep that, so a resumed run goes on."""

    def __init__(self, client: str, samples: bool, settings: Mapping[str, Any]) -> None:
        import_client(client)  # before any training
        self.samples, self._settings = samples, settings
        self._id: str | None = None

    def _arguments(self, trainer: Trainer) -> dict[str, Any]:
        """A recipe's `exp/NAME/results` is called NAME."""
        folder = trainer.out.absolute()
        name = folder.parent.name if folder.name == "results" else "/".join(folder.parts[-2:])
        return {"name": name, **self._settings, **({"id": self._id} if self._id else {})}

    def state_dict(self) -> dict[str, Any]:
        return {"id": self.run.address["id"] if self.run else self._id}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._id = state["id"]


class WandB(_Service):
    """Logs to Weights & Biases. `settings`, such as `project` and `mode`, go to `wandb.init`."""

    def __init__(self, samples: bool = True, **settings: Any) -> None:
        super().__init__("wandb", samples, settings)

    def open(self, trainer: Trainer) -> TrackedRun:
        return WandbRun(**self._arguments(trainer))


class MLflow(_Service):
    """Logs to the MLflow server or database at `uri`."""

    def __init__(
        self, uri: str | None = None, experiment: str = "espst", samples: bool = True
    ) -> None:
        super().__init__("mlflow", samples, {"uri": uri, "experiment": experiment})

    def open(self, trainer: Trainer) -> TrackedRun:
        return MlflowRun(**self._arguments(trainer))
