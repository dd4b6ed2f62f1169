"""What lets a translator learn from few pairs: made-up pairs, and embeddings of n-grams."""

import itertools

import numpy as np
import pytest
import torch

import tones
from espst.nets.embedding import NgramEmbedding
from espst.nets.positions import NoPositions
from espst.text.aligned_pairs import AlignedCorpus, AlignedPair
from espst.text.dictionary import Dictionary
from espst.text.phrase_mixing import PhraseMixer
from espst.text.phrase_splicing import PhraseSplicer
from espst.text.tokenisers import character_tokeniser

GLOSSES = {"wasi": "la casa", "allqu": "el perro", "unu": "agua", "inti": "sol", "kay": "este"}
SOURCE = Dictionary.from_units(character_tokeniser()(" ".join(GLOSSES)))
TARGET = Dictionary.from_units(f"▁{word}" for own in GLOSSES.values() for word in own.split())


def pair(words):
    meant = " ".join(GLOSSES[word] for word in words).split()
    source = SOURCE.encode(character_tokeniser()(" ".join(words)))
    return source, TARGET.encode(f"▁{word}" for word in meant)


def pairs():
    names = dict(zip("abcd", GLOSSES, strict=False))
    return [
        pair(["kay", *dict.fromkeys(map(names.get, own))][len(own) % 2 :])
        for own in tones.sentences(60)
    ]


def aligned(known):
    return AlignedCorpus.of(known, SOURCE, TARGET)


def test_a_mixed_pair_is_a_new_and_true_one_of_about_the_same_length():
    mix, (source, target) = PhraseMixer(aligned(pairs()), 1.0), pair([*GLOSSES] * 2)
    drawn = [mix(source, target, np.random.default_rng(seed)) for seed in range(50)]
    assert sum(own == pair(SOURCE.text(own[0]).split()) for own in drawn) >= 45
    assert len({tuple(own) for own, _ in drawn}) == 50
    assert all(abs(len(own) - len(source)) <= 10 for own, _ in drawn)
    assert drawn[3] == mix(source, target, np.random.default_rng(3))


def test_a_spliced_pair_is_a_true_and_fluent_one_that_is_no_longer():
    known = pairs()[:12]
    splice, (source, target) = PhraseSplicer(aligned(known), 1.0), pair([*GLOSSES])
    drawn = [splice(source, target, np.random.default_rng(seed)) for seed in range(50)]
    assert sum(own == pair(SOURCE.text(own[0]).split()) for own in drawn) >= 45
    assert sum(own not in [*known, (source, target)] for own in drawn) >= 40
    assert all(len(a) <= 1.1 * len(source) and len(b) <= len(target) + 1 for a, b in drawn)
    neighbours = [
        {two for _, own in side for two in itertools.pairwise(["start", *own, "end"])}
        for side in (drawn, known)
    ]
    assert neighbours[0] <= neighbours[1]


def test_words_that_change_places_are_spliced_together():
    def words(*names):
        return [SOURCE.encode(own) for own in names]

    kay, wasi, unu, inti = words("kay", "wasi", "unu", "inti")
    este, casa, agua, sol = (TARGET.encode([f"▁{own}"]) for own in ("este", "casa", "agua", "sol"))
    known = [
        AlignedPair([kay, wasi, unu], [este, agua, casa], [0, 2, 1]),
        AlignedPair([inti, kay, inti], [sol, este, sol], [0, 1, 2]),
    ]
    splice = PhraseSplicer(AlignedCorpus(known, SOURCE, TARGET), 1.0)
    drawn = (splice(*pair([*GLOSSES]), np.random.default_rng(seed)) for seed in range(30))
    texts = {(SOURCE.text(a), TARGET.text(b)) for a, b in drawn}
    assert ("inti kay wasi unu", "sol este agua casa") in texts
    assert all(("wasi" in a) == ("wasi unu" in a) == ("agua casa" in b) for a, b in texts)


@pytest.mark.parametrize("kind", [PhraseMixer, PhraseSplicer])
@pytest.mark.parametrize(("known", "rate", "kept"), [(pairs(), 0.25, 75), ([([], [2])], 1.0, 100)])
def test_the_other_pairs_stay(kind, known, rate, kept):
    mix, own = kind(aligned(known), rate), pair([*GLOSSES])
    same = sum(mix(*own, np.random.default_rng(seed)) == own for seed in range(100))
    assert same == pytest.approx(kept, abs=10)


@pytest.mark.parametrize("flag", ["--phrase-mixing", "--phrase-splicing"])
def test_it_changes_training_but_not_validation_and_resumes_exactly(flag, train, corpus, refused):
    flags = [flag, 0.5, "--src-dict", corpus.folder / "dict.txt", "--epochs"]
    whole = train(*flags, 2, task="mt", out="whole")
    train(*flags, 1, task="mt")
    resumed = train(*flags, 2, "--resume", "auto", task="mt")
    assert resumed.column("main/loss") == whole.column("main/loss")
    still = [
        train(*flags, 1, "--lr", 0, "--opt", "sgd", *more, task="mt", out=f"still{len(more)}")
        for more in ([], [flag, 0])
    ]
    assert still[0].column("main/loss") != still[1].column("main/loss")
    assert still[0].column("validation/main/loss") == still[1].column("validation/main/loss")
    assert "needs src-dict" in refused(*corpus.train_command("out", *flags[:2], task="mt"))


def test_an_ngram_has_one_embedding_wherever_it_stands_and_for_speech_too():
    embed = NgramEmbedding(9, NoPositions(4, 0.0, scale=1.0), 1000)
    torch.nn.init.normal_(embed.ngrams)
    tokens = torch.tensor([[1, 2, 3, 4, 5, 6, 7, 0, 0], [8, 8, 1, 2, 3, 4, 5, 6, 7]])
    embedded = embed(tokens)
    assert torch.equal(embedded[0, 6], embedded[1, 8])
    assert not torch.allclose(embedded[0, 5], embedded[1, 7])
    torch.testing.assert_close(embed.expected(torch.eye(9)[tokens]), embedded)


def test_ngrams_ignore_accents():
    embed = NgramEmbedding(4, NoPositions(4, 0.0, scale=1.0), 1000)
    embed.ignore_accents(["\u03c9", "\u03ce", "\u03c9\u0300", "o"])
    first, *others = embed.codes.tolist()
    assert [own == first for own in others] == [True, True, False]
