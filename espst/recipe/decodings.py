"""Decode a set into a run's folder, unless that is done. An earlier result moves aside."""

import logging
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from espst.base.digests import digests
from espst.base.errors import InputError
from espst.base.options import argument, flatten, option
from espst.base.origin import Origin, record_of, tell_stage
from espst.base.user_code import class_sources, user_classes
from espst.data.json_files import split_json
from espst.decoding.results import MERGED_RESULT, merge_results, result_files
from espst.devices.options import DeviceOptions
from espst.models.config import MODEL_JSON, ModelConfig
from espst.recipe.jobs import Job
from espst.recipe.launching import Launcher
from espst.recipe.moving_aside import move_decoding_aside

logger = logging.getLogger(__name__)

_INCIDENTAL = {"verbose", "ngpu", "result_label", "out", "trans_json", "recog_json", "json"}
_INCIDENTAL |= {"device"}


@dataclass(frozen=True, kw_only=True)
class DecodingOptions(DeviceOptions):
    json: Path = argument("the data.json to decode")
    folder: Path = argument("the folder for the results and logs")
    command: list[str] = argument("after --, a decoding command without its data and result")
    cmd: str = option("the launcher, with its own options", "run.pl")
    nj: int = option("jobs, on a CPU", 1, low=1)

    @property
    def is_synthesis(self) -> bool:
        return self.command[0] == "tts_decode.py"

    def words(self, data: Path) -> list[str]:
        if self.is_synthesis:
            return [*self.command, "--json", str(data), "--out", str(self.folder)]
        flag = "--recog-json" if self.command[0] == "asr_recog.py" else "--trans-json"
        return [*self.command, flag, str(data), "--result-label", f"{self.folder}/data.JOB.json"]


def run_decoding(job: Job, options: DecodingOptions) -> None:
    folder, values = options.folder, flatten(job.options)
    settings = {name: value for name, value in values.items() if name not in _INCIDENTAL}
    trained = ModelConfig.read(Path(values["model"]).with_name(MODEL_JSON)).arguments
    code = [file for name in user_classes(trained) for file in class_sources(name)]
    origin = Origin.of(folder / "decoding", settings, [*job.inputs(), *code])
    tell_stage(digests(job.configs()), {})
    if origin.is_current():
        print(f"{folder} is up to date")
        return
    own_class = trained.get("model_module") if code else None
    if options.is_synthesis or not _is_finished(folder):  # a wav.scp names its own folder
        earlier = move_decoding_aside(folder) if _is_finished(folder) else None
        _launch(options, own_class)
    else:  # so that the earlier result stays in place if this one fails
        _launch(
            replace(options, folder=(new := folder.with_name(f"{folder.name}.next"))), own_class
        )
        earlier = move_decoding_aside(folder)
        new.rename(folder)
    origin.write(_results(folder))
    if earlier and (options.is_synthesis or not _merge_if_same(earlier, folder)):
        logger.info("the earlier decoding is now %s", earlier)


def _is_finished(folder: Path) -> bool:
    is_whole = (folder / MERGED_RESULT).exists() or record_of(folder / "decoding").exists()
    return is_whole or any(folder.glob("data.*.json")) > any(folder.glob(".data.*.journal"))


def _launch(options: DecodingOptions, own_class: str | None) -> None:
    folder, launcher = options.folder, Launcher(options.cmd, options)
    flags = [*launcher.device_flags(), *(["--model-module", own_class] if own_class else [])]
    if options.is_synthesis:
        launcher.launch([folder / "decode.log", *options.words(options.json), *flags])
        return
    count = options.nj if launcher.is_on_cpu else 1
    split_json(options.json, count)
    journals = {folder / f".data.{number + 1}.json.journal" for number in range(count)}
    for pattern in ("data.*.json", ".data.*.journal", "log/decode.*.log"):
        for unfinished in set(folder.glob(pattern)) - journals:
            unfinished.unlink()
    part = options.json.parent / f"split{count}utt/{options.json.stem}.JOB.json"
    array = f"JOB=1:{count}", folder / "log/decode.JOB.log"
    launcher.launch([*array, *options.words(part), *flags])
    for log in sorted(folder.glob("log/decode.*.log")):
        lines = log.read_text("utf-8", "replace").splitlines(keepends=True)
        sys.stderr.writelines(line for line in lines if line.startswith("WARNING"))


def _results(folder: Path) -> Sequence[Path]:
    return [*result_files(folder), *sorted(folder.glob("wav/*.wav"))]


def _merge_if_same(earlier: Path, folder: Path) -> bool:
    """Drop a decoding whose results the new one repeats, but keep the user's files in it."""
    try:
        old, new = merge_results(earlier), merge_results(folder)
    except InputError:
        return False
    if old.keys() != new.keys() or any(new[key] | own != new[key] for key, own in old.items()):
        return False
    for entry in earlier.iterdir():
        is_result = entry.name.lstrip(".").startswith(("data.", "scores."))
        if not (is_result or (folder / entry.name).exists()):
            entry.rename(folder / entry.name)
    shutil.rmtree(earlier)
    return True
