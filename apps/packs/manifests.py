"""Checks documents against the manifest format."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from apps.agents.definitions import AgentDefinition, ProfileDefinition, ProviderDefinition
from apps.core.definitions import Definition, Metadata, Part
from apps.core.errors import KeyPath
from apps.dashboards.definitions import DashboardDefinition
from apps.entries.definitions import EntryDefinition
from apps.flows.definitions import FlowDefinition
from apps.packs.documents import Document, ManifestError
from apps.workspaces.definitions import WorkspaceDefinition

# In dependency order: each kind refers only to those before it.
DEFINITIONS: dict[str, type[Definition]] = {
    "Workspace": WorkspaceDefinition,
    "ModelProvider": ProviderDefinition,
    "ModelProfile": ProfileDefinition,
    "Agent": AgentDefinition,
    "Flow": FlowDefinition,
    "Entry": EntryDefinition,
    "Dashboard": DashboardDefinition,
}
MAX_REPORTED_FAULTS = 50

_MAPPING = "This must be a mapping of keys to values"
_PLAINER = {
    "missing": "This key is required",
    "model_type": _MAPPING,
    "dict_type": _MAPPING,
    "list_type": "This must be a list",
    "string_type": "This must be text. Put a number or true/false in quotes",
}


class Envelope(Part):
    api_version: Literal["agentstration.io/v1"]
    kind: Literal[
        "Workspace",
        "ModelProvider",
        "ModelProfile",
        "RuntimeProfile",
        "Agent",
        "ToolProvider",
        "Tool",
        "Flow",
        "Entry",
        "Dashboard",
    ]
    metadata: Metadata
    definition: dict[str, Any]


@dataclass(frozen=True)
class Manifest:
    kind: str
    metadata: Metadata
    definition: Definition
    document: Document

    def __str__(self) -> str:
        if isinstance(self.definition, DashboardDefinition):
            return f"Dashboard {self.definition.workspace}/{self.metadata.name}"
        if isinstance(self.definition, WorkspaceDefinition):
            return f"Workspace {self.metadata.name}"
        return f"{self.kind} {self.metadata.resource_id}"


def check_documents(documents: Iterable[Document]) -> list[Manifest]:
    """The manifests in dependency order. Raises `ManifestError` with every fault found."""
    manifests, faults = [], []
    for document in documents:
        try:
            if manifest := _check(document):
                manifests.append(manifest)
        except ManifestError as error:
            faults += str(error).splitlines()
    if faults := faults + _clashes(manifests):
        raise ManifestError("\n".join(faults[:MAX_REPORTED_FAULTS]))
    return sorted(manifests, key=lambda manifest: list(DEFINITIONS).index(manifest.kind))


def _check(document: Document) -> Manifest | None:
    inside: KeyPath = ()
    try:
        envelope = Envelope.model_validate(document.data)
        if envelope.kind == "RuntimeProfile":
            return None
        if envelope.kind not in DEFINITIONS:
            cause = f"This release does not support the kind {envelope.kind}."
            raise ManifestError(document.fault(("kind",), cause))
        inside = ("definition",)
        definition = DEFINITIONS[envelope.kind].model_validate(envelope.definition)
    except ValidationError as error:
        faults = (_describe(document, inside, details) for details in error.errors())
        raise ManifestError("\n".join(faults)) from error
    return Manifest(envelope.kind, envelope.metadata, definition, document)


def _describe(document: Document, inside: KeyPath, details: ErrorDetails) -> str:
    path = (*inside, *details["loc"])
    if details["type"] == "unknown_key":
        path = (*path, details["ctx"]["key"])
    cause = _PLAINER.get(details["type"]) or details["msg"].removeprefix("Value error, ")
    if details["type"] == "literal_error":
        cause += f", not {str(details['input'])[:50]!r}"
    return document.fault(path, f"{cause}.")


def _clashes(manifests: list[Manifest]) -> list[str]:
    """Two manifests that claim the same thing would undo each other at every `apply`."""
    faults = []
    first: dict[str, Manifest] = {}
    for manifest in manifests:
        claims: dict[str, KeyPath] = {str(manifest): ("metadata", "name")}
        definition = manifest.definition
        if isinstance(definition, DashboardDefinition) and definition.is_default:
            claims[f"The default Dashboard of {definition.workspace}"] = ("definition", "isDefault")
        for claim, path in claims.items():
            if (other := first.setdefault(claim, manifest)) is not manifest:
                where = f"{other.document.source}:{other.document.lines[()]}"
                faults.append(manifest.document.fault(path, f"{claim} is also given at {where}."))
    return faults
