"""Projects in their stored order, each with its conversations, and then the Ungrouped ones."""

import uuid
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from django.db.models import Count, F, Max, Q, Window
from django.db.models.functions import RowNumber

from apps.projects.models import Project
from apps.work.models import Interaction, InteractionStatus, Notification, PendingAction
from apps.workspaces.models import Membership

UNGROUPED_ROWS = 30
ROWS_IN_A_PROJECT = 10
OPEN_AT_FIRST = 3
MAX_OPEN = 40
# A template is slow to find that a key is missing, and would do so for every Project.
QUIET_GROUP = {"count": 0, "needed": 0, "working": 0, "is_open": False}
ROW_FIELDS = (
    *("pk", "title", "status", "starter_id", "waits_for_others"),
    *("project_id", "last_activity_at", "task__status"),
)


@dataclass(frozen=True)
class Place:
    """Where the page is. The ids are text, as they come from a query."""

    conversation: str = ""
    project: str = ""
    # The id that an unsent request for `project` will have.
    draft: str = ""
    # None until the reader has the page, and with it a say.
    expanded: list[str] | None = None


def conversation_rows(*more_fields: str) -> Any:
    """What a list shows of each conversation, before it is narrowed to a member's."""
    return Interaction.objects.values(*ROW_FIELDS, *more_fields)


def sidebar_of(member: Membership, place: Place) -> dict[str, Any]:
    visible = Interaction.objects.visible_to(member)
    listed = Project.objects.visible_to(member).values_list("pk", "name", "status")
    groups: dict[uuid.UUID, dict[str, Any]] = {
        pk: {**QUIET_GROUP, "id": str(pk), "name": name, "archived": status == "archived"}
        for pk, name, status in listed
    }
    tallies = _tallies(member)
    expanded = _expanded(groups, tallies, place)
    rows = _rows_in(member, expanded)
    for pk, group in groups.items():
        group |= tallies.get(pk, {})
        if pk in expanded:
            group |= {"is_open": True, "rows": rows[pk], "has_more": group["count"] > len(rows[pk])}
        if place.draft and group["id"] == place.project and not visible.filter(pk=place.draft):
            group |= {"has_draft": True, "count": group["count"] + 1}
    outside = Q(project=None) | Q(project__in=[pk for pk in tallies if pk and pk not in groups])
    ungrouped = conversation_rows().filter(outside).newest_for(member)[:UNGROUPED_ROWS]
    return {
        "place": place,
        "groups": list(groups.values()),
        "ungrouped": list(ungrouped) if tallies.keys() - groups.keys() else [],
        "unread_count": (unread := Notification.objects.visible_to(member).unread().count()),
        "needed_count": PendingAction.objects.open_to(member).count(),
        # Tells a page whether anything has happened since it was drawn.
        "sidebar_state": f"{unread} {len(groups)} {sum(t['count'] for t in tallies.values())} "
        f"{max((tally['latest'] for tally in tallies.values()), default='')}",
    }


def _tallies(member: Membership) -> dict[uuid.UUID | None, dict[str, Any]]:
    """One's own are counted apart from colleagues', so that each count reads a single index."""
    own = Interaction.objects.started_by(member)
    working = Count("status", filter=Q(status=InteractionStatus.PROCESSING))
    measures = {"count": Count("*"), "working": working, "latest": Max("last_activity_at")}
    needed = Count("status", filter=Q(status=InteractionStatus.WAITING, waits_for_others=False))
    tallies: dict[uuid.UUID | None, Any] = {
        row["project"]: row for row in own.values("project").annotate(**measures, needed=needed)
    }
    shared: Any = Interaction.objects.shared_with(member).values("project").annotate(**measures)
    for row in shared:
        if (tally := tallies.setdefault(row["project"], row)) is not row:
            tally |= {key: tally[key] + row[key] for key in ("count", "working")}
            tally["latest"] = max(tally["latest"], row["latest"])
    return tallies


def _expanded(groups: dict[Any, Any], tallies: dict[Any, Any], place: Place) -> set[uuid.UUID]:
    if place.expanded is None:
        active = sorted(groups.keys() & tallies.keys(), key=lambda pk: tallies[pk]["latest"])
        wanted = [place.project, *map(str, active[-OPEN_AT_FIRST:])]
    else:
        wanted = place.expanded[:MAX_OPEN]
    return {pk for pk, group in groups.items() if group["id"] in wanted}


def _rows_in(member: Membership, projects: set[uuid.UUID]) -> dict[uuid.UUID, list[Any]]:
    rank = Window(RowNumber(), partition_by="project", order_by=F("last_activity_at").desc())
    inside = Interaction.objects.visible_to(member).filter(project__in=projects)
    latest = inside.annotate(rank=rank).filter(rank__lte=ROWS_IN_A_PROJECT)
    rows = defaultdict(list)
    for row in latest.order_by("-last_activity_at").values(*ROW_FIELDS):
        rows[row["project_id"]].append(row)
    return rows
