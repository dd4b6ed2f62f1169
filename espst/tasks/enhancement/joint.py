"""The tasks of recognition and translation, with an enhancer in front."""

from dataclasses import replace
from pathlib import Path

from torch import nn

from espst.audio.preprocess import Preprocess, Waveform
from espst.audio.specaugment import Augmentation, FreqMask, TimeMask
from espst.base.errors import InputError
from espst.base.options import flatten
from espst.models.enhancement.joint import NAME, FrontEnd, attach
from espst.models.registry import find_model
from espst.models.transfer import transfer_whole
from espst.tasks import seq2seq
from espst.tasks.datasets import Datasets
from espst.tasks.enhancement.adversary import Adversary
from espst.tasks.enhancement.joint_loss import JointLoss
from espst.tasks.enhancement.options import EnhAsrTrainOptions, EnhStTrainOptions
from espst.tasks.enhancement.pairs import Pairs, noisy_and_clean
from espst.tasks.enhancement.parts import read_fbank, start_enhancer, updater_for
from espst.tasks.enhancement.plots import spectrogram_painter
from espst.tasks.task import Task, model_digests
from espst.training.extension import PRIORITY_WRITER, Extension
from espst.training.precision import Precision
from espst.training.randomness import evaluating
from espst.training.trainer import Trainer

_CMVN_UTTERANCES, _CMVN_BATCH = 192, 8


def make_task(options: EnhAsrTrainOptions | EnhStTrainOptions) -> Task:
    joint, own = options.joint, options.joint.enhancement
    fbank = read_fbank(own.fbank_config)
    front_end = FrontEnd(own.enhancer, fbank)
    front_end.filterbank.requires_grad_(joint.train_fbank)
    plain = Datasets.read(options.data, speech=True, discrete=False)
    steps, front_end.augmentations = _divide(plain.preprocess, options.data.preprocess_conf)
    data = Pairs.of(replace(plain, preprocess=steps), own.pairs)
    kind = find_model(options.task, options.model.network.model_module)
    model = kind.make(front_end.width, len(data.dictionary), options.model, data.source)
    encoder = model.parts.encoder
    assert isinstance(encoder, nn.Module)
    attach(front_end, model)
    data = seq2seq.usable(data, model)
    task = seq2seq.task_of(options, data, model, kind.name, {NAME: flatten(fbank)})
    adversary = Adversary.of(own.adversary, front_end.enhancer, front_end.filterbank)
    cmvn = _Cmvn(front_end, data)

    def initialise() -> None:
        if joint.recogniser_init:
            transfer_whole(model, task.description, joint.recogniser_init, but=NAME)
        start_enhancer(front_end.enhancer, own.enhancer_init)
        task.initialise()
        cmvn.estimate()

    starts = {
        "enhancer-init's model": own.enhancer_init,
        "recogniser-init's model": joint.recogniser_init,
    }
    digests = task.identity.data | model_digests(starts) | {"the filterbank": repr(fbank)}
    digests["the preprocessing"] = plain.digest_of_preprocessing()
    enhancers = filter(None, [front_end.enhancer])
    return replace(
        task,
        identity=task.identity._replace(task=f"{options.task} with enhancement", data=digests),
        initialise=initialise,
        updater=updater_for(JointLoss(model, front_end, encoder, joint, adversary), adversary),
        before_validation=[cmvn],
        painters=[
            *task.painters,
            *(spectrogram_painter(data, e, own.num_save_spectra) for e in enhancers),
        ],
    )


def _divide(preprocess: Preprocess, path: Path | None) -> tuple[Preprocess, list[Augmentation]]:
    """SpecAugment must wait for the features. Their mean is 0, so a mask is that either way."""
    reading = preprocess.without_augmentation()
    if not all(isinstance(step, Waveform) for step in reading):
        raise InputError(
            f"{path}: the model makes its own features; keep only SpecAugment and waveform"
        )
    augmentations = [
        replace(step, replace_with_zero=True) if isinstance(step, FreqMask | TimeMask) else step
        for step in preprocess.steps
        if isinstance(step, Augmentation)
    ]
    warps_first = sorted(augmentations, key=lambda step: isinstance(step, FreqMask | TimeMask))
    return Preprocess(reading), warps_first


class _Cmvn(Extension):
    """Follows the enhanced features' statistics, on a fixed sample of the training set."""

    priority = PRIORITY_WRITER  # as the evaluator, which is added after it
    name = "cmvn"

    def __init__(self, front_end: FrontEnd, data: Pairs) -> None:
        self._front_end, self._reader = front_end, data.reader(data.train)
        step = -(-len(data.train.utterances) // _CMVN_UTTERANCES)
        self._sample = sorted(
            data.train.utterances.take(slice(0, None, step)), key=lambda u: u.frames
        )

    def __call__(self, trainer: Trainer) -> None:
        self.estimate()

    def estimate(self) -> None:
        starts, mean = range(0, len(self._sample), _CMVN_BATCH), self._front_end.mean
        loaded = (self._reader.read(self._sample[s : s + _CMVN_BATCH]).batch for s in starts)
        precision = Precision(mean.device, str(mean.dtype).removeprefix("torch."))
        with evaluating(self._front_end):
            self._front_end.estimate_cmvn(
                noisy_and_clean(precision.place(b))[0] for b in loaded if b
            )
