from functools import cache
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from apps.core.definitions import Metadata
from apps.core.errors import BadDefinition
from apps.core.queries import RepeatedQuery
from apps.core.resources import Change, upsert
from apps.dashboards.definitions import DashboardDefinition
from apps.dashboards.models import Dashboard, Placement, PlacementRole
from apps.dashboards.serializers import DashboardSerializer
from apps.entries.models import Entry
from apps.workspaces.events import broadcast
from apps.workspaces.models import Workspace


@transaction.atomic
def save_dashboard(metadata: Metadata, definition: DashboardDefinition) -> tuple[Dashboard, Change]:
    """A Workspace's first Dashboard is its default until another says that it is."""
    workspace = Workspace.objects.select_for_update().filter(name=definition.workspace).first()
    if workspace is None:
        raise BadDefinition(f"There is no Workspace '{definition.workspace}'.", "workspace")
    wanted = _placements(
        metadata.namespace,
        definition,
        Placement.objects.filter(dashboard__workspace=workspace, dashboard__name=metadata.name),
    )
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
    if list(dashboard.placements.order_by("pk").values_list("entry", "role", "order")) != wanted:
        dashboard.placements.all().delete()
        Placement.objects.bulk_create(
            Placement(dashboard=dashboard, entry_id=entry_id, role=role, order=order)
            for entry_id, role, order in wanted
        )
        change = Change.CREATED if change == Change.CREATED else Change.UPDATED
    if change == Change.UPDATED:
        workspace.dashboards.filter(pk=dashboard.pk).update(is_announced=False)
    return dashboard, change


@transaction.atomic
def delete_dashboard(dashboard: Dashboard) -> None:
    workspace = Workspace.objects.select_for_update().get(pk=dashboard.workspace_id)
    dashboard.delete()
    if first := workspace.dashboards.order_by("-is_default", "name").first():
        workspace.dashboards.filter(pk=first.pk).update(is_default=True)


def note_publication(instance: Entry, update_fields: Any, **signal: Any) -> None:
    if update_fields == {"live"}:
        Dashboard.objects.filter(placements__entry=instance).update(is_announced=False)


def announce_changed_dashboards() -> None:
    if not _any_unannounced().rows():
        return
    with transaction.atomic():
        for dashboard in (
            Dashboard.objects.select_for_update().filter(is_announced=False).with_entries()
        ):
            payload = {"dashboard": DashboardSerializer(dashboard).data}
            broadcast(dashboard.workspace_id, "DashboardChanged", payload, only_user_id=None)
            dashboard.is_announced = True
            dashboard.save(update_fields=["is_announced"])


@cache
def _any_unannounced() -> RepeatedQuery:
    return RepeatedQuery(Dashboard.objects.filter(is_announced=False).values("pk")[:1])


def _placements(
    namespace: str, definition: DashboardDefinition, present: QuerySet[Placement]
) -> list[tuple[int, str, int]]:
    placements: list[tuple[int, str, int]] = []
    for index, placed in enumerate(definition.entries):
        path = ("entries", index)
        entry = Entry.referred_to(placed.namespace or namespace, placed.name, *path)
        # One that was unpublished keeps its place, unseen, until it is published again.
        if entry.live_id is None and not present.filter(entry=entry).exists():
            raise BadDefinition(f"Entry '{entry}' is not published.", *path)
        if any(entry.pk == entry_id for entry_id, _, _ in placements):
            raise BadDefinition(f"Entry '{entry}' is listed twice.", *path)
        if any(placed.role == role == PlacementRole.PRIMARY for _, role, _ in placements):
            raise BadDefinition("A Dashboard has at most one primary Entry.", *path, "role")
        placements.append((entry.pk, placed.role, index if placed.order is None else placed.order))
    return placements
