"""Group utterances of like length into batches."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from espst.data.options import BatchOptions
from espst.data.utterances import Utterances

# For decoding with `--batchsize 0`: enough rows for efficient matmuls, in modest memory.
_DECODING_HYPOTHESES = 320
_DECODING_FRAMES = 20_000
_GPU_FACTOR = 8
_MOST_TURNS = 4  # with more batches than this for each worker, an odd one hardly matters
_BAND = 1.15  # inputs within this ratio count as of one length


@dataclass(slots=True)
class _BatchSize:
    """The measures of a growing batch, beginning with those of its first utterance."""

    first_frames: int
    first_tokens: int
    width: int
    size: int = 0
    frames: int = 0
    tokens: int = 0
    most_frames: int = 0
    most_tokens: int = 0

    def add(self, frames: int, tokens: int) -> "_BatchSize":
        self.size += 1
        self.frames += frames
        self.tokens += tokens
        self.most_frames = max(self.most_frames, frames)
        self.most_tokens = max(self.most_tokens, tokens)
        return self


def _fill(utterances: Utterances, fits: Callable[[_BatchSize], bool]) -> Iterator[Utterances]:
    """Fill batches in order. An utterance that is too large alone gets a batch to itself."""
    columns = (utterances.column(name).clip(min=0).data for name in ("frames", "target", "width"))
    start, load = 0, None
    for index, (frames, tokens, width) in enumerate(zip(*columns, strict=True)):
        if load and not fits(load.add(frames, tokens)):
            yield utterances.take(slice(start, index))
            start, load = index, None
        load = load or _BatchSize(frames, tokens, width).add(frames, tokens)
    if load:
        yield utterances.take(slice(start, None))


def _training_limit(
    options: BatchOptions, vocabulary: int, ranks: int
) -> Callable[[_BatchSize], bool]:
    def by_sequences(load: _BatchSize) -> bool:
        frames, tokens = load.first_frames, load.first_tokens
        shrink = 1 + max(frames // options.maxlen_in, tokens // options.maxlen_out)
        return load.size <= ranks * options.batch_size // shrink

    def by_bins(load: _BatchSize) -> bool:
        each = load.most_frames * load.width + load.most_tokens * vocabulary
        return load.size * each <= ranks * options.batch_bins

    def by_frames(load: _BatchSize) -> bool:
        limits = (options.batch_frames_in, options.batch_frames_out, options.batch_frames_inout)
        used = zip((load.frames, load.tokens, load.frames + load.tokens), limits, strict=True)
        return all(not limit or count <= ranks * limit for count, limit in used)

    return {"seq": by_sequences, "bin": by_bins, "frame": by_frames}[options.unit]


def _by_length(utterances: Utterances, longest_first: bool) -> Utterances:
    frames = utterances.column("frames")
    return utterances.take(np.argsort(-frames if longest_first else frames, kind="stable"))


def _by_both_lengths(utterances: Utterances, longest_first: bool) -> Utterances:
    """Targets rise and fall in turn, so that a batch across two bands has like ones too."""
    bands = np.emath.logn(_BAND, utterances.column("frames").clip(min=1)).astype(int)
    order = np.lexsort((utterances.column("target") * (-1) ** bands, bands))
    return utterances.take(order[::-1] if longest_first else order)


def training_groups(
    utterances: Utterances, options: BatchOptions, vocabulary: int, rank: int = 0, ranks: int = 1
) -> list[Utterances]:
    """Batch from long to short, or the reverse for sortagrad, never mixing categories.

    Several ranks deal out each batch of their joint size in turn. So they get like lengths, the
    same number of batches, and each utterance once; a share may be empty.
    """
    sort = _by_both_lengths if options.sort_by_target else _by_length
    ordered = sort(utterances, longest_first=not options.sortagrad)
    fits, categories = _training_limit(options, vocabulary, ranks), ordered.column("category")
    members = (ordered.take(categories == category) for category in np.unique(categories))
    groups = [group.take(slice(rank, None, ranks)) for own in members for group in _fill(own, fits)]
    return groups[: options.minibatches] if options.minibatches > 0 else groups


def decoding_groups(
    utterances: Utterances, size: int, beam: int, on_gpu: bool = False, workers: int = 1
) -> list[Utterances]:
    """Batch from long to short, `size` at a time; 0 chooses, so that `workers` end together."""
    room = _GPU_FACTOR if on_gpu else 1
    ordered = _by_length(utterances, longest_first=True)

    def grouped(most_frames: float) -> list[Utterances]:
        def fits(load: _BatchSize) -> bool:
            if size:
                return load.size <= size
            has_room = load.size * beam <= room * _DECODING_HYPOTHESES
            return has_room and load.size * load.most_frames <= most_frames

        return list(_fill(ordered, fits))

    groups = grouped(frames := float(room * _DECODING_FRAMES))
    if size or on_gpu or len(groups) == 1 or len(groups) > _MOST_TURNS * workers:
        return groups
    # Work follows the frames, so the fewest frames that take no more turns are the most even.
    most = workers * math.ceil(len(groups) / workers)
    while workers > 1 and (frames := 0.98 * frames) > ordered.column("frames")[0]:
        if len(smaller := grouped(frames)) > most:
            break
        groups = smaller
    return groups
