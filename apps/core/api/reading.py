from typing import Any

from rest_framework.serializers import Serializer


def read(shape: type[Serializer], data: Any) -> dict[str, Any]:
    """A request's body or query, checked against `shape`."""
    serializer = shape(data=data)
    serializer.is_valid(raise_exception=True)
    return dict(serializer.validated_data)
