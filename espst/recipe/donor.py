"""The pack that a new recipe starts from, and what its configs must have in common with it."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from espst.base.archive import is_archive
from espst.base.errors import InputError
from espst.base.options import build, changed, flatten
from espst.base.reading import read_text
from espst.models.network_options import ConformerOptions, NetworkOptions
from espst.recipe.sizing import ModelSize
from espst.text.dictionary import WORD_START

_SHARED = "adim", "aheads", "eunits"
_OF_SPEECH = (
    *("transformer_input_layer", "subsampling_channels", "elayers", "attention_window"),
    *("intermediate_ctc_layer", "intermediate_ctc_weight", "self_conditioning"),
)


class Donor(NamedTuple):
    """`layers` and `listener` are lines for every config, and for those that read speech."""

    pack: Path
    layers: str
    listener: str
    shape: ModelSize
    has_pieces: bool
    translates: bool
    ngram_buckets: int
    pretrained: str | None
    pretrained_layers: str | None
    fbank_config: str | None


def read_donor(path: Path) -> Donor:
    from espst.models.registry import find_model, is_user_class
    from espst.packs.discovery import open_experiment
    from espst.packs.manifest import PackManifest
    from espst.pretrained.hub import is_pinned

    pack = next(filter(is_archive, (path, path / "exp/model.espst", path / "model.espst")), None)
    if pack is None:
        raise InputError(f"--from: {path} is no pack; give the file that `espst pack` wrote")
    with open_experiment(PackManifest(model=pack)) as experiment:
        config, manifest = experiment.config, experiment.manifest
        fbank = read_text(manifest.fbank_config) if manifest.fbank_config else None
    values, task = config.arguments, config.task or "asr"
    name = str(values.get("model_module") or "rnn")
    family = None if is_user_class(name) else find_model(task, name).family
    is_joined = bool(config.source and values.get("upper_input") == "tokens")
    limits = {
        "is no Transformer or Conformer": family in (None, "rnn"),
        "has a fine-tuned or enhancing part": config.reads_samples
        or values.get("pretrained_model"),
        "has no recogniser of CTC": not (is_joined if task == "st" else values.get("mtlalpha")),
        "does not name its encoder": manifest.pretrained and not is_pinned(manifest.pretrained),
        "does not read plain filterbanks": manifest.pitch_config
        or not (fbank or manifest.pretrained),
    }
    if fault := next((what for what, applies in limits.items() if applies), None):
        raise InputError(
            f"--from: {path} {fault}; give a pack of a recipe from `espst new`, or name this one "
            "as `init` in a config of its own shape"
        )
    network = build(NetworkOptions, values)
    own = flatten(network) | {"model_module": family}
    special = [flag.name for flag in changed(build(ConformerOptions, values))]
    sizes = network.adim, network.dunits if is_joined else network.eunits, network.elayers
    return Donor(
        pack,
        _lines(own, ["model_module", *_SHARED, *special]),
        _lines(own, _OF_SPEECH),
        ModelSize(*sizes, *((values["upper_layers"], network.dlayers) if is_joined else (2, 2))),
        any(WORD_START in token for token in (config.source or config.dictionary).tokens),
        is_joined,
        network.transformer.src_ngram_buckets,
        manifest.pretrained,
        manifest.pretrained_layers,
        fbank,
    )


def _lines(values: Mapping[str, Any], names: Iterable[str]) -> str:
    given = (name for name in names if values[name] not in (None, "", False))
    return "\n".join(f"{name.replace('_', '-')}: {str(values[name]).lower()}" for name in given)
