from typing import Any

from rest_framework.serializers import Serializer, ValidationError

from apps.core.definitions import nearest


class Body(Serializer):
    """Refuses an unknown key: a misspelt `messageId` would silently lose its protection."""

    def to_internal_value(self, data: Any) -> Any:
        known = list(self.fields)
        if isinstance(data, dict) and (unknown := [key[:128] for key in data if key not in known]):
            hint = f"Unknown key. The nearest known key is '{nearest(unknown[0], known)}'."
            raise ValidationError({unknown[0]: [hint]})
        return super().to_internal_value(data)


def read(shape: type[Serializer], data: Any) -> dict[str, Any]:
    """A request's body or query, checked against `shape`."""
    serializer = shape(data=data)
    serializer.is_valid(raise_exception=True)
    return dict(serializer.validated_data)
