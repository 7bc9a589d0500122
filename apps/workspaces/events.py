"""Sends Workspace events to the hub's sockets. The sender decides who may hear them."""

import threading
import uuid
from typing import Any

from channels.layers import get_channel_layer
from django.db import connection, transaction
from django.utils import timezone

from apps.workspaces.hub import protocol

# Two threads could each make the layer, and their events would then race.
_making_layer = threading.Lock()


def group_name(workspace_id: uuid.UUID, user_id: int | None = None) -> str:
    """A Workspace's group, or one member's part of it. Channels allows no colon here."""
    return f"workspace.{workspace_id}" + ("" if user_id is None else f".{user_id}")


def broadcast(
    workspace_id: uuid.UUID, event: str, payload: dict[str, Any], *, only_user_id: int | None
) -> None:
    """Send once the current transaction commits, without waiting for the delivery."""
    argument = {
        "eventId": uuid.uuid4(),
        "workspaceId": workspace_id,
        "timestamp": timezone.now(),
        **payload,
    }
    message = {
        "type": "workspace.event",
        "workspace_id": str(workspace_id),
        "frame": protocol.invocation(event, argument),
    }

    group = group_name(workspace_id, only_user_id)
    if connection.in_atomic_block:
        transaction.on_commit(lambda: _send(group, message), robust=True)
    else:
        # `on_commit` would take a pooled connection, which a streaming reply would then keep.
        _send(group, message)


def user_group(user_id: int) -> str:
    return f"user.{user_id}"


def recheck_sockets(user_id: int) -> None:
    """Has each of the user's sockets find out now whether it still may listen."""
    transaction.on_commit(
        lambda: _send(user_group(user_id), {"type": "access.changed"}), robust=True
    )


def _send(group: str, message: dict[str, Any]) -> None:
    """Both of our layers take a message from any thread, with no event loop to wake."""
    with _making_layer:
        layer = get_channel_layer()
    layer.group_send_soon(group, message)
