"""The stages of a recipe, with the settings and files that each is known to depend on."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from espst.base.digests import digest_of
from espst.base.errors import InputError
from espst.kaldi.datadir import FEATURE_TABLES, table_paths
from espst.kaldi.tables import files_named, read_table
from espst.models.run_inputs import RUN_INPUTS
from espst.recipe.description import Function, Recipe
from espst.recipe.mentions import is_script, mentioned_paths

LAST_DATA_STAGE = 2

# These change no result. The files of the sets count in place of their names.
_INCIDENTAL = re.compile(
    r"(stop_)?stage|status|force|set|sweep|dict_side|held_sets|(dec_)?(ngpu|nj)|device|verbose|\w+_cmd"
    r"|resume\w*|on_change|_\w*"
    r"|BASH\w*|EPOCH\w*|S?RANDOM|SECONDS|LINENO|FUNCNAME|PIPESTATUS|PPID|IFS|PATH|TMPDIR|OLDPWD"
)
_NOT_FOR_DATA = {"test_sets", "sets", "set_folders", "dumped_sets"}
_NOT_FOR_TRAINING = {"decode_config", "decode_name", "arpa", "src_arpa"}


@dataclass(frozen=True)
class Stage:
    """One function of the recipe.

    Attributes:
        product: the file that shows that it has run. Stages with another one have another record.
    """

    recipe: Recipe
    number: int
    function: str
    title: str
    product: Path

    @property
    def is_for_data(self) -> bool:
        return self.number <= LAST_DATA_STAGE

    @property
    def is_wanted(self) -> bool:
        return int(self.recipe["stage"]) <= self.number <= int(self.recipe["stop_stage"])

    @cached_property
    def _functions(self) -> dict[str, Function]:
        return self.recipe.called_by(self.function)

    @cached_property
    def _custom_code(self) -> str:
        return "\n".join(own.body for own in self._functions.values() if own.is_custom)

    @cached_property
    def _mentioned(self) -> list[Path]:
        """The corpus, scripts and other files that the recipe's own code for this stage names."""
        return mentioned_paths(self._custom_code, self.recipe) if self.is_for_data else []

    @property
    def is_opaque(self) -> bool:
        """Whether it may read what its record lacks, so that it is run whenever it is asked for."""
        if self.number == 0:
            return all(map(is_script, self._mentioned))
        is_resumed = self.number in (3, 4) and self.recipe["resume"]
        return bool(self._custom_code or is_resumed) or self.function in ("download", "cascade")

    @property
    def is_custom(self) -> bool:
        return self.recipe.functions[self.function].is_custom

    @property
    def is_of_one_system(self) -> bool:
        """Whether it is espst's usual function, which works in `expdir` by the recipe's configs."""
        file = self.recipe.functions[self.function].file
        return not self.is_custom and file.name in ("recipe_training.sh", "recipe_decoding.sh")

    def uses(self, function: str) -> bool:
        return function in self._functions and not self._functions[function].is_custom

    def settings(self) -> dict[str, str]:
        """Return the variables that it reads, and a digest of each custom function."""
        functions = [f for f in self._functions.values() if f.is_custom or self.number]
        scripts = [
            path.read_text("utf-8", "replace") for path in self._mentioned if path.suffix == ".sh"
        ]
        used = self.recipe.used_in("\n".join([*(f.body for f in functions), *scripts]))
        left_out = (
            _NOT_FOR_DATA if self.is_for_data else _NOT_FOR_TRAINING if self.number < 5 else ()
        )
        settings = {
            k: v for k, v in used.items() if not (_INCIDENTAL.fullmatch(k) or k in left_out)
        }
        settings |= {
            f"{name}()": own.body for name, own in self._functions.items() if own.is_custom
        }
        return {k: digest_of(v.split()) if is_digested(k) else v for k, v in settings.items()}

    def inputs(self) -> list[Path]:
        """Return the files that it reads. In stages 3 to 6, its commands add their own."""
        r, sets = self.recipe, self.recipe["sets"].split()
        if self.number == 1:
            configs = (p for p in Path("conf").glob("*.conf") if p.stem not in ("slurm", "queue"))
            encoder = [Path(r["frozen"])] if r["frozen"] else []
            return [
                *self._mentioned,
                *_tables(sets),
                *_sounds(r, sets),
                *sorted(configs),
                *encoder,
                *_reused(r),
            ]
        if self.number == 2:
            dumps = [dump_of(r, name) / "feats.scp" for name in r["dumped_sets"].split()]
            texts = _tables([r["train_set"], *r["text_set"].split(), *r["dumped_sets"].split()])
            return [
                *self._mentioned,
                *texts,
                *dumps,
                *_listed_in(dumps),
                *_paths(r, "unpaired_text"),
                *_reused(r),
            ]
        if self.number in (3, 4):
            units = _paths(r, "dict", "bpemodel", "src_dict", "src_bpemodel", "unpaired_text")
            jsons = [json_of(r, f"{r[name]}.filtered") for name in ("training", "valid_set")]
            tables = _tables([*sets[:2], *r["text_set"].split()]) if self.number == 3 else ()
            return [*units, *jsons, *tables]
        if self.number == 5:
            tests = r["test_sets"].split()
            return [
                *_tables(tests),
                *_sounds(r, tests),
                *_paths(r, "decode_config", "arpa", "src_arpa"),
            ]
        return self._mentioned

    def needed_outputs(self) -> list[Path]:
        """Return the files of a data stage that training and decoding read."""
        r = self.recipe
        if self.number == 1 and r["task"] != "mt":
            return [dump_of(r, name) / "feats.scp" for name in r["dumped_sets"].split()]
        if self.number == 2:
            units = _paths(r, "dict", "bpemodel", "src_dict", "src_bpemodel", "arpa", "src_arpa")
            return [*units, *(json_of(r, name) for name in r["dumped_sets"].split())]
        return []

    def outputs(self) -> list[Path]:
        r, sets = self.recipe, self.recipe["sets"].split()
        own = [self.product, *self.needed_outputs()]
        if self.number == 0:  # with the recordings, since a path to them may cease to lead there
            tables = _tables([*sets, *r["text_set"].split()])
            return [*own, *tables, *_sounds(r, sets), *_paths(r, "unpaired_text")]
        if self.number == 1:
            features = [Path("data", name, "feats.scp") for name in r["dumped_sets"].split()]
            return [*own, *features, *_tables(r["dumped_sets"].split())]
        return own


def is_digested(setting: str) -> bool:
    """A function is too long to record, and a variable of the environment may be a password."""
    return setting.endswith("()") or (setting.isupper() and setting != "N")


def stages_of(r: Recipe) -> list[Stage]:
    """Return those that apply to the recipe's options, in order."""
    is_mt, run, training = r["task"] == "mt", Path(r["expdir"]), f"{r['training']}.filtered"
    builds = not r["experiment"]
    pretrained = run / ("asr" if r["asr_config"] else "mt") / "model.last1.avg.best"
    table: list[tuple[object, int, str, str, Path]] = [
        (not r["corpus"], -1, "download", "download", Path("downloads")),
        (True, 0, "make_data", "data", Path("data", r["train_set"], "utt2spk")),
        (
            builds and is_mt,
            1,
            "filter_by_length",
            "length filter",
            Path("data", training, "utt2spk"),
        ),
        (builds and not is_mt, 1, "make_features", "features", dump_of(r, training) / "feats.scp"),
        (builds, 2, "make_dictionary_and_json", "dictionary and JSON", json_of(r, training)),
        (
            builds and r["lmdir"],
            3,
            "train_language_model",
            "language model",
            Path(r["lmdir"], "log"),
        ),
        (builds and r["firstdir"], 3, "first_pass", "first recogniser", Path(r["first_model"])),
        (builds and (r["asr_config"] or r["mt_config"]), 3, "pretrain", "pretraining", pretrained),
        (builds, 4, "train_model", "training", run / "results/log"),
        (True, 5, "decode_and_score", "decoding and scoring", run / "summary.json"),
        (not is_mt, 6, "pack", "packing", run / "model.espst"),
        (builds and r["asr_recipe"], 6, "cascade", "cascade", run / "pack.yaml"),
    ]
    return [Stage(r, *row) for applies, *row in table if applies and row[1] in r.functions]  # type: ignore[arg-type]


def dump_of(recipe: Recipe, name: str) -> Path:
    return Path(f"{recipe['dumpdir']}/{name}{recipe['dump_suffix']}")


def json_of(recipe: Recipe, name: str) -> Path:
    return dump_of(recipe, name) / f"{recipe['json']}.json"


def _paths(recipe: Recipe, *names: str) -> list[Path]:
    return [Path(recipe[name]) for name in names if recipe[name]]


def _reused(recipe: Recipe) -> list[Path]:
    """Of a run's folder, which also changes when it is decoded, only its inputs count."""
    paths = _paths(recipe, "inputs_from")
    return [
        path / "results" / RUN_INPUTS if (path / "results").is_dir() else path for path in paths
    ]


def _tables(sets: Iterable[str]) -> Iterator[Path]:
    """Leave out the tables of features, unless a set has nothing else."""
    for folder in (Path("data", name) for name in sets):
        is_sound = (folder / "wav.scp").exists()
        yield from (p for p in table_paths(folder) if not (is_sound and p.name in FEATURE_TABLES))


def _sounds(recipe: Recipe, sets: Iterable[str]) -> list[Path]:
    """Return the recordings, or the features of a corpus that has none."""
    tables = (path for path in _tables(sets) if path.name in ("wav.scp", "feats.scp"))
    return [] if recipe["task"] == "mt" else _listed_in(tables)


def _listed_in(tables: Iterable[Path]) -> list[Path]:
    places: list[str] = []
    for table in tables:
        with suppress(InputError, OSError):  # the stage will say what is wrong
            places += read_table(table).values()
    return files_named(places)
