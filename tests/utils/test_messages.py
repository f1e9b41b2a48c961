import logging
import threading
from concurrent.futures import ThreadPoolExecutor

from amanet.utils.messages import forward_messages

logger = logging.getLogger("amanet.test")


def test_concurrent_calls_receive_only_their_own_messages():
    barrier = threading.Barrier(2)

    def collect_messages(text):
        messages = []
        with forward_messages(messages.append), forward_messages(None):
            barrier.wait(60)
            logger.info(text)
            barrier.wait(60)
        logger.info("after the context")
        return messages

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(collect_messages, ["100% a", "b"])) == [["100% a"], ["b"]]
