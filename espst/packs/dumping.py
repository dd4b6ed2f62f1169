"""Prepare a data directory for decoding, with the features and units that a run holds."""

from pathlib import Path

from espst.audio import extraction
from espst.base.errors import InputError
from espst.data.json_files import TextTable
from espst.devices.options import DeviceOptions
from espst.devices.selection import choose_device
from espst.kaldi.datadir import FEATURE_TABLES, DataDir
from espst.kaldi.feature_store import StoreOptions
from espst.models.config import ModelConfig
from espst.models.run_inputs import RunInputs
from espst.packs.discovery import open_experiment
from espst.packs.features import FeaturePipeline
from espst.packs.manifest import PackManifest
from espst.pretrained.features import FrozenEncoder, PretrainedExtractor
from espst.text import moses
from espst.text.tokenisers import load_tokeniser


def dump_features(
    model: Path, data: DataDir, folder: Path, nj: int, options: DeviceOptions
) -> Path:
    """Write the features into `folder` as the run's stage 1 did, and return their feats.scp."""
    with open_experiment(PackManifest(model=model)) as experiment:
        manifest, pipeline = experiment.manifest, FeaturePipeline.of(experiment)
    if (extractor := pipeline.front_end) is None:
        raise InputError(f"{model}: reads recordings; use data2json.sh with --filetype sound")
    if isinstance(extractor, FrozenEncoder):
        encoder = str(manifest.pretrained), manifest.pretrained_layers
        extractor, nj = PretrainedExtractor(*encoder, choose_device(options)), 1
    tables = {name: own for name, own in data.tables.items() if name not in FEATURE_TABLES}
    (raw := DataDir(folder / "raw", tables)).write(raw.path)
    store = StoreOptions(nj=nj, compress=not experiment.config.reads_samples)
    extraction.extract(raw, raw.path, extractor, store)
    if not manifest.cmvn:
        return raw.path / "feats.scp"
    extraction.dump(raw.path / "feats.scp", manifest.cmvn, folder, pipeline.deltas, store)
    return folder / "feats.scp"


def text_table(model: Path, config: ModelConfig, text: Path, is_source: bool) -> TextTable:
    """The dictionary is the model's own, and the symbols that stay whole are those in it."""
    if not (held := RunInputs.beside(model)):
        raise InputError(f"{model}: has no model.inputs beside it; give a model in a run's folder")
    own = config.source if is_source else None
    dictionary = own or config.dictionary
    symbols = {symbol for token in dictionary.tokens for symbol in moses.escapes_in(token)}
    pieces = held.file("src_bpemodel" if own else "bpemodel")
    return TextTable(text, load_tokeniser(pieces, symbols), dictionary)
