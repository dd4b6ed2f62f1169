"""Commands that learn from untranscribed speech and unpaired text."""

from dataclasses import dataclass
from pathlib import Path

from espst.base.errors import InputError
from espst.base.options import argument, option
from espst.base.reading import numbered_lines
from espst.bin.models import run_training
from espst.semisupervised.ngrams import top_ngrams, write_ngrams
from espst.semisupervised.options import SemiAsrTrainOptions, SemiStTrainOptions
from espst.semisupervised.pseudo_labels import LabelOptions, write_pseudo_labels
from espst.text.normalise import tokens_in


def semi_asr_train(options: SemiAsrTrainOptions) -> None:
    run_training(semi_asr_train, options)


def semi_st_train(options: SemiStTrainOptions) -> None:
    run_training(semi_st_train, options)


@dataclass(frozen=True, kw_only=True)
class CountOptions:
    text: Path = argument("one sentence a line, as tokens separated by spaces")
    out: Path = argument("the file to write, with a count and its tokens on each line")
    order: int = option("tokens in an n-gram", 3, low=1, high=10)
    top: int = option("how many of the commonest to keep", 10_000, low=1)


def count_ngrams(options: CountOptions) -> None:
    if options.out.resolve() == options.text.resolve():
        raise InputError(f"{options.out}: is the input, which would be lost; give another file")
    sentences = (tokens_in(line) for _, line in numbered_lines(options.text))
    if not (ngrams := top_ngrams(sentences, options.order, options.top)):
        raise InputError(
            f"{options.text}: has no {options.order}-grams; "
            "give sentences that text2token.py or spm_encode has split"
        )
    write_ngrams(options.out, ngrams)
    print(f"{options.out}: {len(ngrams)} n-grams, seen {sum(ngrams.values())} times in all")


def pseudo_label(options: LabelOptions) -> None:
    write_pseudo_labels(options)
