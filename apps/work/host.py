"""What a run gets from the conversation that it belongs to."""

from dataclasses import asdict
from itertools import groupby

from django.db import connection

from apps.agents.calling.types import Abandoned, Listener, Utterance
from apps.core.markdown import StreamRenderer
from apps.flows.models import FlowRun
from apps.work import drafts
from apps.work.models import Execution, Interaction, Message, MessageRole
from apps.workspaces.events import broadcast

HISTORY_TURNS = 50
# Stands in for a turn that failed or was stopped, so that the speakers keep alternating.
NO_REPLY = "(No reply was given.)"


class ConversationHost:
    def lock(self, run: FlowRun) -> None:
        # In SQLite the transaction itself is the lock.
        if connection.features.has_select_for_update:
            conversations = Interaction.objects.select_for_update(of=["self"])
            list(conversations.filter(executions__run=run).values_list("pk"))

    def history(self, run: FlowRun) -> list[Utterance]:
        trigger = run.execution.trigger
        if trigger.turn == 1:
            return []
        earlier = Message.objects.filter(
            interaction=trigger.interaction_id,
            turn__range=(trigger.turn - HISTORY_TURNS, trigger.turn - 1),
        )
        history = []
        for _, turn in groupby(earlier.order_by("turn", "sequence"), lambda said: said.turn):
            request, *rest = turn
            replies = [said.content for said in rest if said.role == MessageRole.AGENT]
            history.append(Utterance("user", request.content))
            history.append(Utterance("agent", replies[-1] if replies else NO_REPLY))
        return history

    def reply_listener(self, run: FlowRun) -> Listener:
        return ReplyRelay(run.execution)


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
