"""Load one module of sacremoses in milliseconds, where importing the package takes half a second.

That time goes on libraries that the filters never call, and on compiling patterns that list every
letter of Unicode. Here those libraries are left out, and the patterns list only the letters of
the text at hand. Nothing enters `sys.modules`, so a real import of sacremoses is unaffected.
"""

import builtins
from collections.abc import Iterator
from importlib.machinery import PathFinder
from types import ModuleType
from typing import Any

_UNUSED = ("joblib", "regex", "tqdm", "xml.sax.saxutils")


class _Unused:
    def __getattr__(self, name: str) -> None:
        return None


def load_part(name: str, text: str = "") -> Any:
    """Return a module such as `sacremoses.tokenize`, fit only for `text` and for ASCII."""
    alphabet = {*text, *map(chr, range(128))}
    package = PathFinder.find_spec("sacremoses")
    if package is None:  # an editable install, which only the full machinery finds
        return __import__(name, fromlist=["*"])
    loaded: dict[str, object] = dict.fromkeys(_UNUSED, _Unused())

    def load(name: str, *details: Any) -> object:
        if name.startswith("sacremoses.") and name not in loaded:
            spec = PathFinder.find_spec(name, package.submodule_search_locations)
            assert spec is not None
            assert spec.loader is not None
            loaded[name] = module = ModuleType(name)
            vars(module).update(
                __file__=spec.origin, __builtins__=vars(builtins) | {"__import__": load}
            )
            spec.loader.exec_module(module)
            if name == "sacremoses.corpus":
                _narrow(module.Perluniprops, alphabet)
        return loaded.get(name) or __import__(name, *details)

    return load(name)


def _narrow(properties: Any, alphabet: set[str]) -> None:
    every = properties.chars

    def chars(self: object, category: str) -> Iterator[str]:
        return filter(alphabet.__contains__, every(self, category))

    properties.chars = chars
