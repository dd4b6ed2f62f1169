"""Say in plain words what a model's scores mean. The limits are rules of thumb."""

import math
from collections.abc import Mapping

_NAMES = {"cer": "CER", "wer": "WER", "bleu": "BLEU", "char_bleu": "charBLEU", "chrf": "chrF"}
_BY_CER = {
    5: "need only proofreading",
    15: "are good drafts, which should be quicker to correct than to type",
    30: "are rough drafts, good for searching and aligning but with errors in most sentences",
    50: "may help to search and align, but typing afresh will be quicker than correcting them",
    math.inf: "are of no use yet; training on more transcribed speech of the language would help",
}
_BY_CHRF = {
    55: "are good drafts",
    40: "usually give the gist, but must be checked",
    25: "hint at the topic, but most are wrong",
    -math.inf: "are of no use yet",
}


def figures(scores: Mapping[str, float]) -> str:
    return ", ".join(
        f"{shown} {scores[name]:.1f}" for name, shown in _NAMES.items() if name in scores
    )


def verdict(scores: Mapping[str, float]) -> str:
    said = []
    if "cer" in scores:
        own = next(words for most, words in _BY_CER.items() if scores["cer"] < most)
        said.append(f"The model's transcripts {own}.")
    if "chrf" in scores:
        own = next(words for least, words in _BY_CHRF.items() if scores["chrf"] >= least)
        said.append(("Its" if said else "The model's") + f" translations {own}.")
    return " ".join(said)
