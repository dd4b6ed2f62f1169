"""Export an ST model's lower encoder and CTC layer as a standalone ASR model."""

from pathlib import Path

from espst.base import checkpoint
from espst.base.errors import InputError
from espst.models.config import MODEL_JSON, ModelConfig
from espst.models.front_end.joint import FRONT_END
from espst.models.loading import load_model
from espst.models.registry import find_model

_PARTS = ("encoder.", "ctc.", f"{FRONT_END}.")


def export_recogniser(path: Path, out: Path) -> None:
    """Write the lower encoder, its CTC and any front end to `out`, with a model.json beside it."""
    model, config, _ = load_model(path, "st")
    if model.parts.ctc is None or model.family == "rnn":
        raise InputError(
            f"{path}: has no recogniser to save; that takes asr-weight and mtlalpha, and no RNN"
        )
    arguments = {k: v for k, v in config.arguments.items() if k != "src_char_list"}
    module = find_model("asr", model.family).name
    arguments |= {"espst_task": "asr", "model_module": module, "mtlalpha": 1.0}
    arguments["zero_triu"] = False  # ST ignores this option, but ASR would apply it
    beside = out.with_name(MODEL_JSON)
    if beside.exists():
        raise InputError(f"{beside}: would be replaced; give a file in a new folder")
    checkpoint.save(out, {k: v for k, v in model.state_dict().items() if k.startswith(_PARTS)})
    dictionary = config.source or config.dictionary
    ModelConfig(config.features, dictionary, arguments).write(beside)
