"""Write a corpus as other toolkits ship theirs. Each writer returns the path to give."""

import csv
import gzip
import json
import shutil
import zipfile
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import soundfile
from pyarrow import parquet


class Row(NamedTuple):
    audio: Path
    transcript: str
    translation: str
    speaker: str

    @property
    def info(self):
        return soundfile.info(self.audio)


def write(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    content = "".join(f"{json.dumps(own) if isinstance(own, dict) else own}\n" for own in lines)
    path.write_bytes(gzip.compress(content.encode()) if path.suffix == ".gz" else content.encode())


def write_rows(path, rows, **dialect):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, **dialect).writerows(rows)


def copied(rows, folder):
    folder.mkdir(parents=True, exist_ok=True)
    return [row._replace(audio=Path(shutil.copy(row.audio, folder))) for row in rows]


def table(sets, folder):
    rows = ([*row, name] for name, own in sets.items() for row in own)
    write_rows(folder / "table.csv", [[*Row._fields, "split"], *rows])
    return folder / "table.csv"


def must_c(sets, folder):
    for name, rows in sets.items():
        own = folder / "mdw-fr/data" / (name := name.replace("test", "tst-COMMON"))
        fields = "duration: {0.info.duration:.6f}, offset: 0.000000, rW: 3, speaker_id: {0.speaker}"
        lines = (f"- {{{fields.format(row)}, wav: {row.audio.name}}}" for row in rows)
        write(own / f"txt/{name}.yaml", lines)
        write(own / f"txt/{name}.mdw", (row.transcript for row in copied(rows, own / "wav")))
        write(own / f"txt/{name}.fr", (row.translation for row in rows))
    return folder


def _fairseq(sets, folder, place):
    dialect = {"delimiter": "\t", "quoting": csv.QUOTE_NONE, "escapechar": "\\"}
    for name, rows in sets.items():
        cells = (
            [r.audio.stem, place(r), r.info.frames, r.translation, r.speaker, r.transcript]
            for r in rows
        )
        headings = ["id", "audio", "n_frames", "tgt_text", "speaker", "src_text"]
        write_rows(folder / f"{name}_st.tsv", [headings, *cells], **dialect)
        write_rows(folder / f"{name}_asr.tsv", [headings[:4], ["x", "gone.wav", 1, "x"]], **dialect)
    return folder


def fairseq(sets, folder):
    return _fairseq(sets, folder, lambda row: f"{row.audio}:0:{row.info.frames}")


def fairseq_zip(sets, folder):
    folder.mkdir(parents=True)
    with zipfile.ZipFile(folder / "flac.zip", "w") as archive:
        for row in (row for rows in sets.values() for row in rows):
            archive.write(row.audio, row.audio.name)

    def place(row):
        own = archive.getinfo(row.audio.name)
        return f"flac.zip:{own.header_offset + 30 + len(own.filename)}:{own.file_size}"

    return _fairseq(sets, folder, place)


def nemo(sets, folder):
    def records(row):
        clip = {"audio_filepath": str(row.audio), "duration": round(row.info.duration, 2)}
        clip |= {"speaker": row.speaker, "source_lang": "mdw"}
        yield clip | {"taskname": "asr", "target_lang": "mdw", "answer": row.transcript}
        yield clip | {"taskname": "ast", "target_lang": "fr", "answer": row.translation}

    for name, rows in sets.items():
        write(folder / f"{name}_manifest.json", (own for row in rows for own in records(row)))
    return folder


def cut(row, start=0, duration=None):
    seconds, key = row.info.duration, row.audio.stem
    times = {"id": key, "start": 0, "duration": duration or seconds, "channel": 0}
    texts = {"text": row.transcript, "custom": {"translated_text": {"fr": row.translation}}}
    sources = [{"type": "file", "channels": [0], "source": str(row.audio)}]
    return times | {
        "start": start,
        "supervisions": [times | texts | {"recording_id": key, "speaker": row.speaker}],
        "recording": {"id": key, "sources": sources, "duration": seconds},
        "type": "MonoCut",
    }


def lhotse(sets, folder):
    for name, rows in sets.items():
        write(folder / f"mboshi_cuts_{name}.jsonl.gz", map(cut, rows))
    return folder


def common_voice(sets, folder):
    """CoVoST 2's table gives the translations."""
    rows = [(name, row) for name, own in sets.items() for row in copied(own, folder / "mdw/clips")]
    lines = [f"{row.speaker}\t{row.audio.name}\t{row.transcript}\t2" for _, row in rows]
    write(folder / "mdw/validated.tsv", ["client_id\tpath\tsentence\tup_votes", *lines])
    lines = [f"{row.audio.name}\t{row.translation}\t{name}" for name, row in rows]
    write(folder / "covost_v2.mdw_fr.tsv", ["path\ttranslation\tsplit", *lines])
    return folder


def audio_folder(sets, folder):
    for name, rows in sets.items():
        own = folder / "data" / name.replace("dev", "validation")
        cells = ([row.audio.name, *row[1:]] for row in copied(rows, own))
        write_rows(
            own / "metadata.csv",
            [["file_name", "transcription", "translation", "speaker_id"], *cells],
        )
    return folder


def parquet_files(sets, folder):
    (folder / "data").mkdir(parents=True)
    for name, rows in sets.items():
        sounds = ({"bytes": row.audio.read_bytes(), "path": row.audio.name} for row in rows)
        records = [
            {
                "audio": sound,
                "sentence": row.transcript,
                "translation": row.translation,
                "client_id": row.speaker,
            }
            for row, sound in zip(rows, sounds, strict=True)
        ]
        parquet.write_table(
            pa.Table.from_pylist(records), folder / f"data/{name}-00000-of-00001.parquet"
        )
    return folder


FORMS = must_c, fairseq, fairseq_zip, nemo, lhotse, common_voice, audio_folder, parquet_files
