"""Commands that compute, normalise and store features."""

from dataclasses import dataclass, replace
from pathlib import Path

from espst.audio import cmvn, extraction, trimming
from espst.audio.extractors import FbankExtractor, WaveformExtractor
from espst.audio.fbank import FbankOptions
from espst.audio.pitch import PitchOptions
from espst.audio.pitch_features import PitchFeatureOptions
from espst.base.options import argument, inert, option
from espst.bin.data_dirs import CopyOptions, SpeedOptions, perturb_speed, write_copy
from espst.devices.options import DeviceOptions
from espst.kaldi import selection
from espst.kaldi.config import read_config
from espst.kaldi.datadir import DataDir
from espst.kaldi.feature_store import StoreOptions
from espst.kaldi.matrices import write_matrix
from espst.pretrained.layer_list import LAYERS_HELP

_NO_LOGS = "not used: messages go to standard error"


@dataclass(frozen=True, kw_only=True)
class FeatureOptions:
    """Features"""

    fbank_config: Path = option("Kaldi's options for compute-fbank-feats", Path("conf/fbank.conf"))
    write_utt2num_frames: bool = inert(True)
    write_utt2dur: bool = inert(True)
    store: StoreOptions

    def front_end(self) -> FbankExtractor:
        return FbankExtractor(read_config(FbankOptions, self.fbank_config))


@dataclass(frozen=True, kw_only=True)
class PitchedOptions(FeatureOptions):
    """Features"""

    pitch_config: Path = option("those for compute-kaldi-pitch-feats", Path("conf/pitch.conf"))
    pitch_postprocess_config: Path | None = option("those for process-kaldi-pitch-feats", None)
    paste_length_tolerance: int = option("frames by which the two kinds may differ", 2, low=0)

    def front_end(self) -> FbankExtractor:
        config = self.pitch_postprocess_config
        return FbankExtractor(
            read_config(FbankOptions, self.fbank_config),
            read_config(PitchOptions, self.pitch_config),
            read_config(PitchFeatureOptions, config) if config else PitchFeatureOptions(),
            self.paste_length_tolerance,
        )


@dataclass(frozen=True, kw_only=True)
class PlaceOptions:
    datadir: Path = argument("the data directory, which gains feats.scp and utt2num_frames")
    logdir: Path | None = argument(_NO_LOGS, None)
    featdir: Path | None = argument("folder for the archives; by default DATADIR/data", None)


@dataclass(frozen=True, kw_only=True)
class MakeFbankOptions(PlaceOptions):
    features: FeatureOptions


def _extract(datadir: Path, featdir: Path | None, features: FeatureOptions) -> None:
    front_end = features.front_end()
    extraction.extract(
        DataDir.read(datadir), featdir or datadir / "data", front_end, features.store
    )


def make_fbank(options: MakeFbankOptions) -> None:
    _extract(options.datadir, options.featdir, options.features)


@dataclass(frozen=True, kw_only=True)
class MakeFbankPitchOptions(MakeFbankOptions):
    features: PitchedOptions


def make_fbank_pitch(options: MakeFbankPitchOptions) -> None:
    make_fbank(options)


@dataclass(frozen=True, kw_only=True)
class PretrainedOptions(DeviceOptions, PlaceOptions):
    model: str = option("a speech encoder, by its name on the hub or its folder")
    layers: str | None = option(LAYERS_HELP, None, bare=True)
    quantize: str = option("int8 speeds up w2v-BERT on a CPU", "int8", choices=("int8", "none"))
    store: StoreOptions


def make_pretrained(options: PretrainedOptions) -> None:
    """One process computes them on all cores, as each would hold gigabytes of weights."""
    from espst.devices.selection import choose_device
    from espst.pretrained.features import PretrainedExtractor

    data, device = DataDir.read(options.datadir), choose_device(options)
    front_end = PretrainedExtractor(
        options.model, options.layers, device, options.quantize == "int8"
    )
    store = replace(options.store, nj=1)
    extraction.extract(data, options.featdir or data.path / "data", front_end, store)


@dataclass(frozen=True, kw_only=True)
class WaveformOptions(PlaceOptions):
    nj: int = option("number of archives", 4, low=1)


def make_waveforms(options: WaveformOptions) -> None:
    data, store = DataDir.read(options.datadir), StoreOptions(nj=options.nj, compress=False)
    extraction.extract(data, options.featdir or data.path / "data", WaveformExtractor(), store)


@dataclass(frozen=True, kw_only=True)
class PerturbOptions(SpeedOptions):
    featdir: Path | None = argument("folder for the archives; by default DESTDIR/data", None)
    features: PitchedOptions
    cases: str = inert("")  # every text table is copied
    langs: str = inert("")


def speed_perturb(options: PerturbOptions) -> None:
    options.features.front_end()  # refuse a faulty config before anything is written
    perturb_speed(options)
    _extract(options.destdir, options.featdir, options.features)
    selection.repair(DataDir.read(options.destdir))


@dataclass(frozen=True, kw_only=True)
class TrimOptions(CopyOptions):
    margin: float = option("seconds of silence to keep at each end", 0.15, low=0)
    whole_share: float = option("share of the utterances that keep all of it", 0.125, low=0, high=1)
    fbank_config: Path = option("its `channel` is the one to listen to", Path("conf/fbank.conf"))
    nj: int = option("number of parts to work on", 4, low=1)


def trim_silence(options: TrimOptions) -> None:
    data = DataDir.read(options.datadir)
    channel = read_config(FbankOptions, options.fbank_config).channel
    found = trimming.trimmed(data, channel, options.margin, options.whole_share, options.nj)
    write_copy(found, options.destdir)


@dataclass(frozen=True, kw_only=True)
class CmvnOptions:
    feats: str = argument("a feats.scp, with or without Kaldi's `scp:` before it")
    stats: Path = argument("the statistics to write, such as cmvn.ark")


def compute_cmvn_stats(options: CmvnOptions) -> None:
    write_matrix(options.stats, cmvn.global_statistics(Path(options.feats.removeprefix("scp:"))))


@dataclass(frozen=True, kw_only=True)
class DumpOptions:
    feats: Path = argument("a feats.scp")
    stats: Path = argument("the statistics from compute-cmvn-stats")
    logdir: Path = argument(_NO_LOGS)
    dumpdir: Path = argument("the folder to write")
    do_delta: bool = option("append first and second derivatives", False)
    verbose: int = inert(0)
    store: StoreOptions


def dump(options: DumpOptions) -> None:
    extraction.dump(options.feats, options.stats, options.dumpdir, options.do_delta, options.store)
