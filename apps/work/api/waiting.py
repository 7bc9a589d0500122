"""`Prefer: wait`, by which a request holds its answer until the run asks or ends."""

import re
import threading
import time
from collections import Counter

from django.conf import settings
from drf_spectacular.utils import OpenApiParameter
from rest_framework.request import Request

from apps.core.process import release_database, stopping
from apps.core.queries import RepeatedQuery
from apps.work.models import Interaction, InteractionStatus, Message

MAX_WAIT_SECONDS = 60
PREFER = OpenApiParameter(
    "Prefer",
    location=OpenApiParameter.HEADER,
    description=f"`wait=N` waits for a question or the end, up to {MAX_WAIT_SECONDS} s.",
)

# How many of each person's requests are waiting, and so holding one of this process's threads.
_waiting, _guard = Counter[object](), threading.Lock()


def wait_if_asked(request: Request, message: Message) -> int:
    """Returns the seconds that were granted: none to someone with too many requests waiting."""
    if not (seconds := _preferred_wait(request)):
        return 0
    person = request.user.pk
    with _guard:
        if _waiting[person] >= 2 * settings.RUNS_PER_USER:
            return 0
        _waiting[person] += 1
    try:
        _until_turn_ends(message, seconds)
    finally:
        with _guard:
            _waiting[person] -= 1
    return seconds


def has_ended(turn: int, current_turn: int, is_working: bool) -> bool:
    return current_turn > turn or (current_turn == turn and not is_working)


def _preferred_wait(request: Request) -> int:
    """RFC 7240 has a server ignore a preference that it cannot read."""
    found = re.search(r'(?i)(?:^|,)\s*wait\s*=\s*"?([0-9]{1,9})', request.headers.get("Prefer", ""))
    return min(int(found[1]), MAX_WAIT_SECONDS) if found else 0


def _until_turn_ends(message: Message, seconds: int) -> None:
    """Until the message's turn has ended or asks something."""
    started = time.monotonic()
    conversations = Interaction.objects.filter(pk=message.interaction_id)
    state = RepeatedQuery(conversations.values_list("current_turn", "status"))
    while rows := state.rows():
        [(current_turn, status)] = rows
        if has_ended(message.turn, current_turn, status == InteractionStatus.PROCESSING):
            return
        waited = time.monotonic() - started
        release_database()
        # The pause grows with the wait, so a quick reply is prompt and a slow one is cheap.
        if waited >= seconds or stopping.wait(min(0.02 + waited / 20, 0.25)):
            return
