"""The base of every pretrained module: which of its weights train, and which are stored."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from espst.base.digests import digest
from espst.base.errors import InputError
from espst.pretrained.hub import is_hub_name, pinned
from espst.pretrained.options import TuningOptions

ADDED = "added"  # the name of the rows for new tokens, which always train

Settings = Mapping[str, Any]


def source_settings(name: str, is_checked: bool) -> dict[str, str]:
    """Return the settings by which a module fetches its weights, from this very revision."""
    if is_hub_name(name):
        return {"source": pinned(name)}
    return {
        "source": str(Path(name).absolute()),
        "content": digest(Path(name)) if is_checked else "",
    }


def without_source(settings: Settings) -> dict[str, Any]:
    """Return the settings for a file that holds all the weights."""
    return {key: value for key, value in settings.items() if key not in ("source", "content")}


class PretrainedModule(nn.Module, ABC):
    """Holds modules of transformers as `model`, with random weights unless they have a source.

    Its state leaves out the weights that the source has and that do not train.

    Attributes:
        is_frozen: none of it learns just now, as at the start of training.
    """

    keeps_weights = True  # from a model's initialisation
    is_frozen = False
    model: Any

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.source: str | None = settings.get("source")
        folder, content = Path(self.source or ""), settings.get("content")
        if content and digest(folder) != content:
            raise InputError(
                f"{folder}: has changed or gone since a model was trained on top of it; "
                "restore it, or use that model's pack"
            )
        self._omitted: set[str] = set()
        nn.Module.register_state_dict_post_hook(self, PretrainedModule._on_save)
        nn.Module.register_load_state_dict_pre_hook(self, PretrainedModule._on_load)

    @abstractmethod
    def stacks(self) -> Sequence[nn.ModuleList]:
        """Return the layers of its encoder, and those of any decoder."""

    def tune(self, options: TuningOptions) -> None:
        """Call this once `model` is there."""
        method, count = options.pretrained_tuning, options.tuned_layers or 0
        layers = [layer for stack in self.stacks() for layer in [*stack][-count:]]
        if options.is_partial:
            for name, parameter in self.named_parameters():
                parameter.requires_grad_(ADDED in name.split("."))
        if method == "lora":
            self._add_lora(layers, options.lora_rank)
        elif options.is_partial and method != "none":
            self._unfreeze(layers, "adapter_layer" if method == "adapters" else "")
        named = dict(self.named_parameters(remove_duplicate=False))
        self._omitted = named.keys() - dict(self.named_parameters()).keys()  # tied to others
        if options.is_partial and self.source:
            self._omitted |= {name for name, own in named.items() if not own.requires_grad}
            for own in named.values():
                vars(own)["is_stored"] = own.requires_grad

    def _unfreeze(self, layers: Sequence[nn.Module], part: str) -> None:
        chosen = [own for layer in layers for name, own in layer.named_parameters() if part in name]
        if not chosen:
            raise InputError("pretrained-tuning: only MMS has adapters; give lora instead")
        for parameter in chosen:
            parameter.requires_grad_(True)

    def _add_lora(self, layers: Sequence[nn.Module], rank: int) -> None:
        try:
            import peft
        except ImportError:
            raise InputError("LoRA needs peft; install espst with its extra `hf`") from None
        for layer in layers:
            # WavLM's attention reads its layers' weights, and would never call LoRA's.
            names = [
                f"{name}.{child}".lstrip(".")
                for name, parent in layer.named_modules()
                for child, own in parent.named_children()
                if isinstance(own, nn.Linear) and not hasattr(parent, "gru_rel_pos_linear")
            ]
            config = peft.LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=names)
            peft.inject_adapter_in_model(config, layer)

    def tuned_parameters(self) -> Iterator[Tensor]:
        """Yield those that train at the rate for pretrained weights."""
        for name, parameter in self.named_parameters():
            if parameter.requires_grad and ADDED not in name.split("."):
                yield parameter

    def learning(self) -> AbstractContextManager[None]:
        """Record gradients only if something in it will use them."""
        learns = not self.is_frozen and any(own.requires_grad for own in self.parameters())
        return torch.set_grad_enabled(learns and torch.is_grad_enabled())

    def hold_weights(self) -> None:
        """From now on, have all the weights in its state."""
        self._omitted -= dict(self.named_parameters()).keys()

    def _on_save(self, weights: dict[str, Any], prefix: str, *_: object) -> None:
        for name in self._omitted:
            weights.pop(prefix + name, None)

    def _on_load(self, weights: dict[str, Any], prefix: str, *_: object) -> None:
        for name in self._omitted:
            weights[prefix + name] = self.get_parameter(name)


def pretrained_modules(model: nn.Module) -> list[PretrainedModule]:
    return [module for module in model.modules() if isinstance(module, PretrainedModule)]
