"""What a derived file was made from, in a hidden file beside it: settings, and files' digests."""

import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from espst.base.digests import digests
from espst.base.formats import check_version
from espst.base.paths import relative, running_state
from espst.base.writing import write_json

FORMAT = 1

Digests = Mapping[Path, str]


@dataclass(frozen=True)
class Origin:
    """The record of one product, such as an average, a decoding or a recipe's stage.

    Attributes:
        product: the path that the record is named after; it need not be a file.
        settings: plain data that the product depends on.
        notes: plain data about it, which is not compared.
    """

    product: Path
    settings: Mapping[str, Any]
    inputs: Digests
    outputs: Digests = field(default_factory=dict)
    notes: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, product: Path, settings: Mapping[str, Any], inputs: Iterable[Path]) -> "Origin":
        return cls(product, json.loads(json.dumps(settings, default=str)), digests(inputs))

    @classmethod
    def read(cls, product: Path) -> "Origin | None":
        """Return None if there is no whole record, so that the product is made again."""
        path = record_of(product)
        with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
            stored = upgrade(json.loads(path.read_bytes()), path)
            inputs, outputs = (
                {Path(os.path.normpath(path.parent / name)): own for name, own in stored[k].items()}
                for k in ("inputs", "outputs")
            )
            return cls(product, stored["settings"], inputs, outputs, stored["notes"])
        return None

    def write(self, outputs: Iterable[Path] = ()) -> None:
        whole = replace(self, outputs={**self.outputs, **digests(outputs)})
        files = {"inputs": self._stored(whole.inputs), "outputs": self._stored(whole.outputs)}
        content = {"format": FORMAT, "settings": self.settings, "notes": self.notes, **files}
        write_json(record_of(self.product), content)
        tell_stage(whole.inputs, whole.outputs)

    def is_current(self) -> bool:
        """Say whether the product was made from these settings and inputs, and is intact."""
        stored = self.read(self.product)
        if not (stored and self.matches(stored)) or changed_files(stored.outputs):
            return False
        tell_stage(stored.inputs, stored.outputs)
        return True

    def matches(self, other: "Origin") -> bool:
        same_inputs = self._stored(self.inputs) == self._stored(other.inputs)
        return same_inputs and self.settings == other.settings

    def _stored(self, files: Digests) -> dict[str, str]:
        """Relative paths count from the record, so that they survive its folder's renaming."""
        folder = self.product.parent
        return {
            str(path) if path.is_absolute() else relative(path, folder): own
            for path, own in files.items()
        }


def record_of(product: Path) -> Path:
    return product.with_name(f".{product.name[:200]}.origin")


def upgrade(stored: dict[str, Any], path: Path) -> dict[str, Any]:
    """Upgrade a record of any format version to the current one."""
    check_version(stored["format"], FORMAT, path)
    return stored


def changed_files(recorded: Digests) -> dict[Path, str]:
    """Return the present digests of the files that are no longer as recorded."""
    return {path: now for path, now in digests(recorded).items() if now != recorded[path]}


def stage_journal(state: Path) -> Path:
    return state.with_name(f"{state.name}.journal")


def tell_stage(inputs: Digests, outputs: Digests) -> None:
    """Add files to those that the running stage of a recipe, if any, has read and written."""
    if state := running_state():
        line = json.dumps([{str(k): v for k, v in own.items()} for own in (inputs, outputs)])
        with stage_journal(state).open("a", encoding="utf-8") as journal:
            journal.write(f"{line}\n")
