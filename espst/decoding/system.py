"""Build the searcher and the reranker that the decoding options ask for."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from espst.audio.preprocess import Preprocess
from espst.base.digests import digest
from espst.base.errors import InputError, first_few
from espst.base.options import flags
from espst.decoding.options import SystemOptions
from espst.decoding.searcher import Searcher
from espst.devices.precision import Precision
from espst.models.lm import LanguageModel
from espst.models.loading import LoadedModel, load_language_model, load_model
from espst.models.seq2seq import Seq2Seq
from espst.models.st import StModel
from espst.nets.int8 import has_int8_kernels, quantise, quantise_pretrained
from espst.nets.packed_linear import pack_weights
from espst.pretrained.whisper import Whisper
from espst.search.hypotheses import Hypothesis
from espst.search.options import SearchOptions
from espst.text.dictionary import Dictionary
from espst.text.ngram_lm import NgramLm

logger = logging.getLogger(__name__)

_TRANSCRIPT_BEAM = 16


def make_searcher(trained: LoadedModel, options: SystemOptions) -> Searcher:
    fusion, search = options.fusion, options.search
    model, dictionary = trained.model, trained.config.dictionary
    if options.mbr_options.mbr != "none":
        search = replace(search, nbest=max(search.nbest, search.beam_size))
    ctc_weight = _ctc_weight(model, options)
    others = list(_ensemble(trained, ctc_weight, options))
    return Searcher(
        model,
        search,
        model.parts.decoder,
        ctc_weight=ctc_weight,
        others=others,
        lm=_language_model(dictionary, options),
        lm_weight=fusion.lm_weight,
        ngram=NgramLm.read(fusion.ngram_model, dictionary) if fusion.ngram_model else None,
        ngram_weight=fusion.ngram_weight,
        v2=fusion.api == "v2" and model.task == "asr",
        transcriber=_transcriber(trained, others, options),
    )


def _transcriber(
    trained: LoadedModel, others: Sequence[Seq2Seq], options: SystemOptions
) -> Searcher | None:
    model, config, own = trained.model, trained.config, options.transcript
    if not own.src_ngram_model:
        return None
    if not all(isinstance(member, StModel) and member.is_joined for member in (model, *others)):
        raise InputError(
            f"--src-ngram-model: {options.model} does not translate its own transcript; "
            "that takes upper-input tokens"
        )
    return Searcher(
        model,
        SearchOptions(beam_size=_TRANSCRIPT_BEAM, penalty=own.src_penalty),
        None,
        ctc_weight=1.0,
        ngram=NgramLm.read(own.src_ngram_model, config.source or config.dictionary),
        ngram_weight=own.src_ngram_weight,
        transcribes=True,
    )


def _ensemble(first: LoadedModel, ctc_weight: float, options: SystemOptions) -> Iterator[Seq2Seq]:
    """Load the further models of an ensemble. They read the batches that are made for the first."""
    for path in options.ensemble:
        other = load_model(Path(path), first.model.task, allowed=options.model_module)
        ours, theirs = (_interface(trained, ctc_weight) for trained in (first, other))
        if unlike := [name for name in ours if ours[name] != theirs[name]]:
            raise InputError(
                f"--ensemble: {path} differs from {options.model} in {unlike[0]}; leave it out"
            )
        yield other.model


def _interface(trained: LoadedModel, ctc_weight: float) -> dict[str, object]:
    model, config, path = trained
    source = config.source if model.task == "mt" else None
    return {
        "its dictionary": (config.dictionary.tokens, source and source.tokens),
        "its input": (config.features, _steps(config.preprocess(path))),
        "taking a language": (model.multilingual, takes_language(model)),
        "having CTC": ctc_weight > 0 and model.parts.target_ctc is None,
        "having a decoder": ctc_weight < 1 and model.parts.decoder is None,
    }


def _steps(preprocess: Preprocess) -> list[object]:
    """Each run holds its own copy of any statistics, so they count by their content."""
    steps = preprocess.without_augmentation()
    return [(replace(s, stats=digest(s.stats)) if hasattr(s, "stats") else s) for s in steps]


def move_to_device(searcher: Searcher, precision: Precision, options: SystemOptions) -> None:
    if (in_int8 := options.quantize == "int8") and not has_int8_kernels():
        logger.warning("PyTorch has no int8 kernels for this CPU, so the model stays in float32")
        in_int8 = False
    for module in searcher.modules:
        precision.prepare(module)
        if in_int8:
            for whisper in [own for own in module.modules() if isinstance(own, Whisper)]:
                quantise_pretrained(whisper)
            quantise(module)
        if precision.name == "float32":
            pack_weights(module)


def _ctc_weight(model: Seq2Seq, options: SystemOptions) -> float:
    weight = options.fusion.ctc_weight
    if model.parts.decoder is None and weight != 1:
        logger.info("%s was trained by CTC alone, so ctc-weight is 1", options.model)
        return 1.0
    if model.parts.target_ctc is None and weight:
        logger.warning("%s has no CTC on its output, so ctc-weight has no effect", options.model)
        return 0.0
    return weight


def _language_model(dictionary: Dictionary, options: SystemOptions) -> LanguageModel | None:
    fusion = options.fusion
    if fusion.rnnlm is None:
        if fusion.lm_weight not in (0, flags(type(options))["lm_weight"].default):
            logger.warning("lm-weight has no effect without --rnnlm")
        return None
    model = load_language_model(fusion.rnnlm, dictionary, fusion.rnnlm_conf)
    if not fusion.lm_weight:
        logger.warning("--rnnlm has no effect, since lm-weight is given as 0")
    return model if fusion.lm_weight else None


def takes_language(model: Seq2Seq) -> bool:
    return model.options.replace_sos if isinstance(model, StModel) else model.multilingual


def language_token(trained: LoadedModel, language: str | None, name: object) -> int:
    """Return the id that asks the model `name` for a language; the end symbol asks for none."""
    model, dictionary = trained.model, trained.config.dictionary
    takes_one = takes_language(model)
    if language and not takes_one:
        raise InputError(f"--tgt-lang: {name} was not trained to take one; remove the flag")
    if language in dictionary.ids:
        return dictionary.ids[str(language)]
    tags = [token for token in dictionary.tokens if token.startswith("<2")]
    advice = f"give --tgt-lang and a language's token, such as {first_few(tags or ['<2de>'])}"
    if language:
        raise InputError(f"{name}: has no token {language}; {advice}")
    if takes_one and len(tags) == 1:
        return dictionary.ids[tags[0]]
    if takes_one:
        raise InputError(f"{name}: is multilingual; {advice}")
    return dictionary.end


@dataclass(frozen=True)
class MbrReranker:
    dictionary: Dictionary
    options: SystemOptions

    def __call__(self, nbest: list[Hypothesis]) -> list[Hypothesis]:
        mbr = self.options.mbr_options
        if mbr.mbr == "none" or not nbest:
            return nbest
        from espst.scoring.mbr import mbr_rank  # sacreBLEU is slow to import

        texts, scores = [self.dictionary.text(h.tokens) for h in nbest], [h.score for h in nbest]
        order = mbr_rank(texts, scores, mbr.mbr, mbr.mbr_temperature)
        return [nbest[index] for index in order[: self.options.search.nbest]]
