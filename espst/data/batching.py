"""Group utterances of like length into batches."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from espst.data.data_json import Utterance
from espst.data.options import BatchOptions

Group = list[Utterance]

# For decoding with `--batchsize 0`: enough rows for efficient matmuls, in modest memory.
_DECODING_HYPOTHESES = 320
_DECODING_FRAMES = 20_000


class _Load(NamedTuple):
    """The measures of a growing batch."""

    first: Utterance
    size: int = 0
    frames: int = 0
    tokens: int = 0
    most_frames: int = 0
    most_tokens: int = 0

    def plus(self, utterance: Utterance) -> "_Load":
        frames, tokens = utterance.frames, len(utterance.target.ids)
        totals = (self.size + 1, self.frames + frames, self.tokens + tokens)
        longest = (max(self.most_frames, frames), max(self.most_tokens, tokens))
        return _Load(self.first, *totals, *longest)


def _fill(utterances: Iterable[Utterance], fits: Callable[[_Load], bool]) -> Iterator[Group]:
    """Fill batches in order. An utterance that is too large alone gets a batch to itself."""
    group: Group = []
    load = None
    for utterance in utterances:
        load = (load or _Load(utterance)).plus(utterance)
        if group and not fits(load):
            yield group
            group, load = [], _Load(utterance).plus(utterance)
        group.append(utterance)
    if group:
        yield group


def _training_limit(options: BatchOptions, vocabulary: int) -> Callable[[_Load], bool]:
    def by_sequences(load: _Load) -> bool:
        frames, tokens = load.first.frames, len(load.first.target.ids)
        shrink = 1 + max(frames // options.maxlen_in, tokens // options.maxlen_out)
        return load.size <= options.batch_size // shrink

    def by_bins(load: _Load) -> bool:
        dimensions = load.first.shape[1] if len(load.first.shape) > 1 else 1
        each = load.most_frames * dimensions + load.most_tokens * vocabulary
        return load.size * each <= options.batch_bins

    def by_frames(load: _Load) -> bool:
        limits = (options.batch_frames_in, options.batch_frames_out, options.batch_frames_inout)
        used = (load.frames, load.tokens, load.frames + load.tokens)
        return all(not limit or count <= limit for count, limit in zip(used, limits, strict=True))

    return {"seq": by_sequences, "bin": by_bins, "frame": by_frames}[options.unit]


def training_groups(
    utterances: Sequence[Utterance], options: BatchOptions, vocabulary: int
) -> list[Group]:
    """Batch from long to short, or the reverse for sortagrad, never mixing categories."""
    ordered = sorted(utterances, key=lambda u: u.frames, reverse=not options.sortagrad)
    categories: dict[str, Group] = {}
    for utterance in ordered:
        categories.setdefault(utterance.category, []).append(utterance)
    fits = _training_limit(options, vocabulary)
    groups = [group for members in categories.values() for group in _fill(members, fits)]
    return groups[: options.minibatches] if options.minibatches > 0 else groups


def decoding_groups(utterances: Sequence[Utterance], size: int, beam: int) -> list[Group]:
    """Batch from long to short, `size` at a time; 0 chooses."""

    def fits(load: _Load) -> bool:
        if size:
            return load.size <= size
        frames = load.size * load.most_frames
        return load.size * beam <= _DECODING_HYPOTHESES and frames <= _DECODING_FRAMES

    return list(_fill(sorted(utterances, key=lambda u: -u.frames), fits))
