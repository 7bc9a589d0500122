"""Keeps this process's leases alive, and tells a worker thread when it has lost one."""

import logging
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from django.conf import settings
from django.db import connection

from apps.core.process import release_database, stopping
from apps.flows.actions.working import hand_back_leases, renew_leases

logger = logging.getLogger(__name__)

# Also the longest that a cancelled run goes on before its worker notices.
RENEW_SECONDS = 1


class Loss(threading.Event):
    """Also sets itself when renewal is overdue, so a worker that thaws knows before it acts."""

    def __init__(self) -> None:
        super().__init__()
        self.renewed_at = time.monotonic()

    def is_set(self) -> bool:
        overdue = time.monotonic() - self.renewed_at > settings.LEASE_SECONDS
        if overdue and not super().is_set():
            logger.warning("A lease was not renewed in time, so its step will be taken up again.")
            self.set()
        return super().is_set()


@dataclass(frozen=True)
class Lease:
    token: uuid.UUID = field(default_factory=uuid.uuid4)
    lost: Loss = field(default_factory=Loss)


class LeaseKeeper:
    """One thread and one query renew them all, however long any step blocks."""

    def __init__(self) -> None:
        self._held: set[Lease] = set()
        self._guard = threading.Lock()
        self._thread = threading.Thread(target=self._keep, name="lease-keeper", daemon=True)

    @contextmanager
    def holding(self, lease: Lease) -> Iterator[None]:
        # Claiming may have waited for a lock, and the lease ran only from then.
        lease.lost.renewed_at = time.monotonic()
        with self._guard:
            self._held.add(lease)
            if self._thread.ident is None:
                self._thread.start()
        try:
            yield
        finally:
            with self._guard:
                self._held.discard(lease)

    def hand_back(self) -> None:
        leases = self._snapshot()
        for lease in leases:
            lease.lost.set()
        if leases:
            hand_back_leases({lease.token for lease in leases})

    def _snapshot(self) -> set[Lease]:
        with self._guard:
            return set(self._held)

    def _keep(self) -> None:
        while not stopping.wait(RENEW_SECONDS):
            if not (leases := self._snapshot()):
                # Only now, so that a renewal never queues for a connection behind busy runs.
                release_database()
                continue
            began = time.monotonic()
            try:
                renewed = renew_leases({lease.token for lease in leases})
            except Exception as error:  # Every long step would lose its lease if this thread ended.
                logger.warning("Leases could not be renewed: %s", error)
                connection.close()
                continue
            for lease in leases:
                if lease.token in renewed:
                    lease.lost.renewed_at = began
                else:
                    lease.lost.set()


keeper = LeaseKeeper()
