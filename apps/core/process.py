"""State that belongs to the whole process: its background event loop and its stop flag."""

import asyncio
import threading
from collections.abc import Coroutine, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any, TypeVar

from django.db import connection, transaction

Outcome = TypeVar("Outcome")

# Set when the process begins to shut down. Whatever waits for long should watch it.
stopping = threading.Event()

_loop = asyncio.new_event_loop()
_loop_thread = threading.Thread(target=_loop.run_forever, name="background-loop", daemon=True)
_starting = threading.Lock()


def in_background(coroutine: Coroutine[Any, Any, Outcome]) -> Future[Outcome]:
    """Run on the one long-lived loop, to which connections to models and tools stay bound."""
    with _starting:
        if not _loop_thread.is_alive():
            _loop_thread.start()
    return asyncio.run_coroutine_threadsafe(coroutine, _loop)


def release_database() -> None:
    """Call before a long wait: PostgreSQL's pool has far fewer connections than we have threads."""
    if connection.vendor == "postgresql":
        connection.close()


@contextmanager
def durable_transaction() -> Iterator[None]:
    """One that outlives a power cut. Otherwise SQLite here waits for the disk only now and then."""
    if connection.vendor != "sqlite":
        with transaction.atomic(durable=True):
            yield
        return
    with connection.cursor() as cursor:
        cursor.execute("PRAGMA synchronous=FULL")
        try:
            with transaction.atomic(durable=True):
                yield
        finally:
            cursor.execute("PRAGMA synchronous=NORMAL")
