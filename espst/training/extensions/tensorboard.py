"""TensorBoard event files."""

from pathlib import Path
from typing import Any

from espst.training.extension import Extension
from espst.training.extensions.log_report import log_of
from espst.training.trainer import Trainer

_NOT_PLOTTED = ("iteration", "elapsed_time")


class TensorBoard(Extension):
    """Writes each new record of the LogReport as scalars.

    Attributes:
        writer: tensorboardX's SummaryWriter, for other extensions to add to during training.
    """

    first_rank_only = True

    def __init__(self, folder: str | Path) -> None:
        self.writer: Any = None
        self._folder = folder
        self._written = 0

    def initialize(self, trainer: Trainer) -> None:
        from tensorboardX import SummaryWriter  # slow to import

        # SummaryWriter's own mkdir fails if a concurrent run creates the folder at the same time.
        Path(self._folder).mkdir(parents=True, exist_ok=True)
        # Purging hides the events of a run that went further than the one now resumed.
        self.writer = SummaryWriter(str(self._folder), purge_step=trainer.updater.iteration + 1)
        self._written = len(log_of(trainer))

    def __call__(self, trainer: Trainer) -> None:
        for record in log_of(trainer)[self._written :]:
            for key, value in record.items():
                if key not in _NOT_PLOTTED:
                    self.writer.add_scalar(key, value, record["iteration"])
            self.writer.flush()
            self._written += 1

    def add_png(self, name: str, png: bytes, shape: tuple[int, ...], step: int) -> None:
        """Add an encoded PNG of shape (height, width, channels), without re-encoding it."""
        sizes = dict(zip(("height", "width", "colorspace"), shape, strict=True))
        self._add(step, tag=name, image={"encoded_image_string": png, **sizes})

    def add_wav(self, name: str, wav: bytes, step: int) -> None:
        self._add(step, tag=name, audio={"encoded_audio_string": wav, "content_type": "audio/wav"})

    def _add(self, step: int, **value: Any) -> None:
        from tensorboardX.proto.summary_pb2 import Summary

        self.writer.file_writer.add_summary(Summary(value=[value]), step)

    def finalize(self) -> None:
        if self.writer is not None:
            self.writer.close()
