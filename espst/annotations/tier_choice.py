"""Decide which tiers hold the transcripts, the translations or the segments, or else ask."""

import fnmatch
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from espst.annotations.drafts import draft_name, latest_drafts
from espst.annotations.tiers import Tier, TierFile
from espst.base.errors import InputError
from espst.text.normalise import normalise

# The usual names, from Toolbox, FLEx, SayMore and Praat. Any language's code may follow.
_CODE = r"(?:[ _.(-]+[\w -]+\)?)?"
_TRANSCRIPTS = re.compile(
    rf"t|tx|txt|trs|text|phrases?|sentences?|utterances?|(transcri\w+|orthograph\w+|phrase-txt){_CODE}"
)
_TRANSLATIONS = re.compile(
    rf"f|tf|ft[a-z]{{0,3}}|(ft|(phrase )?(free[ _-]?)?translations?|tradu[cz]\w+|phrase-gls){_CODE}"
)
_WORDS = re.compile(rf"words?|wd|mots?|word-txt{_CODE}")
_OTHERS = re.compile(
    r"(ref|id|nt|notes?|comments?|remarks?|scores?|unaligned|characters|phones?|phonemes?|silences"
    r"|mb|g[aenl]|rx|ps|pos|gloss(es)?|morph\w*|word|phrase-\w+|paragraph|interlinear)\b.*"
)
_SPEAKER = re.compile(r"@.*|^.+ - (?=words|phones)|^[^_]+_(?=(phrase|word|morph)-)")
_TIERS_SHOWN = 40


class Chosen(NamedTuple):
    transcripts: list[Tier]
    translations: list[Tier]


def _family(tier: Tier) -> str:
    """Return the name that it shares with the like tiers of other speakers."""
    return _SPEAKER.sub("", normalise(tier.name)).casefold()


def matching(file: TierFile, pattern: str) -> list[Tier]:
    """Take a name, or else several with commas and wildcards, or else a tier type."""
    pattern, own = normalise(pattern), _users(file)
    parts = [part.strip().casefold().replace("[", "[[]") for part in pattern.split(",")]

    def fits(name: str) -> bool:
        return any(fnmatch.fnmatchcase(normalise(name).casefold(), part) for part in parts)

    named = [tier for tier in file.tiers if normalise(tier.name) == pattern]
    return named or [t for t in own if fits(t.name)] or [t for t in own if t.kind and fits(t.kind)]


def _users(file: TierFile) -> list[Tier]:
    return [tier for tier in file.tiers if not draft_name(tier.name)]


def _unknown(tiers: Sequence[Tier]) -> list[Tier]:
    known = _TRANSCRIPTS, _TRANSLATIONS, _WORDS, _OTHERS
    return [tier for tier in tiers if not any(own.fullmatch(_family(tier)) for own in known)]


def _usual(tiers: Sequence[Tier], names: re.Pattern[str]) -> list[Tier]:
    """A type may serve for tiers of many purposes, so one with a known name goes by that."""
    named = [tier for tier in tiers if names.fullmatch(_family(tier))]
    return named or [tier for tier in _unknown(tiers) if names.fullmatch(tier.kind.casefold())]


def _are_alike(tiers: Sequence[Tier]) -> bool:
    """Say whether they have one name but for the speaker, or else a speaker each."""
    speakers = [tier.speaker for tier in tiers]
    has_one_each = all(speakers) and len({*speakers}) == len(tiers)
    are_distinct = len({tier.name for tier in tiers}) == len(tiers)
    return has_one_each or (are_distinct and len({*map(_family, tiers)}) <= 1)


def choose_texts(
    files: Sequence[TierFile], transcript: str | None, translation: str | None, translated: bool
) -> list[Chosen]:
    """Return each file's tiers, given the patterns of any flags.

    Args:
        translated: whether translations are wanted.
    """
    for flag, pattern in (("--transcript-tier", transcript), ("--translation-tier", translation)):
        if pattern and not any(matching(file, pattern) for file in files):
            raise _asking(files, f"no tier is named {pattern}, or has that type", f"correct {flag}")
    has_usual = any(_usual(_users(file), _TRANSCRIPTS) for file in files)
    chosen = []
    for file in files:
        own = _texts(file, transcript, translation, has_usual, translated)
        if own is None:
            raise _asking(
                [file, *(other for other in files if other is not file)],
                "it is not plain which tiers to learn from",
                "give --transcript-tier, and --translation-tier if there are translations",
            )
        chosen.append(Chosen(*map(_with_speakers, own)))
    return chosen


def _texts(
    file: TierFile,
    transcript: str | None,
    translation: str | None,
    has_usual: bool,
    translated: bool,
) -> Chosen | None:
    given = [matching(file, own) if own else [] for own in (transcript, translation)]
    free = [tier for tier in _users(file) if tier.texts and tier not in given[0] + given[1]]
    translations = given[1] if translation else _usual(free, _TRANSLATIONS)
    transcripts = given[0] if transcript else _usual(free, _TRANSCRIPTS)
    unknown = [tier for tier in _unknown(free) if tier not in transcripts + translations]
    sentences = [tier for tier in unknown if not tier.has_words]
    if not (transcript or transcripts):
        guesses = [] if has_usual else sentences
        transcripts = guesses or _usual(free, _WORDS) or ([] if has_usual else unknown)
        sentences = [] if guesses else sentences
    may_be_translations = (
        translated and sentences and not (translations or transcript or translation)
    )
    is_plain = (transcript or _are_alike(transcripts)) and not may_be_translations
    if is_plain and (translation or not translated or _are_alike(translations)):
        return Chosen(transcripts, translations if translated else [])
    return None


def choose_segments(file: TierFile, pattern: str | None) -> list[Tier]:
    """Return the tiers whose annotations are to be decoded, or none if the file has no segments."""
    by_name = {tier.name: tier for tier in file.tiers}
    if pattern:
        if not (chosen := matching(file, pattern)):
            raise _asking([file], f"no tier is named {pattern}", "correct --segments-tier")
        return _with_speakers([t if t.timed_by == t.name else by_name[t.timed_by] for t in chosen])
    own = _users(file)
    timing = {tier.timed_by for tier in _usual(own, _TRANSCRIPTS)}
    tops = [tier for tier in own if not tier.has_parent and tier.annotations]
    sentences = [tier for tier in tops if not tier.has_words]
    chosen = [t for t in own if t.name in timing and t.annotations] or sentences or tops
    if not chosen:
        return latest_drafts(file.tiers)
    if not _are_alike(chosen):
        raise _asking([file], "it is not plain which tier has the segments", "give --segments-tier")
    return _with_speakers(chosen)


def _with_speakers(tiers: Sequence[Tier]) -> list[Tier]:
    """Several tiers with no speakers stand for one each, as for the Montreal Forced Aligner."""
    several = len({tier.timed_by for tier in tiers}) > 1
    return [replace(tier, speaker=tier.speaker or tier.timed_by * several) for tier in tiers]


def _asking(files: Sequence[TierFile], cause: str, mend: str) -> InputError:
    lines = _listed(tier for file in files for tier in file.tiers)
    return InputError("\n  ".join([f"{files[0].path}: {cause}; {mend}. The tiers are:", *lines]))


def _listed(tiers: Iterable[Tier]) -> list[str]:
    texts, counts = defaultdict[str, list[str]](list), defaultdict[str, int](int)
    for tier in tiers:
        name = f"{tier.name!r}" + f" (type {tier.kind!r})" * bool(tier.kind)
        texts[name] += tier.texts
        counts[name] += len(tier.annotations)
    lines = [
        f"{name}: {counts[name]} annotations, {len(own)} with text"
        + "".join(f", such as {normalise(text)[:50]!r}" for text in own[:1])
        for name, own in texts.items()
    ]
    more = len(lines) - _TIERS_SHOWN
    return [*lines[:_TIERS_SHOWN], *[f"and {more} more"] * (more > 0)] or ["none"]
