"""Checks of lengths, features and tokens, shared by data directories and data.json files."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import median

import numpy as np

from espst.base.errors import first_few
from espst.checking import findings
from espst.checking.options import CheckOptions
from espst.data.utterances import frames_for_ctc
from espst.kaldi.matrices import Matrix

FRAMES_A_SECOND = 100
_LEAST_FRAMES = 7
_TOLERATED_UNKNOWN = 0.01


class UtteranceChecker:
    """Checks one utterance at a time; `finish` adds the checks over the whole set."""

    def __init__(self, options: CheckOptions) -> None:
        self.options = options
        self.found = findings.Findings()
        self.frames: dict[str, int] = {}
        self._widths: dict[int, list[str]] = defaultdict(list)
        self._tokens: Counter[str] = Counter()
        self._unknown: dict[str, Counter[str]] = defaultdict(Counter)

    def length(self, key: str, frames: int) -> None:
        self.frames[key] = frames
        detail = f"{key}: {frames} frames, about {frames / FRAMES_A_SECOND:.2f} s"
        if frames < _LEAST_FRAMES:
            self.found.add(findings.EMPTY_INPUTS, detail)
        if frames > self.options.limits.max_frames:
            kind = findings.LONG_INPUTS if self.options.data.is_dir() else findings.TOO_LONG
            self.found.add(kind, detail)

    def features(self, key: str, features: Matrix) -> None:
        if len(features):
            self._widths[features.shape[-1]].append(key)
        if not np.isfinite(features).all():
            self.found.add(findings.NOT_FINITE, key)

    def text(self, name: str, key: str, text: str) -> None:
        if not text:
            self.found.add(findings.EMPTY_TEXTS, f"{name}: {key}")
        if len(text) >= self.options.maxchars:
            self.found.add(findings.LONG_TEXTS, f"{name}: {key}: {len(text)} characters")

    def tokens(self, name: str, count: int, unknown: Sequence[str]) -> None:
        self._tokens[name] += count
        self._unknown[name].update(unknown)

    def transcript(self, key: str, ids: Sequence[int]) -> None:
        step = self.options.subsampling
        if step and self.frames.get(key, 0) >= _LEAST_FRAMES:
            needed, there = frames_for_ctc(ids), (self.frames[key] - step + 1) // step
            if needed > there:
                self.found.add(findings.CTC_MISFITS, f"{key}: needs {needed} frames, has {there}")

    def _lengths(self) -> str:
        frames = self.frames.values()
        if not self.options.data.is_dir():  # data.json does not say how far apart its frames are
            return f"{sum(frames)} frames; {min(frames)} to {max(frames)} each"
        seconds = [own / FRAMES_A_SECOND for own in frames]
        each = f"{min(seconds):.2f} to {max(seconds):.2f} s each, median {median(seconds):.2f}"
        return f"{sum(seconds) / 3600:.2f} h; {each}"

    def finish(self, utterances: int) -> findings.Findings:
        fact = f"{self.options.data}: {utterances} utterances"
        if self.frames:
            fact += f", {self._lengths()}"
        self.found.facts.insert(0, fact)
        not_finite = self.found.problems.get(findings.NOT_FINITE, ())
        if self.frames and self.frames.keys() <= set(not_finite):
            self.found.add(findings.NOTHING_USABLE, "every one has NaN or infinite values")
        for width, keys in self._widths.items() if len(self._widths) > 1 else ():
            self.found.add(findings.WIDTHS, f"{width} dimensions: {first_few(keys)}")
        for name, total in self._tokens.items():
            self._report_unknown(name, total, self._unknown[name])
        return self.found

    def _report_unknown(self, name: str, total: int, unknown: Counter[str]) -> None:
        share = unknown.total() / max(total, 1)
        line = f"{name}: {total} tokens, {share:.1%} unknown"
        if share > _TOLERATED_UNKNOWN:
            commonest = " ".join(token for token, _ in unknown.most_common(10))
            self.found.add(findings.UNKNOWN_TOKENS, f"{line}, such as {commonest}")
        else:
            self.found.facts.append(f"  {line}")
