"""Writes data as YAML that people can read, and that reads back the same."""

import io
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString


def as_yaml(*documents: Any) -> str:
    yaml, text = YAML(), io.StringIO()
    yaml.width = 10**9
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump_all([_styled(document) for document in documents], text)
    return text.getvalue()


def _styled(value: Any) -> Any:
    if isinstance(value, dict):
        return {_quoted(key): _styled(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_styled(inner) for inner in value]
    if not isinstance(value, str):
        return value
    # A block shows text as it is, so it cannot hold what has to be escaped.
    fits_a_block = value.replace("\n", "").isprintable() and value == value.strip() + "\n" * (
        value.endswith("\n")
    )
    return LiteralScalarString(value) if "\n" in value[1:] and fits_a_block else _quoted(value)


def _quoted(text: str) -> str:
    return text if text.isprintable() and text != "<<" else DoubleQuotedScalarString(text)
