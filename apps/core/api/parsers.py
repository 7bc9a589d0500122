import io
from typing import IO, Any

from django.conf import settings
from rest_framework.exceptions import ParseError
from rest_framework.parsers import JSONParser

from apps.core.errors import TooLarge
from apps.core.text import is_storable

MAX_DEPTH = 20
_TOO_DEEP = f"The JSON is nested more than {MAX_DEPTH} levels deep."


class StorableJSONParser(JSONParser):
    """Refuses JSON that is too large or too deep, or that a database could not store."""

    def parse(
        self, stream: IO[Any], media_type: str | None = None, parser_context: Any = None
    ) -> Any:
        limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
        body = stream.read(limit + 1)
        if len(body) > limit:
            raise TooLarge(f"A request may hold at most {limit} bytes.")
        try:
            data = super().parse(io.BytesIO(body), media_type, parser_context)
        except RecursionError:
            raise ParseError(_TOO_DEEP) from None
        _check(data, depth=0)
        return data


def _check(value: Any, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise ParseError(_TOO_DEEP)
    if isinstance(value, str) and not is_storable(value):
        raise ParseError("Text may not hold a null character or half of a surrogate pair.")
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list):
        for item in value:
            _check(item, depth + 1)
