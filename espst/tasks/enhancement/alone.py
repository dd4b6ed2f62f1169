"""The task of enhancement."""

from dataclasses import dataclass

import torch
from torch import Tensor

from espst.audio.preprocess import Preprocess
from espst.base.options import flatten
from espst.data.batch import Batch, BatchReader
from espst.models.description import ENHANCEMENT, Description
from espst.models.enhancement.enhancer import Enhancer
from espst.models.enhancement.filterbank import Filterbank
from espst.models.enhancement.spectra import ROW
from espst.scoring.sound_quality import si_sdr
from espst.tasks.datasets import Datasets
from espst.tasks.enhancement.adversary import Adversary
from espst.tasks.enhancement.options import EnhTrainOptions
from espst.tasks.enhancement.pairs import Pairs, noisy_and_clean, read_waveforms
from espst.tasks.enhancement.parts import read_fbank, start_enhancer, updater_for
from espst.tasks.enhancement.plots import spectrogram_painter
from espst.tasks.history import BEST_MODELS
from espst.tasks.task import Identity, Task, model_digests
from espst.text.dictionary import Dictionary
from espst.training.extensions.evaluator import Evaluator


def make_task(options: EnhTrainOptions) -> Task:
    own, data = options.enhancement, _read(options)
    enhancer, fbank = Enhancer(own.enhancer), read_fbank(own.fbank_config)
    filterbank = Filterbank(fbank)
    data = data.long_enough(-(-filterbank.samples_for(1) // ROW))
    data.try_features()
    losses = _Losses(enhancer, Adversary.of(own.adversary, enhancer, filterbank))
    digests = data.digests() | model_digests({"enhancer-init's model": own.enhancer_init})
    return Task(
        identity=Identity.of(ENHANCEMENT, options, digests | {"the filterbank": repr(fbank)}),
        description=Description(
            ROW, data.dictionary, flatten(options) | {"espst_task": ENHANCEMENT}
        ),
        model=enhancer,
        width=own.enhancer.enhancer_units,
        initialise=lambda: start_enhancer(enhancer, own.enhancer_init),
        batches=data.training_loader(options.training.run),
        updater=updater_for(losses.training, losses.adversary),
        evaluator=Evaluator(data.fixed_loader(data.valid), enhancer, eval_func=losses.validation),
        curves={"loss": ["loss"], "si_sdr": ["si_sdr"]},
        painters=[spectrogram_painter(data, enhancer, own.num_save_spectra)],
        best_models={"loss": BEST_MODELS["loss"]},
    )


def _read(options: EnhTrainOptions) -> Pairs:
    train, valid = read_waveforms(options.train_data), read_waveforms(options.valid_data)
    limit = options.limits.max_frames
    first = BatchReader(valid.path, Preprocess(), max_frames=limit).features(valid.utterances[0])
    data = Datasets(
        batches=options.batches,
        dictionary=Dictionary.from_units([]),
        train=train,
        valid=valid,
        width=first.shape[1],
        max_frames=limit,
    )
    return Pairs.of(data, options.enhancement.pairs)


@dataclass(frozen=True)
class _Losses:
    """Validation leaves the discriminator out, since its standard changes as it learns."""

    enhancer: Enhancer
    adversary: Adversary | None

    def training(self, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
        noisy, clean = noisy_and_clean(batch)
        enhanced = self.enhancer(noisy)
        loss = enhanced.loss(clean.spectrum()).mean()
        if self.adversary is None:
            return loss, {}
        deceit = self.adversary.enhancer_loss(enhanced).mean()
        total = loss + self.adversary.options.gan_weight * deceit
        return total, {"loss_mask": loss, "loss_gan": deceit}

    def validation(self, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
        noisy, clean = noisy_and_clean(batch)
        enhanced = self.enhancer(noisy)
        sides = (sound.samples.cpu().numpy() for sound in (enhanced.sound(), clean))
        ratios = [
            si_sdr(a[:n], b[:n]) for a, b, n in zip(*sides, clean.lengths.tolist(), strict=True)
        ]
        return enhanced.loss(clean.spectrum()).mean(), {"si_sdr": torch.tensor(ratios).mean()}
