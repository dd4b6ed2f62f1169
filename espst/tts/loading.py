"""Make a synthesiser or a vocoder, and load a trained one."""

from pathlib import Path

from espst.base.checkpoint import load_weights
from espst.base.errors import InputError
from espst.base.options import build
from espst.models.loading import load_checked_weights, read_model_config
from espst.models.locating import model_file
from espst.text.dictionary import Dictionary
from espst.tts.deepvoice3 import DeepVoice3
from espst.tts.fastspeech import FastSpeech
from espst.tts.model import Synthesiser, TtsModel
from espst.tts.options import CorpusInfo, TtsOptions
from espst.tts.transformer import TransformerTts
from espst.tts.vocoder import Vocoder

CORPUS = "corpus"  # its key in model.json

_SYNTHESISERS: dict[str, type[Synthesiser]] = {
    "transformer": TransformerTts,
    "fastspeech": FastSpeech,
    "deepvoice3": DeepVoice3,
}


def make_tts_model(dictionary: Dictionary, options: TtsOptions, corpus: CorpusInfo) -> TtsModel:
    if options.model_module == "vocoder":
        return Vocoder(options, corpus)
    return _SYNTHESISERS[options.model_module](dictionary, options, corpus)


def load_tts_model(path: Path) -> TtsModel:
    if path.is_dir():
        raise InputError(f"{path}: is a folder; give a model in it, such as model.loss.best")
    weights, (config, json_path) = load_weights(model_file(path)), read_model_config(path)
    if not (config.is_for_synthesis and isinstance(config.arguments.get(CORPUS), dict)):
        raise InputError(f"{path}: makes no speech; give a model that tts_train.py made")
    options = build(TtsOptions, config.arguments, json_path)
    corpus = build(CorpusInfo, config.arguments[CORPUS], json_path)
    model = make_tts_model(config.dictionary, options, corpus)
    load_checked_weights(model, weights, path, json_path)
    return model
