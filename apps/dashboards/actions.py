from django.db import transaction

from apps.core.definitions import Metadata
from apps.core.errors import BadDefinition
from apps.core.resources import Change, upsert
from apps.dashboards.definitions import DashboardDefinition
from apps.dashboards.models import Dashboard, Placement, PlacementRole
from apps.entries.models import Entry
from apps.workspaces.models import Workspace


@transaction.atomic
def save_dashboard(metadata: Metadata, definition: DashboardDefinition) -> tuple[Dashboard, Change]:
    """A Workspace's first Dashboard is its default until another says that it is."""
    workspace = Workspace.objects.select_for_update().filter(name=definition.workspace).first()
    if workspace is None:
        raise BadDefinition(f"There is no Workspace '{definition.workspace}'.", "workspace")
    wanted = _placements(metadata.namespace, definition)
    other_default = workspace.dashboards.filter(is_default=True).exclude(name=metadata.name)
    if definition.is_default:
        other_default.update(is_default=False)
    dashboard, change = upsert(
        Dashboard,
        {"workspace": workspace, "name": metadata.name},
        display_name=definition.display_name or metadata.name,
        description=definition.description,
        is_default=not other_default.exists(),
        tags=metadata.tags,
        annotations=metadata.annotations,
    )
    if list(dashboard.placements.order_by("pk").values_list("entry", "role", "order")) == wanted:
        return dashboard, change
    dashboard.placements.all().delete()
    Placement.objects.bulk_create(
        Placement(dashboard=dashboard, entry_id=entry_id, role=role, order=order)
        for entry_id, role, order in wanted
    )
    return dashboard, Change.CREATED if change == Change.CREATED else Change.UPDATED


def _placements(namespace: str, definition: DashboardDefinition) -> list[tuple[int, str, int]]:
    placements: list[tuple[int, str, int]] = []
    for index, placed in enumerate(definition.entries):
        path = ("entries", index)
        entry = Entry.referred_to(placed.namespace or namespace, placed.name, *path)
        if entry.live_id is None:
            raise BadDefinition(f"Entry '{entry}' is not published.", *path)
        if any(entry.pk == entry_id for entry_id, _, _ in placements):
            raise BadDefinition(f"Entry '{entry}' is listed twice.", *path)
        if any(placed.role == role == PlacementRole.PRIMARY for _, role, _ in placements):
            raise BadDefinition("A Dashboard has at most one primary Entry.", *path, "role")
        placements.append((entry.pk, placed.role, index if placed.order is None else placed.order))
    return placements
