"""Whether an Entry gives a Flow what it needs."""

from collections.abc import Iterator
from typing import Any

from apps.core.errors import BadDefinition
from apps.entries.definitions import EntryDefinition
from apps.flows.models import FlowVersion

_JSON_TYPES = {
    "number": {"number", "integer"},
    "boolean": {"boolean"},
    "multiChoice": {"array"},
    "files": {"array"},
    "file": {"object"},
}


def misfits(entry: EntryDefinition, flow: FlowVersion) -> Iterator[BadDefinition]:
    if (graph := flow.spec.graph) is None:
        return
    if not entry.behavior.makes_task and any(step.type == "artifact" for step in graph.steps):
        cause = f"Flow '{flow}' delivers files, which need a Task."
        yield BadDefinition(cause, "behavior", "taskCreationMode")
    if graph.input_schema:
        for cause, *path in _schema_misfits(entry, graph.input_schema):
            whole = f"The inputSchema of Flow '{flow}' {cause}."
            yield BadDefinition(whole, "presentation", "fields", *path)


def _schema_misfits(entry: EntryDefinition, schema: dict[str, Any]) -> Iterator[tuple[Any, ...]]:
    fields, properties = entry.presentation.fields, schema.get("properties", {})
    for name in schema.get("required", []):
        if name not in ("prompt", *(field.name for field in fields)):
            yield (f"requires '{name}', and there is no such field",)
    for index, field in enumerate(fields):
        described = properties.get(field.name)
        if described is None and field.role != "primaryInput":
            if schema.get("additionalProperties") is False:
                yield f"has no place for '{field.name}'", index, "name"
        elif isinstance(described, dict) and (wanted := described.get("type")):
            types = {wanted} if isinstance(wanted, str) else set(wanted)
            if not types & _JSON_TYPES.get(field.type, {"string"}):
                yield f"takes {' or '.join(sorted(types))} for '{field.name}'", index, "type"
