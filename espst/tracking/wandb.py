"""Weights & Biases."""

import html
import io
from collections.abc import Mapping
from typing import Any

import soundfile

from espst.base.errors import InputError
from espst.tracking.run import Sample, TrackedRun, import_client

# The console shows texts from the corpus, and the others would send the user's code and paths.
_SETTINGS = {"console": "off", "save_code": False, "disable_git": True, "x_disable_meta": True}


class WandbRun(TrackedRun):
    """`settings` go to `wandb.init`. With an `id`, the run continues."""

    def __init__(self, **settings: Any) -> None:
        self._wandb = wandb = import_client("wandb")
        own = {"resume": "allow", "reinit": "create_new", "settings": wandb.Settings(**_SETTINGS)}
        try:
            self._run = wandb.init(**own | settings)
        except (wandb.Error, TypeError, ValueError) as error:
            raise InputError(f"WandB: {error}; or to work offline, give mode=offline") from None
        # Its own step may only rise, whereas a run may resume from an earlier snapshot.
        self._run.define_metric("*", step_metric="iteration")
        self.address = settings | {"id": self._run.id, "project": self._run.project or None}

    def add_options(self, options: Mapping[str, Any]) -> None:
        self._run.config.update(dict(options), allow_val_change=True)

    def add_scalars(self, values: Mapping[str, Any], step: int) -> None:
        self._run.log({**values, "iteration": step})

    def add_sample(self, name: str, sample: Sample, step: int) -> None:
        page = self._wandb.Html(f"<pre>{html.escape(str(sample))}</pre>", data_is_not_path=True)
        self.add_scalars({name: page}, step)

    def add_png(self, name: str, png: bytes, step: int) -> None:
        from PIL import Image

        self.add_scalars({f"plots/{name}": self._wandb.Image(Image.open(io.BytesIO(png)))}, step)

    def add_wav(self, name: str, wav: bytes, step: int) -> None:
        self.add_scalars({name: self._wandb.Audio(*soundfile.read(io.BytesIO(wav)))}, step)

    def close(self, failed: bool = False) -> None:
        self._run.finish(int(failed))
