from collections.abc import Iterable

from django.db import transaction
from django.db.models import Model, ProtectedError

from apps.audit.actions import audit
from apps.core.errors import Conflict
from apps.dashboards.actions import delete_dashboard
from apps.dashboards.models import Dashboard, Placement
from apps.packs.kinds import KINDS, label_of
from apps.workspaces.models import Workspace


@transaction.atomic
def delete_resources(resources: Iterable[Model], *, dry_run: bool = False) -> None:
    """All or nothing. Raises `Conflict`, with a line for each that is in use. Versions stay."""
    refusals = []
    for resource in sorted(resources, key=lambda r: -list(KINDS).index(type(r).__name__)):
        try:
            # A copy, since deleting takes the id from the one that the caller holds.
            _delete(KINDS[type(resource).__name__].model.objects.get(pk=resource.pk))
        except Conflict as refusal:
            refusals.append(str(refusal))
    if refusals:
        raise Conflict("\n".join(refusals), code="in_use")
    transaction.set_rollback(dry_run)


@transaction.atomic
def _delete(resource: Model) -> None:
    label = label_of(resource)
    if isinstance(resource, Workspace) and resource.is_default:
        raise Conflict(f"{label} is the install's default.")
    try:
        delete_dashboard(resource) if isinstance(resource, Dashboard) else resource.delete()
    except ProtectedError as error:
        users = sorted({_name_of(row) for row in error.protected_objects})
        raise Conflict(f"{label} is used by {', '.join(users)}.") from None
    audit("deleted", label)


def _name_of(row: Model) -> str:
    if isinstance(row, Placement):
        return label_of(row.dashboard)
    return label_of(row) if type(row).__name__ in KINDS else "people's conversations and files"
