import threading

import pytest

from amanet.live.callback_queue import CAPACITY, CallbackQueue


def test_a_stuck_consumer_loses_the_oldest_items_without_blocking(wait_until):
    free, got = threading.Event(), []
    with CallbackQueue(lambda item: (got.append(item), free.wait())) as queue:
        queue.put_item("first")
        wait_until(lambda: got)
        for number in range(3 * CAPACITY):
            queue.put_item(number)
        free.set()
        wait_until(lambda: got[-1] == 3 * CAPACITY - 1)
    assert got == ["first", *range(2 * CAPACITY, 3 * CAPACITY)]


def test_a_failure_of_the_consumer_reaches_the_sender(wait_until):
    with pytest.raises(ZeroDivisionError), CallbackQueue(lambda item: 1 / item) as queue:
        wait_until(lambda: queue.put_item(0))


def test_a_failure_on_the_last_item_is_not_lost():
    with pytest.raises(ZeroDivisionError), CallbackQueue(lambda item: 1 / item) as queue:
        queue.put_item(0)
