"""Sends Workspace events to the hub's sockets. The sender decides who may hear them."""

import logging
import uuid
from concurrent.futures import Future
from typing import Any

from channels.layers import get_channel_layer
from django.db import transaction
from django.utils import timezone

from apps.core.process import in_background
from apps.workspaces.hub import protocol

logger = logging.getLogger(__name__)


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

    def send() -> None:
        group = group_name(workspace_id, only_user_id)
        in_background(get_channel_layer().group_send(group, message)).add_done_callback(_report)

    transaction.on_commit(send, robust=True)


def _report(sending: Future[None]) -> None:
    if error := sending.exception():
        logger.warning("An event was not delivered: %s", error)
