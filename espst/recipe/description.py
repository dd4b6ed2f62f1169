"""A running run.sh, as its `describe_recipe` prints it: arguments, variables and functions."""

import itertools
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import espst
from espst.base.errors import InputError

UTILS = (Path(espst.__file__).parent / "shell").resolve()

_SEPARATOR = "\x1e"
_EXPANSION = re.compile(r"\$\{?[#!]?([A-Za-z_]\w*)")
_ARITHMETIC = re.compile(r"\(\((.*?)\)\)")
_CALL = re.compile(r"(?<![^\s;|&(`])(?<!espst )[A-Za-z_][\w:.-]*")
_OPTION = re.compile(r"^([A-Za-z]\w*)=[^#\n]*(?:# (.*))?$", re.MULTILINE)


class Function(NamedTuple):
    file: Path
    body: str

    @property
    def is_custom(self) -> bool:
        """Whether the recipe defines it, so that espst cannot know what it reads and writes."""
        return self.file.resolve().parent != UTILS


@dataclass(frozen=True)
class Recipe:
    script: str
    arguments: Sequence[str]
    variables: Mapping[str, str]
    functions: Mapping[str, Function]

    @classmethod
    def parse(cls, description: bytes) -> "Recipe":
        arguments, variables, functions = [], {}, {}
        for record in os.fsdecode(description).split(_SEPARATOR):
            kind, _, content = record.partition(" ")
            if kind == "argument":
                arguments.append(content)
            elif kind == "variable":
                name, _, variables[name] = content.partition(" ")
            elif kind == "function":
                heading, _, body = content.partition("\n")
                name, _line, file = heading.split(" ", 2)
                functions[name] = Function(Path(file), body.strip())
        if not arguments or "stop_stage" not in variables:
            raise InputError("this command is for run.sh to call; run ./run.sh in a recipe")
        return cls(arguments[0], arguments[1:], variables, functions)

    def __getitem__(self, name: str) -> str:
        return self.variables.get(name, "")

    def with_variables(self, values: Mapping[str, str]) -> "Recipe":
        return replace(self, variables={**self.variables, **values})

    def is_true(self, name: str) -> bool:
        return self[name] == "true"

    @property
    def given(self) -> list[str]:
        """The variables that the command line sets."""
        flags = (word[2:].partition("=")[0] for word in self.arguments if word.startswith("--"))
        return [flag.replace("-", "_") for flag in flags]

    def called_by(self, name: str) -> dict[str, Function]:
        """Return a function, and all that it may call."""
        names = [name]
        for caller in names:  # which grows
            words = dict.fromkeys(_CALL.findall(self.functions[caller].body))
            names += [word for word in words if word in self.functions and word not in names]
        return {own: self.functions[own] for own in names}

    def used_in(self, code: str) -> dict[str, str]:
        """Return the variables that some shell code reads."""
        in_sums = re.findall(r"[A-Za-z_]\w*", " ".join(_ARITHMETIC.findall(code)))
        names = {*_EXPANSION.findall(code), *in_sums} & self.variables.keys()
        return {name: self[name] for name in sorted(names)}

    def values_of(self, flag: str) -> list[str]:
        """Return what the command line gives an option, each time that it does."""
        pairs = itertools.pairwise(self._words())
        return [value for word, value in pairs if word == f"--{flag}"]

    def without(self, *flags: str) -> list[str]:
        """Return the command line without some options and their values."""
        kept, flag = [], ""
        for word in self._words():
            flag = word[2:].replace("_", "-") if word.startswith("--") else flag
            kept += [word] * (flag not in flags)
        return kept

    def _words(self) -> list[str]:
        words = (own.split("=", 1) if own.startswith("--") else [own] for own in self.arguments)
        return list(itertools.chain.from_iterable(words))

    def options(self) -> dict[str, str]:
        """Return the meaning of the options of every recipe, and then of the script's own."""
        meanings: dict[str, str] = {}
        for file in filter(Path.is_file, (UTILS / "recipe_options.sh", Path(self.script))):
            for name, meaning in _OPTION.findall(file.read_text("utf-8", "replace")):
                meanings.setdefault(name, meaning)
        return meanings

    def help_lines(self) -> Iterator[str]:
        yield f"usage: {self.script} [--OPTION VALUE]..."
        for name, meaning in self.options().items():
            flag = f"--{name.replace('_', '-')} '{self[name]}'"
            yield f"  {flag:<42} {meaning}"
