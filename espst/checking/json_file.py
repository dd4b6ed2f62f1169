"""Check a data.json, and every input that it names."""

import functools
from itertools import zip_longest

from espst.audio.recordings import Recording
from espst.base.errors import InputError
from espst.base.json_stream import JsonStream
from espst.base.paths import locator
from espst.checking import findings
from espst.checking.content import FRAMES_A_SECOND, UtteranceChecker
from espst.checking.options import CheckOptions
from espst.data.data_json import DictionaryCheck, parse_utterance, stream_utts
from espst.data.inputs import NO_FEATURES, read_input
from espst.data.utterances import Utterance
from espst.text.dictionary import UNKNOWN, Dictionary
from espst.text.normalise import split_at_spaces

_UNKNOWN_ID = 1


def check_json(options: CheckOptions) -> findings.Findings:
    checker, count = UtteranceChecker(options), 0
    malformed = functools.partial(checker.found.add, findings.MALFORMED)
    locate = locator(options.data)
    fits = [
        DictionaryCheck(Dictionary.read(path), path) if path else None
        for path in (options.dict, options.src_dict or options.dict)
    ]
    try:
        for key, entry in stream_utts(JsonStream(options.data), {}, malformed):
            count += 1
            try:
                utterance = parse_utterance(key, entry, speech=bool(entry.get("input")))
                utterance.location = locate(utterance.location)
            except ValueError as error:
                malformed(f"{key}: {error}")
            else:
                _check_input(utterance, checker)
                _check_outputs(utterance, checker)
                # MT's source may have a dictionary that was not given.
                outputs = 2 if utterance.location or options.src_dict else 1
                _check_ids(utterance, checker, fits[:outputs])
    except InputError as error:  # nothing after a JSON syntax error can be read
        malformed(error)
    if not count and not checker.found.problems:
        malformed(f"{options.data}: holds no utterances")
    return checker.finish(count)


def _check_input(utterance: Utterance, checker: UtteranceChecker) -> None:
    key, shape = utterance.id, list(utterance.shape)
    if not utterance.location:
        return
    if utterance.filetype == NO_FEATURES:
        checker.length(key, 0)
        return
    try:
        content = read_input(utterance.location, utterance.filetype)
    except InputError as error:
        checker.found.add(findings.UNREADABLE, f"{key}: {error}")
        return
    if isinstance(content, Recording):
        checker.length(key, int(content.seconds * FRAMES_A_SECOND))
        checker.features(key, content.samples[:, None])
        return
    checker.length(key, len(content))
    checker.features(key, content)
    if len(content) != shape[0]:  # the width may be that after preprocessing
        checker.found.add(findings.STALE, f"{key}: has the shape {[*content.shape]}, not {shape}")


def _check_outputs(u: Utterance, checker: UtteranceChecker) -> None:
    for name, text in (("target1", u.target), ("target2", u.source)):
        if text:
            written = str(text.entry.get("text", text.tokenid))
            checker.text(name, u.id, written if text.ids else "")
            tokens = split_at_spaces(str(text.entry.get("token", "")))
            pairs = zip_longest(text.ids, tokens, fillvalue=UNKNOWN)
            unknown = [str(token) for index, token in pairs if index == _UNKNOWN_ID]
            checker.tokens(name, len(text.ids), unknown)
    checker.transcript(u.id, (u.source or u.target).ids)


def _check_ids(
    u: Utterance, checker: UtteranceChecker, checks: list[DictionaryCheck | None]
) -> None:
    try:
        for fits, text in zip(checks, (u.target, u.source), strict=False):
            if fits:
                fits(text)
    except ValueError as error:
        checker.found.add(findings.OTHER_DICTIONARY, f"{u.id}: {error}")
