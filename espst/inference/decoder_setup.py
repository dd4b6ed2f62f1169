"""Match the options of decoding to a model: its scorers, and the language to ask for."""

import logging

from espst.base.errors import InputError, first_few
from espst.base.options import flags
from espst.inference.options import DecodeOptions
from espst.models.lm import LanguageModel
from espst.models.searching import Searcher
from espst.models.seq2seq import Seq2Seq
from espst.models.st import StModel
from espst.models.trained import load_language_model
from espst.nets.int8 import quantise
from espst.text.dictionary import Dictionary
from espst.training.precision import Precision

logger = logging.getLogger(__name__)


def make_searcher(model: Seq2Seq, dictionary: Dictionary, options: DecodeOptions) -> Searcher:
    fusion = options.fusion
    return Searcher(
        model,
        options.search,
        model.parts.decoder,
        ctc_weight=_ctc_weight(model, options),
        lm=_language_model(dictionary, options),
        lm_weight=fusion.lm_weight,
        v2=fusion.api == "v2" and model.task == "asr",
    )


def place(searcher: Searcher, precision: Precision, options: DecodeOptions) -> None:
    for module in searcher.modules:
        module.to(precision.device, precision.storage)
        if options.quantize == "int8":
            quantise(module)


def _ctc_weight(model: Seq2Seq, options: DecodeOptions) -> float:
    weight = options.fusion.ctc_weight
    if model.parts.decoder is None and weight != 1:
        logger.info("%s was trained by CTC alone, so ctc-weight is 1", options.model)
        return 1.0
    if model.parts.ctc is None and weight:
        logger.warning("%s was trained without CTC, so ctc-weight has no effect", options.model)
        return 0.0
    return weight


def _language_model(dictionary: Dictionary, options: DecodeOptions) -> LanguageModel | None:
    fusion = options.fusion
    if fusion.rnnlm is None:
        if fusion.lm_weight not in (0, flags(type(options))["lm_weight"].default):
            logger.warning("lm-weight has no effect without --rnnlm")
        return None
    model = load_language_model(fusion.rnnlm, dictionary, fusion.rnnlm_conf)
    if not fusion.lm_weight:
        logger.warning("--rnnlm has no effect while lm-weight is 0")
    return model if fusion.lm_weight else None


def language_token(model: Seq2Seq, dictionary: Dictionary, options: DecodeOptions) -> int:
    """Return the id that asks a model for the target language; the end symbol asks for none."""
    language = options.language
    listens = model.options.replace_sos if isinstance(model, StModel) else model.multilingual
    if language and not listens:
        raise InputError(
            f"--tgt-lang: {options.model} was not trained to take one; remove the flag"
        )
    if language in dictionary.ids:
        return dictionary.ids[str(language)]
    tags = [token for token in dictionary.tokens if token.startswith("<2")]
    advice = f"give --tgt-lang and a language's token, such as {first_few(tags or ['<2de>'])}"
    if language:
        raise InputError(f"{options.model}: has no token {language}; {advice}")
    if listens and model.task == "mt":
        raise InputError(f"{options.model}: is multilingual; {advice}")
    if listens:
        logger.warning("%s is multilingual, and is told no language; %s", options.model, advice)
    return dictionary.end
