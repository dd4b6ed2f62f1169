"""Find how the spectra of data.json files were made."""

from espst.audio.levels import Analysis
from espst.base.errors import InputError
from espst.data.data_json import DataJson
from espst.data.inputs import file_of


def analysis_of(*sets: DataJson) -> Analysis:
    """The sets must not be empty."""
    archives = dict.fromkeys(file_of(u.location, u.filetype) for s in sets for u in s.utterances)
    (analysis, first), *others = {Analysis.of_archive(own): own for own in archives}.items()
    if others:
        raise InputError(
            f"{first} and {others[0][1]} were made with different settings; "
            "run `espst make_spectra` with one spectra.conf"
        )
    return analysis
