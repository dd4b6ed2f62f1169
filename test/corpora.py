"""Read a corpus as `espst new` does."""

from espst.corpus.entries import Languages
from espst.corpus.options import ReadingOptions
from espst.corpus.reading import read_corpus, tasks_for, with_stored_splits


def read_whole(path, asked=(), **options):
    return read_corpus([path], Languages(*asked), ReadingOptions(**options), path / "data")


def read_split(path, asked=(), **options):
    corpus = read_whole(path, asked, **options)
    tasks = tasks_for(corpus, ReadingOptions(**options))
    return corpus._replace(entries=with_stored_splits(corpus, path, tasks, path / "data")[0])


def rows_of(path, asked=(), **options):
    entries = read_whole(path, asked, **options).entries
    return [(e.start, e.end, e.speaker, e.transcript, e.translation) for e in entries]
