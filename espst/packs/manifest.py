"""What a pack can hold, and the pack.json that lists it. This module does not import torch."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath

import espst
from espst.base.errors import InputError
from espst.base.formats import check_version
from espst.base.json_stream import read_json
from espst.base.options import argument, build, flags, flatten, internal, option
from espst.base.writing import write_json
from espst.decoding.options import VADS
from espst.models.locating import MANIFEST
from espst.pretrained.hub import is_pinned
from espst.pretrained.layer_list import LAYERS_HELP
from espst.text.spelling import SOURCE_CASES

FORMAT = 1

NO_CMVN = Path("none")
NGRAM_MODELS = "ngram_model", "src_ngram_model"


@dataclass(frozen=True)
class Root:
    """The folder that the paths in a model's files start from. None may leave an archive."""

    folder: Path
    is_archive: bool = False

    def find(self, path: object) -> Path:
        if not self.is_archive:
            return self.folder / str(path)
        own = PureWindowsPath(str(path))  # which takes either slash, and knows drives
        parts = own.parts[bool(own.drive or own.root) :]
        return self.folder.joinpath(*(part for part in parts if part != ".."))  # as tar does


@dataclass(frozen=True, kw_only=True)
class PackManifest:
    """What goes in. What is not given is looked for where recipes put it"""

    model: Path = argument("an experiment's folder, a model in one, or a model.tar.gz")
    ensemble: tuple[str, ...] = option("further models, separated by commas", (), bare=True)
    rnnlm: Path | None = option("a language model to decode with", None)
    ngram_model: Path | None = option("an n-gram model of the output", None)
    src_ngram_model: Path | None = option("one of a joined model's transcripts", None)
    vocoder: Path | None = option("for a synthesiser: the vocoder's model or folder", None)
    decode_config: Path | None = option("the options of the search", None)
    cmvn: Path | None = option("the statistics that the dump was made with, or none", None)
    fbank_config: Path | None = option("the options of the filterbanks", None)
    pitch_config: Path | None = option("those of the pitch tracker", None)
    pitch_postprocess_config: Path | None = option("those of the pitch features", None)
    preprocess_conf: Path | None = option("steps to use instead of training's", None)
    pretrained: str | None = option("the frozen encoder whose features the model reads", None)
    pretrained_layers: str | None = option(LAYERS_HELP, None)
    hold_pretrained: bool | None = option(
        "put in pretrained weights, not their name on the hub; by default if under 500 MB", None
    )
    bpemodel: Path | None = option("the SentencePiece model", None)
    src_bpemodel: Path | None = option("that of the transcripts, if they have their own", None)
    src_case: str | None = option("how the transcripts were spelt", None, choices=SOURCE_CASES)
    src_letters: str | None = option("the marks that were letters in them", None, dashed=True)
    detokenize: bool | None = option("undo Moses's tokenisation, as most recipes need", None)
    tgt_lang: str | None = option("the translations' language, for that; or else English", None)
    src_lang: str | None = option("the transcripts' language, likewise", None)
    typical_seconds: float | None = option(
        "the length to cut recordings to; by default the validation set's median", None, low=0.1
    )
    length_spread: float | None = option("the deviation of its logarithm", None, low=0.05)
    vad: str | None = option("what finds its speech; by default silero", None, choices=VADS)
    given: frozenset[str] = internal(frozenset())  # the options that a flag set

    @property
    def is_tokenised(self) -> bool:
        return self.detokenize is not False


def with_paths(manifest: PackManifest, change: Callable[[Path], Path]) -> PackManifest:
    """Change the path of every file. In a pack, an encoder that it does not name is one too."""
    encoder = manifest.pretrained
    names = (flag.name for flag in flags(PackManifest).values() if flag.kind is Path)
    paths = {name: change(path) for name in names if (path := getattr(manifest, name))}
    return replace(
        manifest,
        ensemble=tuple(str(change(Path(member))) for member in manifest.ensemble),
        pretrained=str(change(Path(encoder))) if encoder and not is_pinned(encoder) else encoder,
        **paths,  # type: ignore[arg-type]
    )


def write_manifest(path: Path, manifest: PackManifest, origin: object, scores: object) -> None:
    header = {"format": FORMAT, "espst": espst.__version__, "origin": origin, "scores": scores}
    write_json(path, header | flatten(manifest))


def read_manifest(root: Root) -> PackManifest:
    path = root.folder / MANIFEST
    return with_paths(build(PackManifest, upgrade(read_json(path), path), path), root.find)


def upgrade(values: object, path: Path) -> dict[str, object]:
    """Return the content of a pack.json of any version as today's."""
    if not isinstance(values, dict):
        raise InputError(f"{path}: is damaged; pack the model again")
    check_version(values.get("format"), FORMAT, path)
    if isinstance(layers := values.get("pretrained_layers"), int):
        values = values | {"pretrained_layers": str(layers)}
    return {"vad": "energy"} | values  # a pack that does not say was made when there was no other
