"""Synthesise a data.json's texts, or vocode its spectrograms, into a data directory of WAVs."""

import functools
import logging
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm

from espst.audio.preprocess import Preprocess
from espst.base.errors import InputError, first_few
from espst.base.formats import check_version
from espst.base.json_stream import read_json
from espst.base.paths import as_stored
from espst.base.writing import atomic_open, safe_file_name, write_json
from espst.data.batch import BatchReader
from espst.data.data_json import DataJson, read_utts
from espst.data.utterances import Utterance
from espst.decoding.results import MERGED_RESULT
from espst.kaldi.tables import write_table
from espst.tts.options import SynthesisOptions
from espst.tts.spectrogram import spectrogram_options_of
from espst.tts.vocoder import Vocoder
from espst.tts.voice import CAPPED, Speech, Voice

logger = logging.getLogger(__name__)

_FORMAT = 1

Jobs = Mapping[str, Callable[[], Speech]]


def synthesis_jobs(
    voice: Voice, path: Path, speaker: str | None, options: SynthesisOptions
) -> Jobs:
    """Return a job for each utterance, in its own speaker's voice unless `speaker` is given."""
    voice.check(options)
    chosen, unknown = voice.speaker(speaker), {}

    def job(key: str, entry: Mapping[str, Any]) -> Callable[[], Speech]:
        try:
            own = speaker is None and voice.model.corpus.speakers
            number = voice.speaker(entry.get("utt2spk")) if own else chosen
        except InputError as error:
            raise InputError(f"{path}: {key}: {error} as --speaker") from None
        text = voice.tokenise(_text(entry, f"{path}: {key}"))
        unknown.update(dict.fromkeys(text.unknown, key))
        if not text.pieces:
            logger.warning("%s: %s has nothing to say, and will be silent", path, key)
        return lambda: voice.synthesise(text, number, options)

    jobs = {key: job(key, entry) for key, entry in read_utts(path)["utts"].items()}
    if unknown:
        places = first_few([f"{character!r} in {key}" for character, key in unknown.items()], 10)
        logger.warning("%s: the model has not learnt to read %s; left out", path, places)
    return jobs


def _text(entry: Mapping[str, Any], where: str) -> str:
    match entry:
        case {"output": [{"text": str(text)}, *_]}:
            return text
    raise InputError(f"{where}: its first output has no `text`; make the file with data2json.sh")


def resynthesis_jobs(vocoder: Vocoder, path: Path, options: SynthesisOptions) -> Jobs:
    """Copy synthesis: vocode the true mel spectrograms, an upper bound for any synthesiser."""
    data = DataJson.read(path)
    if data.utterances and spectrogram_options_of(data) != vocoder.corpus.spectrogram:
        raise InputError(f"{path}: has other spectra than the vocoder's; use one spectra.conf")
    reader = BatchReader(path, Preprocess(), vocoder.corpus.spectrogram.bins)

    @torch.inference_mode()
    def speech(utterance: Utterance) -> Speech:
        batch, skipped = reader.read([utterance])
        if batch is None:
            raise InputError(f"{path}: {utterance.id} {skipped[utterance.id]}; remove it")
        mel = vocoder.spectra.mel(batch.speech.values[0].to(vocoder.output.weight.device))
        return Speech(vocoder.spectra.griffin_lim(vocoder.convert(mel), options), capped=False)

    return {u.id: functools.partial(speech, u) for u in data.utterances}


def real_time_factor(folder: Path) -> float | None:
    """Return the real-time factor of the synthesis that wrote `folder`, or None if none did."""
    match (path := folder / MERGED_RESULT).is_file() and read_json(path):
        case {"synthesis": dict(synthesis)}:
            factor = upgrade(synthesis, path).get("rtf")
            return factor if isinstance(factor, float) else None
    return None


def upgrade(synthesis: dict[str, object], path: Path) -> dict[str, object]:
    """Upgrade a data.json's `synthesis` entry of any format version to the current one."""
    check_version(synthesis.get("format"), _FORMAT, path)
    return synthesis


def _write_result(folder: Path, results: Mapping[str, Mapping[str, Any]], rtf: float) -> None:
    synthesis = {"format": _FORMAT, "rtf": rtf}
    write_json(folder / MERGED_RESULT, {"synthesis": synthesis, "utts": results})
    write_table(folder / "wav.scp", {key: result["wav"] for key, result in results.items()})


def synthesise(jobs: Jobs, folder: Path) -> None:
    """Write wav/ID.wav for each, and then the result and wav.scp."""
    taken = [name for name in ("wav.scp", "wav", MERGED_RESULT) if (folder / name).exists()]
    if taken and real_time_factor(folder) is None:
        raise InputError(f"{folder}: has a {taken[0]} of its own; give another --out")
    _write_result(folder, {}, 0.0)  # so that an interrupted run leaves a folder known to be ours
    results, spent, seconds = {}, 0.0, 0.0
    for key, job in tqdm(sorted(jobs.items()), unit="utterance", disable=None, leave=False):
        started = time.perf_counter()
        recording, capped = job()
        spent += time.perf_counter() - started
        seconds += recording.seconds
        with atomic_open(wav := as_stored(folder) / "wav" / f"{safe_file_name(key)}.wav") as file:
            file.write(recording.wav())
        results[key] = {"wav": str(wav), "seconds": round(recording.seconds, 3), "capped": capped}
    rtf = round(spent / seconds, 4) if seconds else 0.0
    _write_result(folder, results, rtf)
    logger.info("%s: %.1f s of speech, at a real-time factor of %.3f", folder, seconds, rtf)
    if cut := [key for key, result in results.items() if result["capped"]]:
        logger.warning("%s: %s; raise --length-cap, or train further", first_few(cut), CAPPED)
