from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from django.db import transaction

from apps.agents.actions import save_agent, save_profile, save_provider
from apps.core.errors import BadDefinition
from apps.core.resources import Change
from apps.dashboards.actions import save_dashboard
from apps.entries.actions import publish_entry, save_entry
from apps.entries.models import Entry
from apps.flows.actions.publishing import publish_flow, save_flow
from apps.flows.models import Flow
from apps.packs.documents import Document, ManifestError, manifest_files, read_file
from apps.packs.manifests import MAX_REPORTED_FAULTS, Manifest, check_documents
from apps.workspaces.actions import save_workspace
from apps.workspaces.models import Workspace

DEMO = Path(__file__).parent / "demo"

_SAVE: dict[str, Callable[..., tuple[Any, Change]]] = {
    "Workspace": save_workspace,
    "ModelProvider": save_provider,
    "ModelProfile": save_profile,
    "Agent": save_agent,
    "Flow": save_flow,
    "Entry": save_entry,
    "Dashboard": save_dashboard,
}


def apply_paths(paths: Iterable[Path], *, dry_run: bool = False) -> list[str]:
    documents = []
    for file in manifest_files(paths):
        if not (found := read_file(file)):
            raise ManifestError(f"{file}:1: The file holds no manifest.")
        documents += found
    return apply_documents(documents, dry_run=dry_run)


def apply_documents(documents: Iterable[Document], *, dry_run: bool = False) -> list[str]:
    """All or nothing. Returns a line for each resource, saying what became of it."""
    manifests = check_documents(documents)
    with transaction.atomic():
        report = [_apply(manifest) for manifest in manifests]
        transaction.set_rollback(dry_run)
    return report


def load_demo() -> None:
    """Only into an install with no Workspace, so later edits to the demo are kept."""
    if not Workspace.objects.exists():
        apply_paths([DEMO])


def _apply(manifest: Manifest) -> str:
    try:
        resource, change = _SAVE[manifest.kind](manifest.metadata, manifest.definition)
        published = _publish(resource)
    except BadDefinition as error:
        faults = (
            manifest.document.fault(("definition", *fault.path), str(fault))
            for fault in error.faults[:MAX_REPORTED_FAULTS]
        )
        raise ManifestError("\n".join(faults)) from error
    return f"{manifest}: {change}" + (f", published as version {published}" if published else "")


def _publish(resource: object) -> str | int | None:
    """The new version's number, if one was made."""
    if isinstance(resource, Flow) and resource.spec.publish:
        flow_version, changed = publish_flow(resource)
        return flow_version.number if changed else None
    if isinstance(resource, Entry) and resource.spec.publish:
        # A Flow among the files has just been published; one outside them must not be.
        entry_version, changed = publish_entry(resource, refresh_agents=False)
        return entry_version.number if changed else None
    return None
