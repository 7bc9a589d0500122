"""The host of a draft that is tried in the Console. It has no conversation."""

from django.core.files import File as Content

from apps.agents.calling.types import Listener, Unheard, Utterance
from apps.files.actions import store_file
from apps.files.models import File
from apps.flows.models import FlowRun

HOST = "trial"


class TrialHost:
    def lock(self, run: FlowRun) -> None:
        pass

    def context(self, run: FlowRun, prompt: str) -> tuple[list[Utterance], str]:
        return [], prompt

    def reply_listener(self, run: FlowRun) -> Listener:
        return Unheard()

    def store_artifact(self, run: FlowRun, content: Content) -> File:
        """Nothing keeps it, so it is swept after a day."""
        return store_file(None, content)
