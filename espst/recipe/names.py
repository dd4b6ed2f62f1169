"""Check a recipe's options, and derive the variables that its stages use, in ESPnet1's manner."""

import re
import shlex
from pathlib import Path

from espst.base.config import entries, read_yaml
from espst.base.errors import InputError
from espst.base.options import build
from espst.base.paths import STATE
from espst.devices.options import DeviceOptions
from espst.recipe.description import Recipe
from espst.recipe.settings import Settings, sweep_points

_WHOLE = "stage", "stop_stage", "seed", "n_average", "n_models", "dec_nj", "ngpu", "dec_ngpu"
# What the lists of the recipes that compare systems may hold.
_CHOICES = {
    "task": ("st", "asr", "mt"),
    "on_change": ("restart", "warm", "continue", "refuse"),
    "systems": ("transformer", "fastspeech", "deepvoice3"),
    "methods": ("adversarial", "eodm", "pseudo_label"),
}
_INITIALISED = {"enc_init_mods": "encoder,ctc", "dec_init_mods": "encoder_upper=encoder,decoder"}

Names = dict[str, str]


def name_recipe(recipe: Recipe) -> tuple[Recipe, Names]:
    """Check the options. Return the recipe with `--set` and the derived variables, and those."""
    _check_options(recipe)
    changed = dict((settings := Settings.of(recipe)).recipe)
    _check_options(recipe := recipe.with_variables(changed))
    derived = changed | derive_names(recipe)
    if settings.decoding:
        settings.write_decode_config(Path(recipe["decode_config"]), Path(derived["decode_config"]))
    return recipe.with_variables(derived), derived


def _check_options(recipe: Recipe) -> None:
    for name in _WHOLE:
        if not re.fullmatch(r"-?[0-9]+" + "|" * name.endswith("ngpu"), recipe[name]):
            raise InputError(f"{flag_of(name)} takes a whole number, not {recipe[name]!r}")
    build(DeviceOptions, {"device": recipe["device"]})
    for name, choices in _CHOICES.items():
        is_read = name in ("task", "on_change") or _uses(recipe, "train_model", name, built_in=True)
        if is_read and (wrong := [word for word in recipe[name].split() if word not in choices]):
            raise InputError(f"{flag_of(name)} takes {', '.join(choices)}, not {wrong[0]!r}")
    for message, is_wrong in _conflicts(recipe).items():
        if is_wrong:
            raise InputError(message)


def flag_of(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _uses(recipe: Recipe, function: str, name: str, built_in: bool = False) -> bool:
    own = recipe.functions[function]
    return name in recipe.used_in(own.body) and not (built_in and own.is_custom)


def _conflicts(r: Recipe) -> dict[str, object]:
    is_synthesis = _uses(r, "train_model", "systems", built_in=True)
    return {
        "--n-models must be at least 1": int(r["n_models"]) < 1,
        "--asr-config and --mt-config are for ST with transcripts; give them as ''": (
            (r["asr_config"] or r["mt_config"]) and not (r["task"] == "st" and r["src_lang"])
        ),
        "--asr-model and --mt-model replace pretraining; give its config as ''": (
            (r["asr_config"] and r["asr_model"]) or (r["mt_config"] and r["mt_model"])
        ),
        "--pretrained has no pitch; give --pitch false": r["pretrained"] and r.is_true("pitch"),
        "--fine-tune needs a model; give --pretrained": r.is_true("fine_tune")
        > bool(r["pretrained"]),
        "--pretrained-model has its own encoder; remove --pretrained": (
            _speech_model(r) and r["pretrained"]
        ),
        "a pretrained translator has its own pieces; give --bpemode bpe and --src-bpemode": (
            r["pretrained_model"] != _speech_model(r)
            and (r["bpemode"] == "char" or not r["src_bpemode"])
        ),
        "--src-ngram-order is for a model that --asr-config joins; in ASR, give --ngram-order": (
            r["src_ngram_order"] and r["task"] != "st"
        ),
        "--piece-seconds needs --first-config, and --filetype mat": (
            r["piece_seconds"] and not (r["first_config"] and r["filetype"] == "mat")
        ),
        "--first-config is for speech with transcripts; give it as ''": (
            r["first_config"] and (r["task"] == "mt" or not r["src_lang"])
        ),
        "--resume takes a snapshot only with --n-models 1": (
            r["resume"] not in ("", "none") and int(r["n_models"]) > 1
        ),
        "--experiment is for a recipe of one system; give the folder to `espst pack` instead": (
            r["experiment"] and not _uses(r, "decode_and_score", "experiment")
        ),
        "--set and --sweep need the usual stage 4; edit the configs, or copy the recipe": (
            (r.values_of("set") or r.values_of("sweep"))
            and "$train_flags" not in r.functions["train_model"].body
        ),
        "--trim-silence is for ST and ASR; give it as false": (
            r.is_true("trim_silence") and (is_synthesis or r["task"] == "mt")
        ),
        "--speeds would change the voices; give it as ''": is_synthesis and r["speeds"],
        "each system has its own config and folder; edit conf/SYSTEM.yaml, or copy the recipe": (
            is_synthesis and (r["tag"] or {"train_config", "train_config2"} & {*r.given})
        ),
    }


def derive_names(recipe: Recipe) -> Names:
    """Return the variables to set. Each step can use those of the steps before it."""
    names: Names = {}
    of_data = _sets, _features, _texts, _dictionaries, _first_pass
    for step in (_devices, *of_data, _training, _experiment, _settings, _earlier_run):
        names |= step(recipe.with_variables(names))
    if broken := [value for value in names.values() if "\n" in value]:
        raise InputError(f"{broken[0]!r}: a name cannot hold a line break; correct the options")
    return names | {"state": str(STATE / names["expname"].replace("/", "_"))}


def _if(condition: object, text: str) -> str:
    return text if condition else ""


def _devices(r: Recipe) -> Names:
    dec_ngpu = r["dec_ngpu"] or (r["ngpu"] and str(min(int(r["ngpu"]), 1)))
    return {"dec_ngpu": dec_ngpu, "device": r["device"] or _if(r["ngpu"] == dec_ngpu == "0", "cpu")}


def _sets(r: Recipe) -> Names:
    trimmed = r["train_set"] + _if(r.is_true("trim_silence"), "_trim")
    training = trimmed + _if(r["speeds"], "_sp")
    unpaired = _if(r["unpaired_set"], r["unpaired_set"] + _if(r["speeds"], "_sp"))
    sets = " ".join(r[name] for name in ("train_set", "valid_set", "test_sets", "unpaired_set"))
    filtered = [f"{name}.filtered" for name in (training, r["valid_set"])]
    return {
        "trimmed_set": trimmed,
        "training": training,
        "learnt_set": training + (ending := ".cut" if r["piece_seconds"] else ".filtered"),
        "checked_set": r["valid_set"] + ending,
        # A text translator gains nothing from the copies at other speeds.
        "paired_set": f"{training}.cut" if r["piece_seconds"] else r["train_set"],
        "held_sets": ",".join(f"data/{name}" for name in [r["valid_set"], *r["test_sets"].split()]),
        "unpaired": unpaired,
        "sets": sets,
        "set_folders": " ".join(f"data/{name}" for name in sets.split()),
        "dumped_sets": " ".join([*filtered, r["test_sets"], _if(unpaired, f"{unpaired}.filtered")]),
    }


def _slug(model: str) -> str:
    return re.sub(rb"[^A-Za-z0-9.-]", b"_", model.encode()).decode()


def _speech_model(r: Recipe) -> str:
    """Return the pretrained model, unless it is a translator of text."""
    return _if(r["task"] != "mt" and not r["asr_config"], r["pretrained_model"])


def _features(r: Recipe) -> Names:
    tuned = _if(r.is_true("fine_tune"), r["pretrained"])
    frozen = _if(not tuned, r["pretrained"])
    whole = _speech_model(r)
    parts = _slug(r["pretrained"] or whole), r["pretrained_layers"].replace(",", "+")
    encoder = _if(
        r["pretrained"] or whole,
        "".join(f"_{part}" for part in parts if part) + _if(tuned, "_tuned"),
    )
    fbank = "make_fbank_pitch" if r.is_true("pitch") else "make_fbank"
    step = "1" if frozen else r["frames_a_step"] or "4"  # frames for each of the encoder's
    return {
        "tuned": tuned,
        "frozen": frozen,
        "encoder_name": encoder,
        "extractor": "make_waveforms" if tuned or whole else "make_pretrained" if frozen else fbank,
        "preprocess_config": _if(not (tuned or whole), r["preprocess_config"]),
        "speech_model": whole,
        "frames_a_step": step,
        "ctc_step": step if r["src_lang"] and not whole else "0",  # CTC learns transcripts alone
        "no_feat": str(r["task"] == "mt").lower(),
        "dump_suffix": _if(r["task"] != "mt", f"/delta{r['do_delta']}{encoder}"),
    }


def _texts(r: Recipe) -> Names:
    target = _if(r["tgt_lang"], f"text.{r['tgt_case']}.{r['tgt_lang']}")
    source = _if(r["src_lang"], f"text.{r['src_case']}.{r['src_lang']}")
    is_asr = r["task"] == "asr"
    own_units = _if(source and not is_asr, r["src_bpemode"])
    folders = [f"data/{r[name]}" for name in ("train_set", "text_set") if r[name]]

    def tables(*names: str) -> str:
        return " ".join(f"{folder}/{name}" for name in names if name for folder in folders)

    side = "target" if own_units or not source else "source" if is_asr and not target else "both"
    return {
        "text_folders": " ".join(folders),
        "source_tables": tables(source),
        "output_tables": tables(source if is_asr else target),
        "dict_tables": tables(target, _if(not own_units, source)),
        "target_text": target,
        "source_text": source,
        "src_bpemode": own_units,
        "dict_side": side,
        "untranscribed": _if(not source, "true"),
        "output_text": source if is_asr else target,
        "output_side": "transcript" if is_asr else "translation",
        "decoder": "asr_recog.py" if is_asr else f"{r['task']}_trans.py",
    }


def _units(training: str, mode: str, pieces: str, case: str) -> Names:
    is_char = mode == "char"
    folder, units = ("data/lang_1char", "char") if is_char else ("data/lang_1spm", mode + pieces)
    stem = f"{folder}/{training}" + _if(not is_char, f"_{units}")
    return {
        "units": units,
        "dict": f"{stem}_units_{case}.txt",
        "bpemodel": _if(not is_char, f"{stem}_{case}.model"),
        "nlsyms": f"{folder}/non_lang_syms_{case}.txt",
    }


def _dictionaries(r: Recipe) -> Names:
    """The transcripts share the translations' dictionary, unless they have units of their own."""
    pieces = f"_{_slug(r['pretrained_model'])}" if r["pretrained_model"] else r["nbpe"]
    target = source = _units(r["training"], r["bpemode"], pieces, r["tgt_case"])
    units = target["units"]
    if r["src_bpemode"]:
        source = _units(r["training"], r["src_bpemode"], r["src_nbpe"], f"{r['src_case']}.src")
        units += f"_{source['units']}"
    names = target | {f"src_{name}": value for name, value in source.items()}
    for side in ("", "src_"):
        order, stem = r[f"{side}ngram_order"], names[f"{side}dict"].removesuffix(".txt")
        names[f"{side}arpa"] = _if(order, f"{stem}.{side}{order}gram.arpa")
    return names | {"units": units, "json": f"data_{units}.{r['src_case']}_{r['tgt_case']}"}


def _first_pass(r: Recipe) -> Names:
    """The first recogniser serves every experiment on the same features and units."""
    name = (
        f"{r['training']}_first_{Path(r['first_config']).stem}_{r['src_units']}{r['encoder_name']}"
    )
    folder = _if(r["first_config"], f"exp/{name}")
    dump = f"{r['dumpdir']}/{r['unpaired']}.filtered{r['dump_suffix']}"
    return {
        "firstdir": folder,
        "first_model": _if(folder, f"{folder}/asr/model.last1.avg.best"),
        "labelled_json": _if(folder and r["unpaired"], f"{folder}/labels/train.json"),
        "unpaired_json": _if(r["unpaired"], f"{dump}/{r['json']}.json"),
        "unpaired_copies": _if(r["speeds"], f"data/{r['unpaired']}/utt2uniq"),
        "labeller": "asr_recog.py" if folder else r["decoder"],
        "label_lm": r["src_arpa" if folder and r["task"] == "st" else "arpa"],
    }


def _training(r: Recipe) -> Names:
    is_ranked = r.is_true("use_valbest_average") and int(r["n_average"])
    configs = [Path(r[name]) for name in ("train_config", "train_config2") if r[name]]
    initialised = dict(_INITIALISED)
    for path in filter(Path.is_file, configs if r["asr_config"] or r["mt_config"] else ()):
        for key, node in entries(path, read_yaml(path)).items():
            if (name := key.replace("-", "_")) in initialised:
                is_list = isinstance(node.value, list)
                initialised[name] = ",".join(n.value for n in node.value) if is_list else node.value
    return initialised | {
        "members": " ".join(str(number + 1) for number in range(int(r["n_models"]))),
        "ranking": _if(is_ranked, r["metric"]),
        "resume_pretraining": _if(r["resume"] == "none", "none"),  # a snapshot is stage 4's
    }


def _experiment(r: Recipe) -> Names:
    def stem(option: str) -> str:
        return Path(r[option]).stem

    model = r["units"].removesuffix(r["encoder_name"]) + r["encoder_name"]  # Whisper names both
    parts = [stem("train_config"), stem("train_config2"), model]
    parts += [_if(r.is_true("do_delta"), "delta"), stem("preprocess_config")]
    parts += [_if(r["asr_model"], "asrtrans"), _if(r["mt_model"], "mttrans")]
    parts += [_if(r["inputs_from"], "reused")]
    name = f"{r['training']}_{r['tgt_case']}_pytorch_{r['tag'] or '_'.join(filter(None, parts))}"
    lm = f"exp/{r['train_set']}_lm_pytorch_{stem('lm_config')}_{r['units']}"
    return {
        "expname": name,
        "expdir": f"exp/{name}",
        "lmdir": _if(r["lm_config"], lm),
        "decode_name": stem("decode_config"),
    }


def _settings(r: Recipe) -> Names:
    """A run with other settings has a folder of its own, so stage 4 must bring its pretraining."""
    settings, is_pretrained = Settings.of(r), r["asr_config"] or r["mt_config"]
    decode_name = r["decode_name"] + settings.decoding_suffix
    names = {
        "expname": r["expname"] + settings.run_suffix,
        "expdir": r["expdir"] + settings.run_suffix,
        "train_flags": f"{_after_first_pass(r)} {settings.training_flags(r)}".strip(),
        "decode_name": decode_name,
        "is_sweep": str(bool(sweep_points(r))).lower(),
    }
    if settings.decoding:
        names["decode_config"] = f"exp/conf/{decode_name}.yaml"
    if settings.run_suffix and is_pretrained and int(r["stage"]) == 4:
        names["stage"] = "3"
    return names


def _after_first_pass(r: Recipe) -> str:
    """In ASR, the model of stage 4 is the recogniser that follows the first."""
    own = {"--init": r["first_model"], "--train-json": r["labelled_json"]}
    return _if(r["task"] == "asr", shlex.join(f"{k}={v}" for k, v in own.items() if v))


def _earlier_run(r: Recipe) -> Names:
    """Point stages 5 and 6 at `--experiment`, with the models that it holds and its own dumps."""
    if not r["experiment"]:
        return {}
    folder = Path("exp", (given := Path(r["experiment"])).name)
    if not (folder / "results/model.json").is_file() or folder.resolve() != given.resolve():
        raise InputError(f"--experiment: {r['experiment']} is no run of this recipe; give exp/NAME")
    return {
        "expname": folder.name,
        "expdir": str(folder),
        "stage": str(max(int(r["stage"]), 5)),
        "n_models": r["n_models"]
        if "n_models" in r.given
        else str(len([*folder.glob("results*/")])),
        "lmdir": _if((folder / "lm").is_dir(), f"{folder}/lm"),
        "arpa": _if((folder / "ngram.arpa").is_file(), f"{folder}/ngram.arpa"),
        "src_arpa": _if((folder / "src_ngram.arpa").is_file(), f"{folder}/src_ngram.arpa"),
        "dump_suffix": f"/{folder.name}",
    }
