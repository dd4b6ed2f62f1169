"""Make a synthesiser or a vocoder, and load a trained one."""

from pathlib import Path

from espst.base.checkpoint import load_weights
from espst.base.errors import InputError
from espst.base.options import build
from espst.models.trained import describe, fill
from espst.models.tts.base import Synthesiser, TtsModel
from espst.models.tts.deepvoice3 import DeepVoice3
from espst.models.tts.fastspeech import FastSpeech
from espst.models.tts.options import Corpus, TtsOptions
from espst.models.tts.transformer import TransformerTts
from espst.models.tts.vocoder import Vocoder
from espst.text.dictionary import Dictionary

CORPUS = "corpus"  # its key in model.json

_SYNTHESISERS: dict[str, type[Synthesiser]] = {
    "transformer": TransformerTts,
    "fastspeech": FastSpeech,
    "deepvoice3": DeepVoice3,
}


def make_model(dictionary: Dictionary, options: TtsOptions, corpus: Corpus) -> TtsModel:
    if options.model_module == "vocoder":
        return Vocoder(options, corpus)
    return _SYNTHESISERS[options.model_module](dictionary, options, corpus)


def load_model(path: Path) -> TtsModel:
    if path.is_dir():
        raise InputError(f"{path}: is a folder; give a model in it, such as model.loss.best")
    weights, (description, json_path) = load_weights(path), describe(path)
    if not (description.is_for_synthesis and isinstance(description.arguments.get(CORPUS), dict)):
        raise InputError(f"{path}: makes no speech; give a model that tts_train.py made")
    options = build(TtsOptions, description.arguments, json_path)
    corpus = build(Corpus, description.arguments[CORPUS], json_path)
    model = make_model(description.dictionary, options, corpus)
    fill(model, weights, path, json_path)
    return model
