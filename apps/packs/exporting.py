"""Turns stored resources back into manifests. A stored key is no part of one."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from apps.agents.models import ModelProvider
from apps.core.definitions import DEFAULT_NAMESPACE, Definition, Metadata, nearest, split_id
from apps.core.errors import BadDefinition, NotFound
from apps.core.text import digest_of
from apps.dashboards.definitions import DashboardDefinition
from apps.dashboards.models import Dashboard
from apps.entries.actions import bound_resource
from apps.entries.changes import parts_if_published, parts_of
from apps.entries.models import Entry
from apps.flows.actions.publishing import uses_of
from apps.flows.models import Flow, FlowVersion
from apps.packs.kinds import API_VERSION, KINDS, label_of
from apps.tools.models import ToolProvider
from apps.workspaces.definitions import WorkspaceDefinition
from apps.workspaces.models import Workspace

Data = dict[str, Any]


def definition_of(resource: Any) -> Definition:
    """The draft."""
    if not isinstance(resource, Workspace | Dashboard):
        return resource.spec
    common = {"displayName": resource.display_name, "description": resource.description}
    if isinstance(resource, Workspace):
        sharing = {"sharesByDefault": resource.shares_by_default}
        return WorkspaceDefinition.model_validate(common | sharing)
    entries = [
        {"name": p.entry.name, "namespace": p.entry.namespace, "role": p.role, "order": p.order}
        for p in resource.placements.select_related("entry").order_by("order", "pk")
    ]
    place = {"workspace": resource.workspace.name, "isDefault": resource.is_default}
    return DashboardDefinition.model_validate(common | place | {"entries": entries})


def manifest_of(resource: Any, definition: Data | None = None) -> Data:
    metadata = Metadata(
        name=resource.name,
        namespace=getattr(resource, "namespace", DEFAULT_NAMESPACE),
        tags=resource.tags,
        annotations=resource.annotations,
    )
    return {
        "apiVersion": API_VERSION,
        "kind": type(resource).__name__,
        "metadata": metadata.as_written(),
        "definition": definition_of(resource).as_written() if definition is None else definition,
    }


def revision_of(resource: Any) -> str:
    """Changes whenever the draft does."""
    return digest_of(
        json.dumps([resource.tags, definition_of(resource).as_written()], sort_keys=True)
    )


def edition_of(resource: Any) -> str:
    """Also changes with what is only written beside the draft, which an editor must not lose."""
    beside = [resource.annotations, getattr(resource, "source", "")]
    return digest_of(json.dumps([revision_of(resource), *beside], sort_keys=True))


def resources_named(names: Sequence[str]) -> list[Any]:
    """Each name is `KIND/NAME` or `KIND/SCOPE/NAME`. With none, all that operators authored."""
    if not names:
        return [resource for kind in KINDS for resource in _authored(kind)]
    found = []
    for given in names:
        written, _, resource_id = given.partition("/")
        kind = nearest(written, list(KINDS))
        if kind.lower() != written.lower():
            raise NotFound(f"'{given}' is not KIND/NAME. The nearest kind is '{kind}'.")
        scope, name = split_id(resource_id)
        rows = _authored(kind).filter(name=name)
        if kind == "Dashboard" and "/" in resource_id:
            rows = rows.filter(workspace__name=scope)
        elif kind not in ("Dashboard", "Workspace"):
            rows = rows.filter(namespace=scope)
        if not rows:
            raise NotFound(f"There is no {kind} '{resource_id}'.")
        found += rows
    return list(dict.fromkeys(found))


def _authored(kind: str) -> Any:
    rows = KINDS[kind].model.objects.all()
    order = {"Workspace": ["-is_default"], "Dashboard": ["workspace__name", "-is_default"]}
    rows = rows.order_by(*order.get(kind, ["namespace"]), "name")
    if kind == "Tool":
        # `apply` would not find the others.
        return rows.filter(is_offered=True)
    return rows.filter(is_system=False) if kind == "Flow" else rows


def export(resource: Any) -> Iterator[Data]:
    """What is published, and then the draft with `publish: false` if it differs."""
    draft = definition_of(resource).as_written()
    if isinstance(resource, Dashboard):
        shown = {placement.entry.resource_id for placement in resource.placements.published()}
        placed = draft.get("entries", [])
        draft["entries"] = [one for one in placed if f"{one['namespace']}/{one['name']}" in shown]
    if isinstance(resource, Flow):
        for version in _continued_on(resource):
            inactive = {"version": version.number, "activate": False}
            yield manifest_of(resource, version.spec.as_written() | inactive)
    if isinstance(resource, Flow | Entry):
        if live := resource.live:
            number = {"version": live.number} if isinstance(resource, Flow) else {}
            yield manifest_of(resource, live.spec.as_written() | number)
        if _dangles(resource):
            return
        if not resource.has_unpublished_edits and draft.get("enabled", True):
            return
        draft["publish"] = False
    yield manifest_of(resource, draft)


def _dangles(resource: Any) -> bool:
    """Whether it is an Entry whose draft is bound to something that was deleted."""
    try:
        return isinstance(resource, Entry) and not bound_resource(resource.namespace, resource.spec)
    except BadDefinition:
        return True


def _continued_on(flow: Flow) -> list[FlowVersion]:
    """Older versions that a published Entry names as its continuation target."""
    named = Entry.objects.filter(live__continuation__flow=flow).values("live__continuation")
    return list(flow.versions.filter(pk__in=named).exclude(pk=flow.live_id or 0).order_by("pk"))


def caveats(resource: Any) -> Iterator[str]:
    """What applying the export would not bring back as it is."""
    label = label_of(resource)
    if isinstance(resource, ModelProvider) and resource.sealed_key:
        yield f"{label}: its stored key is left out."
    if isinstance(resource, ToolProvider) and not resource.spec.enabled:
        yield f"{label}: it is switched off, so a new install would not discover its Tools."
    if isinstance(resource, Dashboard):
        for placement in resource.placements.filter(entry__live=None):
            yield f"{label}: the unpublished Entry {placement.entry} is left out."
    if _dangles(resource):
        yield f"{label}: its draft is left out, since what it is bound to was deleted."
    if isinstance(resource, Flow) and resource.live:
        try:
            uses_of(resource.namespace, resource.live.spec)
        except BadDefinition as fault:
            yield f"{label}: `apply` will refuse it. {fault}"
    if isinstance(resource, Entry) and (live := resource.live):
        as_published = Entry(namespace=resource.namespace, definition=live.definition)
        try:
            if parts_if_published(as_published) != parts_of(live):
                yield f"{label}: its Flow and Agents are exported as they are, not as it pins them."
        except BadDefinition as fault:
            yield f"{label}: it cannot be published again. {fault}"
