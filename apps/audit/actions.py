from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from apps.audit.middleware import current_request
from apps.audit.models import AuditRecord, Door

_DOORS = {"console": Door.CONSOLE, "api": Door.API}
_door_without_request = ContextVar("door_without_request", default=Door.COMMAND)


@contextmanager
def through(door: Door) -> Iterator[None]:
    earlier = _door_without_request.set(door)
    try:
        yield
    finally:
        _door_without_request.reset(earlier)


def audit(action: str, subject: object, detail: object = "") -> None:
    """Call in the transaction of what it records. Never pass a secret or a conversation's text."""
    actor, door = "", _door_without_request.get()
    if request := current_request.get():
        actor = request.user.get_username()
        door = _DOORS.get(request.path_info.split("/")[1], Door.WORKPLACE)
    AuditRecord.objects.create(
        actor=actor, door=door, action=action, subject=str(subject), detail=str(detail)
    )
