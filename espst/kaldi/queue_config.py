"""Kaldi's queue.conf and slurm.conf, which turn a job's options into a scheduler's flags."""

import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from espst.base.errors import InputError


@dataclass(frozen=True)
class QueueConfig:
    """`rules` has the flags for an option's name and value; the value * stands for any."""

    source: object
    command: list[str]
    rules: dict[tuple[str, str], list[str]]
    defaults: dict[str, str]

    @classmethod
    def parse(cls, lines: Iterable[tuple[int, str]], source: object) -> "QueueConfig":
        config = cls(source, [], {}, {})
        for number, line in lines:
            try:
                config._add(shlex.split(line, comments=True))
            except ValueError:
                raise InputError(
                    f"{source}:{number}: expected `command PROGRAM...`, "
                    "`option NAME=VALUE FLAGS...` or `default NAME=VALUE`"
                ) from None
        if not config.command:
            raise InputError(f"{source}: has no `command` line; add one, such as `command sbatch`")
        return config

    def _add(self, words: list[str]) -> None:
        match words:
            case ["command", *command]:
                self.command[:] = command
            case ["default", setting]:
                name, value = setting.split("=", 1)
                self.defaults[name] = value
            case ["option", setting, *flags]:
                name, value = setting.split("=", 1)
                self.rules[name, value] = flags
            case [_, *_]:
                raise ValueError

    def submission(self, options: Mapping[str, str]) -> list[str]:
        words = list(self.command)
        for name, value in (self.defaults | dict(options)).items():
            flags = self.rules.get((name, value), self.rules.get((name, "*")))
            if flags is None:
                raise InputError(
                    f"{self.source}: has no rule for --{name.replace('_', '-')} {value}; "
                    f"add a line `option {name}=* FLAGS`"
                )
            words += [flag.replace("$0", value) for flag in flags]
        return words
