"""What a request that sent a message is told, after waiting if it asked to."""

import re
import time
from contextlib import suppress
from typing import Any

from django.shortcuts import get_object_or_404
from django.utils.translation import gettext as _
from drf_spectacular.utils import OpenApiParameter
from rest_framework.request import Request
from rest_framework.response import Response

from apps.core.api.writing import written
from apps.core.errors import Forbidden
from apps.core.process import release_database, stopping
from apps.core.queries import RepeatedQuery
from apps.flows.models import RunStatus
from apps.work.actions.questions import QuestionClosed, issue_token
from apps.work.actions.turns import title_from
from apps.work.api.bodies import AcceptedSerializer, AnsweredSerializer
from apps.work.models import (
    Execution,
    Interaction,
    InteractionStatus,
    Message,
    MessageRole,
    PendingAction,
    QuestionKind,
)
from apps.work.projection.conversation import reply_text
from apps.workspaces.models import Membership

MAX_WAIT_SECONDS = 60
PREFER = OpenApiParameter(
    "Prefer",
    location=OpenApiParameter.HEADER,
    description=f"`wait=N` waits for a question or the end, up to {MAX_WAIT_SECONDS} s.",
)
_REQUESTS: dict[str, str] = {
    QuestionKind.CHOICE: "requestChoice",
    QuestionKind.CONFIRMATION: "requestConfirmation",
    QuestionKind.APPROVAL: "requestConfirmation",
}

Action = dict[str, Any] | None


def accepted(request: Request, member: Membership, message: Message, status: int) -> Response:
    interaction, action = _outcome(request, member, message, task_is_new=message.turn == 1)
    body = {"message": message, "action": action, **_standing(interaction)}
    return Response(written(AcceptedSerializer, body), status, headers=_applied(request))


def answered(request: Request, member: Membership, answer: Message, *, had_task: bool) -> Response:
    interaction, action = _outcome(request, member, answer, task_is_new=not had_task)
    body = {"pendingAction": answer.question, "nextAction": action, **_standing(interaction)}
    return Response(written(AnsweredSerializer, body), headers=_applied(request))


def _standing(interaction: Interaction) -> dict[str, Any]:
    return {"interaction": interaction, "task": interaction.task_or_none}


def _applied(request: Request) -> dict[str, str]:
    seconds = _preferred_wait(request)
    return {"Preference-Applied": f"wait={seconds}"} if seconds else {}


def _outcome(
    request: Request, member: Membership, message: Message, *, task_is_new: bool
) -> tuple[Interaction, Action]:
    interaction, seconds = message.interaction, _preferred_wait(request)
    if seconds:
        _wait(message, seconds)
        interactions = Interaction.objects.select_related("entry_version", "task")
        interaction = get_object_or_404(interactions, pk=interaction.pk)
    if interaction.open_question and interaction.current_turn == message.turn:
        # Another request may have answered it just now.
        with suppress(QuestionClosed):
            return interaction, _request(member, interaction.open_question)
    if seconds and _has_ended(message.turn, interaction.current_turn, interaction.has_active_run):
        executions = interaction.executions.select_related("run", "trigger")
        return interaction, _final_action(
            executions.filter(trigger__turn=message.turn).latest("pk")
        )
    if task_is_new and (task := interaction.task_or_none):
        return interaction, {"kind": "createTask", "taskId": task.pk, "title": interaction.title}
    return interaction, None


def _has_ended(turn: int, current_turn: int, is_working: bool) -> bool:
    return current_turn > turn or (current_turn == turn and not is_working)


def _preferred_wait(request: Request) -> int:
    """RFC 7240 has a server ignore a preference that it cannot read."""
    found = re.search(r'(?i)(?:^|,)\s*wait\s*=\s*"?([0-9]{1,9})', request.headers.get("Prefer", ""))
    return min(int(found[1]), MAX_WAIT_SECONDS) if found else 0


def _wait(message: Message, seconds: int) -> None:
    """Until the message's turn has ended or asks something."""
    started = time.monotonic()
    conversations = Interaction.objects.filter(pk=message.interaction_id)
    state = RepeatedQuery(conversations.values_list("current_turn", "status"))
    while rows := state.rows():
        [(current_turn, status)] = rows
        if _has_ended(message.turn, current_turn, status == InteractionStatus.PROCESSING):
            return
        waited = time.monotonic() - started
        release_database()
        # The pause grows with the wait, so a quick reply is prompt and a slow one is cheap.
        if waited >= seconds or stopping.wait(min(0.02 + waited / 20, 0.25)):
            return


def _request(member: Membership, question: PendingAction) -> Action:
    token = None
    with suppress(Forbidden):
        token = issue_token(member, question.interaction_id, question.pk, replacing=False)
    return {
        "kind": _REQUESTS.get(question.kind, "requestInput"),
        "title": question.title,
        "description": question.description,
        "pendingActionId": question.pk,
        "resumeToken": token,
        "fieldName": question.field_name,
        "options": question.options,
    }


def _final_action(execution: Execution) -> Action:
    run = execution.run
    if run.status == RunStatus.COMPLETED:
        text = reply_text(run.output)
        if not isinstance(run.output, dict | list):
            return {"kind": "respond", "content": text}
        title = title_from(execution.trigger.content)
        return {"kind": "showResult", "title": title, "text": text, "structured": run.output}
    last_word = execution.interaction.messages.filter(turn=execution.trigger.turn).latest(
        "sequence"
    )
    if last_word.role == MessageRole.AGENT:
        return {"kind": "respond", "content": last_word.content}
    return {
        "kind": "showError",
        "title": _("There is no reply"),
        "description": last_word.content,
        "code": run.error_code or last_word.ending,
    }
