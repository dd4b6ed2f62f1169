"""The options of `espst check`."""

from dataclasses import dataclass
from pathlib import Path

from espst.base.options import argument, option
from espst.data.options import Limits


@dataclass(frozen=True, kw_only=True)
class CheckOptions:
    data: Path = argument("a data directory, or a data.json")
    more: list[Path] | None = argument("further ones, each checked by itself", None)
    dict: Path | None = option("the dictionary, to check tokens against", None, bare=True)
    src_dict: Path | None = option("for a data.json: its transcripts' own, if any", None, bare=True)
    bpecode: Path | None = option("for a directory: its SentencePiece model, if any", None)
    nlsyms: Path | None = option("for a directory: symbols that stay whole", None)
    ctc_text: str = option("for a directory: the table that CTC would learn", "text")
    subsampling: int = option("frames for each that CTC sees; 0 skips that check", 4, low=0)
    maxchars: int = option("a text should be shorter than this", 400, low=1)
    pipes: bool = option("run the commands in wav.scp, rather than show them", False)
    strict: bool = option("fail on warnings too", False)
    list: int = option("problems to list of each kind", 50, low=0)
    limits: Limits
