"""The Project that a new request goes to, and which files it will then read."""

from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext as _

from apps.entries.models import EntryVersion
from apps.projects.models import Project, ProjectStatus, SyncStatus
from apps.work.models import Interaction
from apps.workspaces.models import Membership

DEFAULT = "default"
NO_PROJECT = "none"


@dataclass(frozen=True)
class Target:
    value: str
    name: str
    # Which of the notes in `_picker.html` applies to it.
    state: str


def picker_for(member: Membership, version: EntryVersion, wanted: str | None) -> dict[str, Any]:
    """Writes nothing. Unless a target is wanted, it is the most recently active Project."""
    mode = version.project_mode
    listed = list(Project.objects.visible_to(member))
    projects = [project for project in listed if not project.is_archived]
    connected = set()
    if projects and mode != "none":
        connected = set(
            Project.objects.filter(entries=version.entry_id).values_list("pk", flat=True)
        )

    def state_of(project: Project) -> str:
        if mode == "none":
            return "own"
        if project.pk in connected:
            return "project" if project.sync_status == SyncStatus.READY else "unready"
        return "connectable" if project.owner_id == member.user_id else "unconnected"

    targets = [Target(str(project.pk), project.name, state_of(project)) for project in projects]
    if not listed:
        targets.append(Target(DEFAULT, _("My work"), "project" if mode == "required" else "own"))
    targets.append(Target(NO_PROJECT, _("No Project"), "needed" if mode == "required" else "own"))
    # A request for a Project that is gone must not slip into one that others can read.
    instead = targets[-1] if wanted and wanted != DEFAULT else None
    chosen = next((target for target in targets if target.value == wanted), instead)
    usual = _most_recent(member, projects) if not chosen and len(projects) > 1 else targets[0].value
    return {
        "targets": targets,
        "chosen": chosen or next(target for target in targets if target.value == usual),
        "is_explicit": chosen is not None,
        "mode": mode,
        "has_own_files": mode != "required" and version.scope.files.exists(),
    }


def _most_recent(member: Membership, projects: list[Project]) -> str:
    """A Project with no conversation counts from when it was made."""
    own = Interaction.objects.filter(workspace=member.workspace_id, starter=member.user_id)
    in_use = Project.objects.visible_to(member).filter(status=ProjectStatus.ACTIVE).order_by()
    later = own.filter(project__in=in_use, last_activity_at__gt=projects[0].created_at)
    return str(
        later.order_by("-last_activity_at").values_list("project", flat=True).first()
        or projects[0].pk
    )
