"""What a run needs from whoever started it. `flows` itself knows nothing of conversations."""

from typing import Protocol

from django.dispatch import Signal

from apps.agents.calling.types import Listener, Utterance
from apps.flows.models import FlowRun

# Sent with `run` inside the transaction that changes it, under the host's lock.
run_changed = Signal()


class Host(Protocol):
    def lock(self, run: FlowRun) -> None:
        """Take the lock that comes before the run's own, for the rest of the transaction."""

    def history(self, run: FlowRun) -> list[Utterance]:
        """What was said before this run, oldest first."""

    def reply_listener(self, run: FlowRun) -> Listener:
        """Where the run's reply goes while it is being written."""


_hosts: dict[str, Host] = {}


def register_host(name: str, host: Host) -> None:
    _hosts[name] = host


def host_of(run: FlowRun) -> Host:
    return _hosts[run.host]
