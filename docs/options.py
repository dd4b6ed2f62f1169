"""Print options.md, from the options of the commands and recipes. `make docs` runs this."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import MISSING
from pathlib import Path

from espst.base.options import Flag, flags, groups, own_flags
from espst.base.options import title as group_title
from espst.bin.dispatch import options_of

INTRODUCTION = """\
# Options

`make docs` writes this page from the code, so edit the code. Each command's `--help` has the same
text. On a command line an option is `--NAME VALUE`, and in a training or decoding config
`NAME: VALUE`; `_` and `-` are the same. [Other commands](commands.md) have only their `--help`.
"""
SECTIONS = {
    "espst new": ["new"],
    "espst translate and transcribe": ["translate"],
    "espst serve": ["serve"],
    "espst speak": ["speak"],
    "espst pack": ["pack"],
    "espst report": ["report"],
    "Training": ["st_train.py", "asr_train.py", "mt_train.py", "lm_train.py"],
    "Enhancement": ["enh_train.py", "enh_asr_train.py"],
    "Unpaired speech and text": ["semi_st_train.py", "semi_asr_train.py"],
    "Synthesis": ["tts_train.py"],
    "Decoding": ["st_trans.py", "asr_recog.py", "mt_trans.py"],
}
SHARED = dict.fromkeys(
    ["Enhancement", "Unpaired speech and text", "Synthesis"], SECTIONS["Training"]
)
TABLE = "| Option | Default | Meaning |\n|---|---|---|"
RECIPE_OPTIONS = Path(__file__).parents[1] / "utils/recipe_options.sh"


def default(flag: Flag) -> str:
    if flag.default is MISSING:
        return "required"
    return f"`{flag.shown_default}`" if flag.shown_default else ""


def row(name: str, value: str, meaning: str) -> str:
    escaped = re.sub(r"(?=[|<*])", r"\\", meaning)
    return f"| `{name}` | {value} | {escaped} |"


def flag_row(own: dict[str, Flag], commands: Sequence[str]) -> str:
    """Take the flag as each of the commands that have it does."""
    first = next(iter(own.values()))
    others = (f"{n} {default(f) or 'none'}" for n, f in own.items() if default(f) != default(first))
    choices = f": {', '.join(first.choices)}" if first.choices else ""
    only = "" if len(own) == len(commands) else f" ({', '.join(own)})"
    name = first.name.upper() if first.positional else first.key
    defaults = "; ".join([default(first), *others]).lstrip("; ")
    return row(name, defaults, first.help + choices + only)


def section(commands: Sequence[str], known_already: Collection[Flag]) -> Iterator[str]:
    """List each new or changed flag once, under the title of the first group that has it."""
    tables: dict[str, dict[str, dict[str, Flag]]] = defaultdict(lambda: defaultdict(dict))
    titles: dict[str, str] = {}
    for command in commands:
        known = {
            k: f for k, f in flags(options_of(command)).items() if f.help and f not in known_already
        }
        for group in groups(options_of(command)):
            title = group_title(group) if len(commands) > 1 else ""
            title = "Models and files" if title in ("Translation", "Recognition") else title
            for flag in (known[own.name] for own in own_flags(group) if own.name in known):
                task = command.rpartition("_")[0].upper()
                tables[titles.setdefault(flag.name, title)][flag.name][task] = flag
    for title, table in tables.items():
        users = list(dict.fromkeys(task for own in table.values() for task in own))
        if title:
            yield f"### {title}\n"
        if len(users) < len(commands):
            yield f"For {', '.join(users)}.\n"
        yield "\n".join([TABLE, *(flag_row(own, users) for own in table.values())]) + "\n"


def recipe_rows() -> Iterator[str]:
    lines = re.findall(r'^(\w+)="?(.*?)"? *(?:# (.*))?$', RECIPE_OPTIONS.read_text(), re.MULTILINE)
    for name, value, meaning in lines:
        yield row(name.replace("_", "-"), value and f"`{value}`", meaning)


def page() -> str:
    parts = [INTRODUCTION, "## run.sh\n", "A recipe may have other defaults.\n"]
    parts.append("\n".join([TABLE, *recipe_rows()]) + "\n")
    for heading, commands in SECTIONS.items():
        parts.append(f"## {heading}\n")
        if shared := SHARED.get(heading):
            parts.append("Beside the options of [training](#training), these are new or differ.\n")
        listed = [flag for own in shared or [] for flag in flags(options_of(own)).values()]
        parts += section(commands, listed)
    return "\n".join(parts)


if __name__ == "__main__":
    print(page(), end="")
