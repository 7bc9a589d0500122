"""Kombu's in-memory broker, woken by each message where the stock one polls once a second."""

import threading
from queue import Empty
from typing import Any

from kombu.transport import memory

_message_arrived = threading.Event()


class Channel(memory.Channel):
    def _put(self, queue: str, message: Any, **options: Any) -> None:
        super()._put(queue, message, **options)
        _message_arrived.set()


class Transport(memory.Transport):
    Channel = Channel
    cycle: Any

    def drain_events(self, connection: Any, timeout: Any = None, **options: Any) -> None:
        # Cleared before looking, so a message that arrives in between is not slept through.
        _message_arrived.clear()
        try:
            self.cycle.get(self._deliver)
        except Empty:
            _message_arrived.wait(10)
            raise TimeoutError from None
