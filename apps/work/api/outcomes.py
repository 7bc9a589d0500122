"""What a request that sent a message is told, after waiting if it asked to."""

import re
import time
from typing import Any

from django.shortcuts import get_object_or_404
from django.utils.translation import gettext as _
from drf_spectacular.utils import OpenApiParameter
from rest_framework.request import Request
from rest_framework.response import Response

from apps.core.process import release_database, stopping
from apps.work.api.bodies import AcceptedSerializer
from apps.work.models import Execution, Interaction, Message, MessageRole

MAX_WAIT_SECONDS = 60
PREFER = OpenApiParameter(
    "Prefer",
    location=OpenApiParameter.HEADER,
    description=f"`wait=N` holds the answer until the run ends, for up to {MAX_WAIT_SECONDS} s.",
)


def accepted(request: Request, message: Message, status: int) -> Response:
    seconds = _preferred_wait(request)
    ended, interaction = None, message.interaction
    if seconds:
        ended = _wait_for_end(message, seconds)
        interactions = Interaction.objects.select_related("entry_version", "task")
        interaction = get_object_or_404(interactions, pk=interaction.pk)
    task = interaction.task_or_none
    action = None
    if ended:
        action = _final_action(ended)
    elif task and message.turn == 1:
        action = {"kind": "createTask", "taskId": task.pk, "title": interaction.title}
    body = {"message": message, "interaction": interaction, "action": action, "task": task}
    headers = {"Preference-Applied": f"wait={seconds}"} if seconds else None
    return Response(AcceptedSerializer(body).data, status, headers=headers)


def _preferred_wait(request: Request) -> int:
    """RFC 7240 has a server ignore a preference that it cannot read."""
    found = re.search(r'(?i)(?:^|,)\s*wait\s*=\s*"?([0-9]{1,9})', request.headers.get("Prefer", ""))
    return min(int(found[1]), MAX_WAIT_SECONDS) if found else 0


def _wait_for_end(message: Message, seconds: int) -> Execution | None:
    started = time.monotonic()
    while True:
        execution = message.executions.order_by("pk").last()
        if execution and not execution.active:
            return execution
        waited = time.monotonic() - started
        release_database()
        # The pause grows with the wait, so a quick reply is prompt and a slow one is cheap.
        if waited >= seconds or stopping.wait(min(0.02 + waited / 20, 0.25)):
            return None


def _final_action(execution: Execution) -> dict[str, Any]:
    last_word = get_object_or_404(Message, pk=execution.reply_id)
    if last_word.role == MessageRole.AGENT:
        return {"kind": "respond", "content": last_word.content}
    return {
        "kind": "showError",
        "title": _("There is no reply"),
        "description": last_word.content,
        "code": execution.run.error_code or last_word.ending,
    }
