from collections.abc import Iterable

from apps.projects.models import Project
from apps.workspaces.events import broadcast


def announce(
    project: Project, event: str = "ProjectChanged", to: Iterable[int] | None = None
) -> None:
    for user_id in project.readers() if to is None else to:
        broadcast(project.workspace_id, event, {"projectId": project.pk}, only_user_id=user_id)
