"""TensorBoard's event files."""

import struct
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from espst.tracking.run import Sample, TrackedRun


class TensorBoardRun(TrackedRun):
    """`purge_step` hides the events of an earlier start that went further than this one resumes."""

    def __init__(self, folder: str | Path, purge_step: int | None = None) -> None:
        from tensorboardX import SummaryWriter  # slow to import

        # SummaryWriter's own mkdir fails if a concurrent run creates the folder at the same time.
        Path(folder).mkdir(parents=True, exist_ok=True)
        # The files are named by the second, and one of the same name would be overwritten.
        suffix = f".{len([*Path(folder).glob('events.*')])}"
        self.writer = SummaryWriter(str(folder), purge_step=purge_step, filename_suffix=suffix)
        self.address = {"folder": str(folder)}

    def add_options(self, options: Mapping[str, Any]) -> None:
        self._add_text("options", "\n".join(f"{k}: {v}" for k, v in sorted(options.items())), 0)

    def add_scalars(self, values: Mapping[str, float], step: int) -> None:
        for key, value in values.items():
            self.writer.add_scalar(key, value, step)
        self.writer.flush()

    def add_sample(self, name: str, sample: Sample, step: int) -> None:
        self._add_text(name, str(sample), step)

    def _add_text(self, name: str, text: str, step: int) -> None:
        self.writer.add_text(name, textwrap.indent(text, "    "), step)  # or it is read as Markdown

    def add_png(self, name: str, png: bytes, step: int) -> None:
        width, height = struct.unpack(">II", png[16:24])
        image = {"encoded_image_string": png, "height": height, "width": width, "colorspace": 4}
        self._add(step, tag=name, image=image)

    def add_wav(self, name: str, wav: bytes, step: int) -> None:
        self._add(step, tag=name, audio={"encoded_audio_string": wav, "content_type": "audio/wav"})

    def _add(self, step: int, **value: Any) -> None:
        from tensorboardX.proto.summary_pb2 import Summary

        self.writer.file_writer.add_summary(Summary(value=[value]), step)

    def close(self, failed: bool = False) -> None:
        self.writer.close()
