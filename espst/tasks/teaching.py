"""Load a teacher for distillation, and check that it can read the student's data."""

from pathlib import Path

from espst.base.errors import InputError
from espst.models.distillation import Teacher
from espst.models.seq2seq import Seq2Seq
from espst.models.trained import Trained, load_trained
from espst.tasks.datasets import Datasets
from espst.tasks.seq2seq_options import TeacherOptions


def load_teacher(path: Path, options: TeacherOptions, student: Seq2Seq, data: Datasets) -> Teacher:
    trained = load_trained(path, None, allowed=student.network.options.model_module)
    if problem := _mismatch(trained, student, data):
        raise InputError(f"--teacher: {path} {problem}")
    return Teacher(trained.model, options.teacher_weight, options.teacher_temperature)


def _mismatch(teacher: Trained, student: Seq2Seq, data: Datasets) -> str | None:
    model, description, _ = teacher
    if model.task == "asr":
        return "is a recogniser; give an MT or ST model"
    if description.dictionary.tokens != data.dictionary.tokens:
        return "has another vocabulary; train it with this dictionary"
    if model.multilingual != student.multilingual:
        return "differs in `multilingual`; give both models the same"
    if model.task == "st":
        fits = student.task == "st" and description.features == data.width
        return None if fits else "reads other features than this data has; give a text translator"
    if not data.train.utterances.column("source").all():
        return "translates text, and some utterances have no transcript; give an ST teacher"
    tokens = data.width if student.task == "mt" else len(data.transcripts)
    theirs, ours = description.source, data.source
    if description.features != tokens or (theirs and ours and theirs.tokens != ours.tokens):
        return "has another source vocabulary; train it with this data's"
    return None
