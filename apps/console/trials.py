"""The host of a draft that is tried in the Console. It has no conversation and no files."""

from threading import Event

from django.core.files import File as Content

from apps.agents.calling.types import Brief, Listener, Unheard, Utterance
from apps.files.actions.storing import store_file
from apps.files.models import File
from apps.flows.models import FlowRun

HOST = "trial"


class TrialHost:
    def lock(self, run: FlowRun) -> None:
        pass

    def history(self, run: FlowRun, prompt: str) -> list[Utterance]:
        return []

    def with_files(self, run: FlowRun, brief: Brief, room: int, abandoned: Event) -> Brief:
        return brief

    def reply_listener(self, run: FlowRun) -> Listener:
        return Unheard()

    def store_artifact(self, run: FlowRun, content: Content) -> File:
        """Nothing keeps it, so it is swept after a day."""
        return store_file(None, content)
