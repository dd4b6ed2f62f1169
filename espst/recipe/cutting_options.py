"""The options of `espst cut_clips`. This module does not import torch."""

from dataclasses import dataclass
from pathlib import Path

from espst.base.options import argument, option
from espst.devices.options import DeviceOptions


@dataclass(frozen=True, kw_only=True)
class CutOptions(DeviceOptions):
    json: Path = argument("the set's data.json for the recogniser")
    datadir: Path = argument("its data directory")
    out: Path = argument("the data directory to write, with the pieces' texts")
    dump: Path = argument("the folder for a feats.scp, which names parts of the same features")
    model: Path = option("a recogniser with CTC")
    seconds: float = option("the usual length of a piece", 6.0, low=1)
    src_text: str = option("the name of the table of transcripts")
    text: str | None = option("that of the translations, if there are any", None)
    pairs: list[Path] | None = option("data directories whose pairs help to align words", None)
