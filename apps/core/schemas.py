"""JSON Schemas that authors write. jsonschema is slow to import, and most installs need none."""

from collections.abc import Iterator
from typing import Annotated, Any

from django.utils.text import Truncator
from pydantic import AfterValidator

from apps.core.errors import KeyPath

_ENDLESS = ((), "The schema refers to itself without end")


def check_schema(schema: dict[str, Any]) -> dict[str, Any]:
    from jsonschema import SchemaError
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    try:
        _validator_class(schema).check_schema(schema)
    except SchemaError as error:
        raise ValueError(f"This is not a JSON Schema: {error.message[:200]}") from None
    resolver = Registry[Any]().resolver_with_root(DRAFT202012.create_resource(schema))
    for reference in _references(schema):
        try:
            resolver.lookup(reference)
        except (Unresolvable, ValueError):
            raise ValueError(f"The $ref '{reference[:200]}' is not in this schema") from None
    if _ENDLESS in (mismatch(schema, {}), mismatch(schema, "")):
        raise ValueError(_ENDLESS[1])
    return schema


Schema = Annotated[dict[str, Any], AfterValidator(check_schema)]


def _validator_class(schema: dict[str, Any]) -> Any:
    from jsonschema.validators import Draft202012Validator, validator_for

    if not isinstance(schema.get("$schema", ""), str):
        return Draft202012Validator
    return validator_for(schema, Draft202012Validator)


def _references(part: Any) -> Iterator[str]:
    if isinstance(part, dict):
        if isinstance(part.get("$ref"), str):
            yield part["$ref"]
        part = list(part.values())
    if isinstance(part, list):
        for inner in part:
            yield from _references(inner)


def mismatch(schema: dict[str, Any], value: Any) -> tuple[KeyPath, str] | None:
    """Where and how `value` breaks the schema. The message may quote the value."""
    from jsonschema.exceptions import best_match
    from referencing import Registry

    # With a registry of our own, the library never fetches a reference.
    validator = _validator_class(schema)(schema, registry=Registry())
    try:
        error = best_match(validator.iter_errors(value))
    except RecursionError:
        return _ENDLESS
    if error is None:
        return None
    message = error.message
    if len(message) > 300:
        message = f"{Truncator(message).chars(100)} {message[-150:]}"
    return tuple(error.absolute_path), message
