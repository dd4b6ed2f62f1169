"""Commands that compute, normalise and store features."""

from dataclasses import dataclass
from pathlib import Path

from espst.audio import cmvn, extraction
from espst.audio.fbank import FbankOptions
from espst.base.options import argument, inert, option
from espst.kaldi.datadir import DataDir
from espst.kaldi.feature_store import StoreOptions
from espst.kaldi.matrices import write_matrix

_NO_LOGS = "not used: messages go to standard error"


@dataclass(frozen=True, kw_only=True)
class MakeFbankOptions:
    """Arguments"""

    datadir: Path = argument("the data directory, which gains feats.scp and utt2num_frames")
    logdir: Path | None = argument(_NO_LOGS, None)
    featdir: Path | None = argument("folder for the archives; by default DATADIR/data", None)
    fbank_config: Path = option("Kaldi's options for compute-fbank-feats", Path("conf/fbank.conf"))
    write_utt2num_frames: bool = inert(True)
    store: StoreOptions


def make_fbank(options: MakeFbankOptions) -> None:
    data, config = DataDir.read(options.datadir), FbankOptions.read(options.fbank_config)
    extraction.extract_fbank(data, options.featdir or data.path / "data", config, options.store)


@dataclass(frozen=True, kw_only=True)
class CmvnOptions:
    """Arguments"""

    feats: str = argument("a feats.scp, with or without Kaldi's `scp:` before it")
    stats: Path = argument("the statistics to write, such as cmvn.ark")


def compute_cmvn_stats(options: CmvnOptions) -> None:
    write_matrix(options.stats, cmvn.global_statistics(Path(options.feats.removeprefix("scp:"))))


@dataclass(frozen=True, kw_only=True)
class DumpOptions:
    """Arguments"""

    feats: Path = argument("a feats.scp")
    stats: Path = argument("the statistics from compute-cmvn-stats")
    logdir: Path = argument(_NO_LOGS)
    dumpdir: Path = argument("the folder to write")
    do_delta: bool = option("append first and second derivatives", False)
    store: StoreOptions


def dump(options: DumpOptions) -> None:
    extraction.dump(options.feats, options.stats, options.dumpdir, options.do_delta, options.store)
