"""What a run gets from the conversation that it belongs to."""

from dataclasses import asdict
from threading import Event

from django.core.files import File as Content
from django.db import connection

from apps.agents.calling.types import Abandoned, Brief, Listener, Utterance
from apps.core.markdown import StreamRenderer
from apps.files.actions.storing import store_file
from apps.files.models import File
from apps.flows.models import FlowRun
from apps.work import drafts
from apps.work.context import history_of
from apps.work.models import Execution, Interaction
from apps.work.research import Research
from apps.workspaces.events import broadcast


class ConversationHost:
    def lock(self, run: FlowRun) -> None:
        """Also reads the conversation afresh, as `run.execution.interaction`."""
        # In SQLite the transaction itself is the lock.
        if connection.features.has_select_for_update:
            conversations = Interaction.objects.select_for_update(of=["self"])
            list(conversations.filter(executions__run=run).values_list("pk"))
        related = ["trigger", "interaction__task", "interaction__entry_version"]
        for execution in Execution.objects.select_related(*related).filter(run=run):
            run.execution = execution

    def history(self, run: FlowRun, prompt: str) -> list[Utterance]:
        return history_of(run.execution, prompt)

    def with_files(self, run: FlowRun, brief: Brief, room: int, abandoned: Event) -> Brief:
        return Research(run.execution).add_to(brief, room, abandoned)

    def reply_listener(self, run: FlowRun) -> Listener:
        return ReplyRelay(run.execution)

    def store_artifact(self, run: FlowRun, content: Content) -> File:
        return store_file(run.execution.interaction.workspace_id, content)


class ReplyRelay:
    """Keeps the draft and sends each piece of a reply to the person who asked for it."""

    def __init__(self, execution: Execution) -> None:
        self._reply_id = execution.reply_id
        self._interaction = execution.interaction
        self._streams = self._interaction.entry_version.spec.behavior.stream_response
        self._text = ""
        self._renderer = StreamRenderer()

    def write(self, text: str) -> None:
        if not self._streams:
            return
        offset = len(self._text)
        self._text += text
        # The draft goes first, so that it always holds at least what anyone has been sent.
        if not drafts.write(self._reply_id, self._text):
            raise Abandoned
        patch = self._renderer.add(text)
        delta = {
            "interactionId": self._interaction.pk,
            "messageId": self._reply_id,
            "offset": offset,
            "text": text,
            **(asdict(patch) if patch else {}),
        }
        workspace_id, starter_id = self._interaction.workspace_id, self._interaction.starter_id
        broadcast(workspace_id, "MessageDelta", delta, only_user_id=starter_id)

    def restart(self) -> None:
        if self._text:
            self._text = ""
            self._renderer = StreamRenderer()
            self.write("")
