"""Checks documents against the manifest format."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from apps.core.definitions import Definition, Metadata, Part
from apps.core.errors import KeyPath
from apps.dashboards.definitions import DashboardDefinition
from apps.flows.definitions import FlowDefinition
from apps.packs.documents import Document, ManifestError
from apps.packs.kinds import KINDS
from apps.workspaces.definitions import WorkspaceDefinition

Shape = TypeVar("Shape", bound=Part)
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
        return f"{self.kind} {'/'.join(self.identity.values())}"

    @property
    def identity(self) -> dict[str, str]:
        """The lookup that finds its resource."""
        if isinstance(self.definition, DashboardDefinition):
            return {"workspace__name": self.definition.workspace, "name": self.metadata.name}
        if isinstance(self.definition, WorkspaceDefinition):
            return {"name": self.metadata.name}
        return {"namespace": self.metadata.namespace, "name": self.metadata.name}

    @property
    def is_draft(self) -> bool:
        return not getattr(self.definition, "publish", True)

    @cached_property
    def findings(self) -> tuple[Any, ...]:
        """Read this before the transaction that saves it: a server may have to be asked."""
        look_outside = KINDS[self.kind].look_outside
        with self.document.placing_faults():
            return (look_outside(self.definition),) if look_outside else ()


def check_documents(documents: Iterable[Document]) -> list[Manifest]:
    """The manifests in dependency order. Raises `ManifestError` with every fault found."""
    manifests: list[Manifest] = []
    faults: list[str] = []
    for document in documents:
        try:
            if manifest := _check(document):
                manifests.append(manifest)
        except ManifestError as error:
            faults += error.faults
    if faults := faults + _clashes(manifests):
        raise ManifestError(*faults)
    # A draft that comes beside its published form goes last, so that it stays the draft.
    published = {str(manifest) for manifest in manifests if not manifest.is_draft}
    return sorted(
        manifests, key=lambda m: (m.is_draft and str(m) in published, list(KINDS).index(m.kind))
    )


def _check(document: Document) -> Manifest | None:
    envelope = read_as(Envelope, document, document.data)
    if envelope.kind == "RuntimeProfile":
        return None
    shape = KINDS[envelope.kind].definition
    definition = read_as(shape, document, envelope.definition, "definition")
    return Manifest(envelope.kind, envelope.metadata, definition, document)


def read_as(shape: type[Shape], document: Document, data: Any, *inside: str) -> Shape:
    try:
        return shape.model_validate(data)
    except ValidationError as error:
        raise ManifestError(
            *(_describe(document, inside, one) for one in error.errors())
        ) from error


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
    faults: list[str] = []
    first: dict[str, Manifest] = {}
    for manifest in manifests:
        definition, subject = manifest.definition, str(manifest)
        if manifest.is_draft:
            subject = f"The draft of {manifest}"
        elif isinstance(definition, FlowDefinition) and not definition.activate:
            subject = f"Version {definition.version} of {manifest}"
        claims: dict[str, KeyPath] = {subject: ("metadata", "name")}
        if isinstance(definition, DashboardDefinition) and definition.is_default:
            claims[f"The default Dashboard of {definition.workspace}"] = ("definition", "isDefault")
        for claim, path in claims.items():
            if (other := first.setdefault(claim, manifest)) is not manifest:
                where = f"{other.document.source}:{other.document.lines[()]}"
                faults.append(manifest.document.fault(path, f"{claim} is also given at {where}."))
    return faults
