"""MLflow."""

import re
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from espst.base.errors import InputError
from espst.tracking.run import Sample, TrackedRun, import_client

_BATCH, _LONGEST_VALUE = 100, 6000  # MLflow's limits


class MlflowRun(TrackedRun):
    """With an `id`, the run continues. Without a `uri`, MLflow's own default holds."""

    def __init__(
        self,
        uri: str | None = None,
        experiment: str = "espst",
        name: str | None = None,
        id: str | None = None,
    ) -> None:
        self._mlflow = mlflow = import_client("mlflow")
        try:
            self._client = client = mlflow.MlflowClient(uri)
            self._id = (
                id or client.create_run(self._experiment(experiment), run_name=name).info.run_id
            )
            client.update_run(self._id, "RUNNING")
        except mlflow.MlflowException as error:
            raise InputError(f"MLflow: {error.message}") from None
        self.address = {"uri": uri, "id": self._id}

    def _experiment(self, name: str) -> str:
        with suppress(self._mlflow.MlflowException):  # it exists, or another job has just made it
            self._client.create_experiment(name)
        if (found := self._client.get_experiment_by_name(name)) is None:
            raise InputError(f"MLflow: cannot make the experiment {name!r}; give another name")
        return str(found.experiment_id)

    def add_options(self, options: Mapping[str, Any]) -> None:
        """A parameter can be set only once, so one that changes on resuming becomes a tag."""
        known = self._client.get_run(self._id).data.params
        texts = {name: str(value)[:_LONGEST_VALUE] for name, value in options.items()}
        new = [self._mlflow.entities.Param(k, v) for k, v in texts.items() if k not in known]
        for start in range(0, len(new), _BATCH):
            self._client.log_batch(self._id, params=new[start : start + _BATCH])
        for name in (name for name in texts if known.get(name, texts[name]) != texts[name]):
            self._client.set_tag(self._id, f"now.{name}", texts[name])

    def add_scalars(self, values: Mapping[str, float], step: int) -> None:
        metric, now = self._mlflow.entities.Metric, round(1000 * time.time())
        named = (metric(_allowed(key), value, now, step) for key, value in values.items())
        self._client.log_batch(self._id, metrics=list(named))

    def add_sample(self, name: str, sample: Sample, step: int) -> None:
        self._add_file(name, f"{step}.txt", f"{sample}\n".encode())

    def add_png(self, name: str, png: bytes, step: int) -> None:
        self._add_file(f"plots/{name}", f"{step}.png", png)

    def add_wav(self, name: str, wav: bytes, step: int) -> None:
        self._add_file(name, f"{step}.wav", wav)

    def _add_file(self, folder: str, name: str, content: bytes) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            (file := Path(scratch, name)).write_bytes(content)
            self._client.log_artifact(self._id, file, _allowed(folder))

    def close(self, failed: bool = False) -> None:
        self._client.set_terminated(self._id, "FAILED" if failed else "FINISHED")


def _allowed(name: str) -> str:
    return re.sub(r"[^\w./ -]|\.\.", "_", name)
