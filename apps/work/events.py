from typing import Any

from apps.work.models import Interaction
from apps.workspaces.events import broadcast


def announce(interaction: Interaction, event: str, **payload: Any) -> None:
    """Tell those who may see the conversation, once the transaction commits."""
    payload["interactionId"] = interaction.pk
    for reader in interaction.readers():
        broadcast(interaction.workspace_id, event, payload, only_user_id=reader)
