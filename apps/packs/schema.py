"""The manifest format as a JSON Schema, for editors."""

import json
from typing import Any

from pydantic.json_schema import models_json_schema

from apps.core.definitions import Metadata
from apps.flows.steps import STEP_TYPES
from apps.packs.definitions import PackManifest
from apps.packs.kinds import API_VERSION, KINDS


def manifest_schema() -> str:
    shapes: list[Any] = [Metadata, PackManifest, *(kind.definition for kind in KINDS.values())]
    parts = models_json_schema([(shape, "validation") for shape in shapes])[1]["$defs"]
    for part in parts.values():
        del part["title"]
        part.pop("description", None)
        for key in part["properties"].values():
            key.pop("title", None)
    for name, step in STEP_TYPES.items():
        parts[step.__name__]["properties"]["type"] = {"const": name}
    # In a Pack, a binding may stand wherever a reference does.
    binding = {"properties": {"binding": {"type": "string"}}, "required": ["binding"]}
    parts["Ref"] = {"anyOf": [parts["Ref"], {"type": "object", **binding}]}
    schema = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "An Agent Workplace manifest",
        "type": "object",
        "required": ["apiVersion", "kind", "metadata", "definition"],
        "properties": {
            "apiVersion": {"const": API_VERSION},
            "kind": {"enum": [*KINDS, "RuntimeProfile", "Pack"]},
            "metadata": {"type": "object"},
            "definition": {"type": "object"},
        },
        "additionalProperties": False,
        "allOf": [
            _for_kind("Pack", _part("PackManifest")),
            *(_for_kind(name, _body(kind.definition.__name__)) for name, kind in KINDS.items()),
        ],
        "$defs": parts,
    }
    return json.dumps(schema, separators=(",", ":")).replace('},"', '},\n"')


def _part(name: str) -> dict[str, Any]:
    return {"$ref": f"#/$defs/{name}"}


def _body(definition: str) -> dict[str, Any]:
    return {"properties": {"metadata": _part("Metadata"), "definition": _part(definition)}}


def _for_kind(kind: str, schema: dict[str, Any]) -> dict[str, Any]:
    return {"if": {"properties": {"kind": {"const": kind}}}, "then": schema}
