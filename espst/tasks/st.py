"""The speech translation task."""

import logging

import torch

from espst.base.errors import InputError, first_few
from espst.base.options import flatten
from espst.models.description import Description
from espst.models.options import ST_TRANSFORMER, StOptions
from espst.models.st_transformer import StTransformer
from espst.models.transfer import transfer
from espst.nets.ctc import frames_needed
from espst.nets.embedding import Conv2dSubsampling
from espst.tasks.alignment_plots import alignment_painters
from espst.tasks.options import StTrainOptions
from espst.tasks.speech_data import SpeechData
from espst.tasks.st_evaluator import StEvaluator
from espst.tasks.task import Identity, Task

logger = logging.getLogger(__name__)


def make_task(options: StTrainOptions) -> Task:
    data = SpeechData.read(options.data, StTransformer.MIN_FRAMES)
    if data.width < Conv2dSubsampling.MIN_SIZE:
        raise InputError(
            f"{data.valid.path}: the features have {data.width} dimensions; the model needs 7"
        )
    _check_transcripts(data, options.model)
    model = StTransformer(data.width, len(data.dictionary), options.model)
    if model.ctc is not None:
        _check_ctc_targets(data)
    stored = {"model_module": ST_TRANSFORMER, "preprocess_steps": data.preprocess.describe()}
    evaluator = StEvaluator(data, model, options.validation)

    def initialise() -> None:
        chosen = options.transfer
        if chosen.enc_init:
            transfer(model, data.dictionary, chosen.enc_init, chosen.enc_init_mods)
        if chosen.dec_init:
            transfer(model, data.dictionary, chosen.dec_init, chosen.dec_init_mods)

    return Task(
        identity=Identity.of("st", options, data.digests()),
        description=Description(data.width, data.dictionary, flatten(options) | stored),
        model=model,
        width=options.model.network.adim,
        initialise=initialise,
        batches=data.training_loader(options.training.run.seed),
        evaluator=evaluator,
        curves=evaluator.curves(),
        painters=alignment_painters(data, model, options.validation),
    )


def _check_transcripts(data: SpeechData, options: StOptions) -> None:
    if not (options.asr_weight or options.mt_weight):
        return
    lacking = [utterance.id for utterance in data.train.utterances if not utterance.source.ids]
    if len(lacking) == len(data.train.utterances):
        raise InputError(
            f"{data.train.path}: has no transcripts, which the ASR and MT losses need; "
            "give --asr-weight 0 --mt-weight 0, or add transcripts with update_json.sh"
        )
    if lacking:
        logger.info(
            "%s: %d utterances have no transcript, and train ST alone",
            data.train.path,
            len(lacking),
        )


def _check_ctc_targets(data: SpeechData) -> None:
    transcribed = [utterance for utterance in data.train.utterances if utterance.source.ids]
    lengths = Conv2dSubsampling.output_lengths(torch.tensor([u.frames for u in transcribed]))
    pairs = zip(transcribed, lengths.tolist(), strict=True)
    unfit = [
        utterance.id for utterance, length in pairs if frames_needed(utterance.source.ids) > length
    ]
    problem = f"{data.train.path}: the transcripts of {first_few(unfit, 20)} are too long for CTC"
    if len(unfit) == len(transcribed):
        raise InputError(f"{problem}, and none fits; use larger tokens, or give --mtlalpha 0")
    if unfit:
        logger.warning("%s, and add no CTC loss", problem)
