import multiprocessing
import os
import signal

import h5py
import numpy as np
import pytest
import soundfile
import torch

from espst import InputError
from espst.audio.logmel import LogMel
from espst.audio.preprocess import Preprocess
from espst.audio.specaugment import TimeMask
from espst.data.batch import Batch, BatchReader, Padded
from espst.data.batching import training_groups
from espst.data.data_json import DataJson
from espst.data.loader import Loader
from espst.data.options import BatchOptions
from espst.data.utterances import Utterance
from espst.devices.memory import split_batch
from espst.devices.precision import Precision

MATRIX = np.arange(24, dtype=np.float32).reshape(8, 3)


@pytest.fixture
def loader(corpus):
    def make(sortagrad=0, **options):
        batches = BatchOptions(batch_size=3, sortagrad=sortagrad)
        groups = training_groups(DataJson.read(corpus.json).utterances, batches, 12)
        reader = BatchReader(corpus.json, Preprocess([TimeMask(T=9)]))
        return Loader(groups, reader, seed=1, sorted_epochs=sortagrad, **options)

    return make


def take(loader, count):
    return [next(loader) for _ in range(count)]


def test_each_epoch_has_every_utterance_in_a_new_order_with_new_masks(loader):
    batches = take(loader(), 14)
    epochs = [{tuple(b.ids): b.speech.values for b in part} for part in (batches[:7], batches[7:])]
    assert sorted(key for ids in epochs[0] for key in ids) == [f"utt{i:02}" for i in range(20)]
    assert list(epochs[0]) != list(epochs[1])
    assert not any(torch.equal(epochs[0][ids], epochs[1][ids]) for ids in epochs[0])


def test_a_restored_loader_with_workers_continues_the_stream(loader):
    first, second = loader(), loader(workers=2)
    take(first, 3)
    second.load_state_dict(first.state_dict())
    state = torch.get_rng_state()
    for expected, batch in zip(take(first, 9), take(second, 9), strict=True):
        assert expected.ids == batch.ids
        assert torch.equal(expected.speech.values, batch.speech.values)
    second.finalize()
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize(("sortagrad", "expected"), [(1, [True, False]), (-1, [True, True])])
def test_sortagrad_goes_from_short_to_long(loader, sortagrad, expected):
    longest = [int(batch.speech.lengths.max()) for batch in take(loader(sortagrad), 14)]
    assert [part == sorted(part) for part in (longest[:7], longest[7:])] == expected


def features(location, filetype, *steps):
    reader = BatchReader("data.json", Preprocess(steps))
    return reader.features(Utterance("u1", str(location), filetype, (8, 3)))


def test_every_filetype_of_features(tmp_path):
    np.save(tmp_path / "a.npy", MATRIX)
    np.savez(tmp_path / "a.npz", key=MATRIX)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["key"] = MATRIX
    for name, filetype in [("a.npy", "npy"), ("a.npz:key", "npz"), ("a.h5:key", "hdf5")]:
        np.testing.assert_array_equal(features(tmp_path / name, filetype), MATRIX)


def test_sound_is_resampled_and_needs_a_feature_step(tmp_path):
    soundfile.write(tmp_path / "a.flac", np.sin(np.arange(8000)) / 2, 8000)
    step = LogMel(fs=16000, n_mels=20, n_fft=400, n_shift=160)
    assert features(tmp_path / "a.flac", "sound", step).shape == (101, 20)
    with pytest.raises(InputError, match=r"data.json: u1: sound inputs.*type: fbank"):
        features(tmp_path / "a.flac", "sound")


def test_a_pickled_npy_is_refused(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{}], dtype=object))
    with pytest.raises(InputError, match=r"not a whole \.npy file of numbers"):
        features(tmp_path / "a.npy", "npy")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_loading_goes_on_when_a_worker_ends(loader, number, caplog):
    expected, before = take(loader(), 5), set(multiprocessing.active_children())
    batches = take(own := loader(workers=1), 1)
    (worker,) = set(multiprocessing.active_children()) - before
    os.kill(worker.pid, number)
    batches += take(own, 4)
    own.finalize()
    assert all(map(torch.equal, *([b.speech.values for b in side] for side in (batches, expected))))
    assert ("going on without it" in caplog.text) == (number == signal.SIGKILL)


def test_workers_need_no_shared_memory(loader, monkeypatch):
    monkeypatch.setattr(torch.UntypedStorage, "_new_using_fd_cpu", None)
    monkeypatch.setattr(torch.UntypedStorage, "_share_fd_cpu_", None)
    parent, read = os.getpid(), BatchReader.read

    def read_in_a_worker(*arguments, **named):
        assert os.getpid() != parent
        return read(*arguments, **named)

    monkeypatch.setattr(BatchReader, "read", read_in_a_worker)
    batches = list(loader(workers=2).batches(0, 0))
    assert sum(len(batch.ids) for batch in batches) == 20
    assert not any(batch.speech.values.is_shared() for batch in batches)


def test_a_gpu_is_fed_by_a_thread_and_no_process(loader):
    before = multiprocessing.active_children()
    batches = loader(device=torch.device("meta")).batches(0, 0)
    assert next(batches).ids == take(loader(), 1)[0].ids
    assert multiprocessing.active_children() == before


def test_extras_are_split_and_moved_with_their_batch():
    def padded(*lengths):
        return Padded.of([np.full(length, length) for length in lengths], np.float32)

    batch = Batch(["a", "b"], padded(4, 2), padded(1, 1), padded(1, 1), {"clean": padded(5, 3)})
    _, second = split_batch(Precision(torch.device("cpu"), "float64").place(batch))
    clean = second.extras["clean"].values
    assert (second.ids, clean.tolist(), clean.dtype) == (["b"], [[3, 3, 3]], torch.float64)
    assert batch.rows(torch.tensor([False, True])).extras["clean"].lengths.tolist() == [3]
