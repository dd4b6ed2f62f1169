"""The order in which the server's work is done."""

import threading
import time
from contextlib import closing, contextmanager

import pytest

from espst.server.batcher import Batcher
from serving import until


@contextmanager
def queueing():
    """Nothing runs before the block ends, and all has run after it."""
    with closing(batcher := Batcher()):
        started, released = threading.Event(), threading.Event()
        batcher.submit(lambda values: [started.set() or released.wait()], None)
        started.wait()
        yield batcher
        released.set()


def recorder(batches):
    return lambda values: batches.append([*values]) or [1 / own for own in values]


def test_a_new_request_goes_before_the_rest_of_a_long_one():
    work = recorder(batches := [])
    with queueing() as batcher:
        for number in range(1, 8):
            batcher.submit(work, number, seconds=20, served=600)
        batcher.submit(work, 99, seconds=3)
    assert batches == [[99], [1, 2, 3], [4, 5, 6], [7]]


def test_only_like_work_shares_a_batch_and_what_is_cancelled_is_not_done():
    first, second = recorder(batches := []), recorder(batches)
    with queueing() as batcher:
        futures = [batcher.submit(own, n) for n, own in enumerate([first, second, first, first], 1)]
        futures[2].cancel()
    assert batches == [[1, 4], [2]]
    assert futures[3].result() == 0.25


def test_a_failure_reaches_only_its_own_request():
    work = recorder([])
    with queueing() as batcher:
        futures = [batcher.submit(work, own) for own in (1, 0, 2)]
    assert (futures[0].result(), futures[2].result()) == (1, 0.5)
    with pytest.raises(ZeroDivisionError):
        futures[1].result()


def test_clients_that_ask_again_share_the_next_batch():
    batcher, sizes, go = Batcher(), [], threading.Event()

    def work(values):
        sizes.append(len(values))
        go.wait()
        time.sleep(1 if len(sizes) == 1 else 0)
        return values

    first = batcher.submit(work, 0)
    until(lambda: sizes)
    second = batcher.submit(work, 1)
    go.set()
    again = batcher.submit(work, first.result())
    assert (second.result(), again.result(), sizes) == (1, 0, [1, 2])
    batcher.close()
