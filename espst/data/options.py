"""The options of batching and loading. This module does not import torch."""

from dataclasses import dataclass

from espst.base.errors import InputError
from espst.base.options import option

MAX_FRAMES = 20_000


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Limits"""

    max_frames: int = option(
        "refuse a longer utterance; memory grows with the square", MAX_FRAMES, low=1, free=True
    )


@dataclass(frozen=True, kw_only=True)
class BatchOptions:
    """Batches"""

    batch_count: str = option(
        "what limits a batch; auto takes the first whose limit is set",
        "auto",
        choices=("auto", "seq", "bin", "frame"),
    )
    batch_size: int = option("seq: utterances", 0, low=0, aliases=("--batch-seqs", "-b"))
    maxlen_in: int = option(
        "seq: a batch shrinks to 1/2 from this many frames, to 1/3 from twice as many, and so on",
        800,
        low=1,
        aliases=("--batch-seq-maxlen-in",),
    )
    maxlen_out: int = option(
        "seq: the same for target tokens", 150, low=1, aliases=("--batch-seq-maxlen-out",)
    )
    batch_bins: int = option("bin: padded frames x dimensions + tokens x vocabulary", 0, low=0)
    batch_frames_in: int = option("frame: frames", 0, low=0)
    batch_frames_out: int = option("frame: target tokens", 0, low=0)
    batch_frames_inout: int = option("frame: frames and target tokens together", 0, low=0)
    minibatches: int = option("use only this many batches, if above 0", -1, aliases=("-N",))
    sortagrad: int = option(
        "go from short to long utterances for this many epochs; -1 always", 0, low=-1, bare=True
    )
    sort_by_target: bool = option(
        "among inputs of about one length, batch targets of like length, for less padding", False
    )
    n_iter_processes: int = option("processes that load batches ahead", 0, low=-1, free=True)

    def __post_init__(self) -> None:
        if not self._limits().get(self.unit):
            flags = {"seq": "--batch-size", "bin": "--batch-bins", "frame": "--batch-frames-in"}
            wanted = flags.get(self.unit) or ", or ".join(flags.values())
            raise InputError(f"the size of a batch is not set; give {wanted}")

    def _limits(self) -> dict[str, int]:
        frames = self.batch_frames_in or self.batch_frames_out or self.batch_frames_inout
        return {"seq": self.batch_size, "bin": self.batch_bins, "frame": frames}

    @property
    def unit(self) -> str:
        if self.batch_count != "auto":
            return self.batch_count
        return next((unit for unit, limit in self._limits().items() if limit), "auto")
