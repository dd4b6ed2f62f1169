"""Give a recipe a trained model's dictionary, tokeniser and CMVN, so that its weights fit."""

from pathlib import Path

from espst.audio.fbank import FbankOptions
from espst.base.errors import InputError, first_few
from espst.base.options import flatten
from espst.base.writing import copy_file
from espst.corpus.entries import UNNAMED
from espst.kaldi.config import read_config
from espst.models.loading import read_model_config
from espst.packs.discovery import open_experiment
from espst.packs.manifest import PackManifest
from espst.text.dictionary import Dictionary
from espst.text.languages import base_language

_PIECE_MARK = "\u2581"


def copy_cmvn(model: Path, out: Path, fbank_config: Path) -> None:
    """The statistics mean nothing for features with other settings."""
    with open_experiment(PackManifest(model=model)) as experiment:
        own = experiment.manifest
        if not own.cmvn:
            raise InputError(
                f"{model}: has no CMVN statistics; give a model that reads filterbanks"
            )
        if own.fbank_config and not own.pretrained:
            ours, theirs = (
                flatten(read_config(FbankOptions, path))
                for path in (fbank_config, own.fbank_config)
            )
            if lines := [f"--{k.replace('_', '-')}={v}" for k, v in theirs.items() if ours[k] != v]:
                raise InputError(
                    f"{model}: was trained on other features; write "
                    f"{first_few(lines, 20, ' and ')} into {fbank_config}"
                )
        copy_file(own.cmvn, out)


def copy_units(
    model: Path, side: str, bpemodel: Path | None, language: str | None
) -> Dictionary | None:
    """Return the dictionary of `side`, and copy its tokeniser. A recogniser has no target side.

    Args:
        side: "source", "target", or "both" for a recipe with one dictionary.
        language: that of the recipe's translations. A model of another has no target side.
    """
    with open_experiment(PackManifest(model=model)) as experiment:
        config = read_model_config(experiment.manifest.model)[0]
        languages = {language, experiment.manifest.tgt_lang} - {None, UNNAMED}
        is_foreign = len({base_language(str(code)) for code in languages}) > 1
        if side == "target" and (config.task == "asr" or is_foreign):
            return None
        if side == "both" and config.source:
            raise InputError(f"{model}: has a dictionary for each language; give --src-bpemode too")
        dictionary, tokeniser = config.dictionary, experiment.manifest.bpemodel
        if side == "source" and config.source:
            dictionary, tokeniser = config.source, experiment.manifest.src_bpemodel
        has_pieces = any(_PIECE_MARK in token for token in dictionary.tokens)
        if has_pieces != bool(bpemodel):
            flag, units = "--" + "src-" * (side == "source"), "bpe" if has_pieces else "char"
            raise InputError(
                f"{model}: has other units than the recipe; give {flag}bpemode {units}"
            )
        if bpemodel and not tokeniser:
            raise InputError(f"{model}: lacks its {side} tokeniser; give its experiment's folder")
        if bpemodel and tokeniser:
            copy_file(tokeniser, bpemodel)
        return dictionary
