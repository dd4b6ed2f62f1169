"""The options of reading a corpus."""

from dataclasses import dataclass
from pathlib import Path

from espst.base.options import option


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """A table"""

    columns: tuple[str, ...] = option(
        "headings that espst does not know, as in audio=Fichier,translation=Français", (), bare=True
    )
    encoding: str | None = option("its code page, such as cp1252, if it is not Unicode", None)


@dataclass(frozen=True, kw_only=True)
class ReadingOptions(TableOptions):
    """What to read of a corpus"""

    transcript_tier: str | None = option("a tier's name, a pattern such as tx@*, or a type", None)
    translation_tier: str | None = option("likewise, for the translations", None)
    tasks: tuple[str, ...] = option(
        "st learns from translations, and asr from transcripts; by default what the corpus has",
        (),
        choices=("st", "asr"),
    )

    @property
    def translates(self) -> bool:
        return self.tasks != ("asr",)

    @property
    def transcribes(self) -> bool:
        """Whether a row with only a transcript is of use."""
        return self.tasks != ("st",)


@dataclass(frozen=True, kw_only=True)
class ExtraOptions:
    """What else there is to learn from"""

    text: list[Path] | None = option(
        "text with no speech: sentence pairs, word lists, or text in either language", None
    )
    untranscribed: list[Path] | None = option("recordings with no text, or folders of them", None)
    start: Path | None = option(
        "a pack to start from; no row that it has learnt is held out", None, aliases=("--from",)
    )
