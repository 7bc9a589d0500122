"""Abstract models for what operators author (drafts) and what publishing freezes (versions)."""

from datetime import datetime
from enum import StrEnum
from functools import lru_cache
from typing import Any, NoReturn, Self, TypeVar, cast

from django.db import models

from apps.core.data import OrderedJSONField
from apps.core.definitions import Definition, Metadata
from apps.core.errors import BadDefinition

Row = TypeVar("Row", bound=models.Model)
Shape = TypeVar("Shape", bound=Definition)


class Change(StrEnum):
    CREATED = "created"
    UPDATED = "updated"
    UNCHANGED = "unchanged"


def upsert(model: type[Row], identity: dict[str, Any], **values: Any) -> tuple[Row, Change]:
    """Like `update_or_create`, but writes only a real change and says which it was."""
    row, created = model._default_manager.select_for_update().get_or_create(
        **identity, defaults=values
    )
    if created:
        return row, Change.CREATED
    if all(getattr(row, field) == value for field, value in values.items()):
        return row, Change.UNCHANGED
    for field, value in values.items():
        setattr(row, field, value)
    row.save()
    return row, Change.UPDATED


class Named(models.Model):
    namespace = models.CharField(max_length=128)
    # Longer than an author's 128, since a system resource adds a prefix to another's name.
    name = models.CharField(max_length=160)

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.resource_id

    @property
    def resource_id(self) -> str:
        return f"{self.namespace}/{self.name}"


class Resource(Named):
    """An editable, namespaced resource. `definition` holds its checked manifest definition."""

    definition = OrderedJSONField()
    tags = models.JSONField(default=dict)
    annotations = models.JSONField(default=dict)
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        abstract = True
        constraints = [
            models.UniqueConstraint(fields=["namespace", "name"], name="unique_%(class)s_name"),
        ]

    @property
    def display_name(self) -> str:
        return self.definition["displayName"] or self.name

    @classmethod
    def store(
        cls, metadata: Metadata, definition: Definition, **values: Any
    ) -> tuple[Self, Change]:
        return upsert(
            cls,
            {"namespace": metadata.namespace, "name": metadata.name},
            definition=definition.as_json(),
            tags=metadata.tags,
            annotations=metadata.annotations,
            **values,
        )

    @classmethod
    def referred_to(cls, namespace: str, name: str, *path: str | int) -> Self:
        """The resource that a definition names at `path`."""
        found = cls._default_manager.filter(namespace=namespace, name=name).first()
        if found is None:
            raise BadDefinition(f"There is no {cls.__name__} '{namespace}/{name}'.", *path)
        return found


class FrozenQuerySet(models.QuerySet[Any]):
    def update(self, **values: Any) -> NoReturn:
        raise TypeError(f"A {self.model.__name__} cannot be changed.")


class Frozen(models.Model):
    """A row that is written once."""

    objects = FrozenQuerySet.as_manager()

    class Meta:
        abstract = True

    def save(self, **options: Any) -> None:
        if not self._state.adding:
            raise TypeError(f"A {type(self).__name__} cannot be changed.")
        super().save(**options)


class Version(Named, Frozen):
    """A published copy of a resource. It carries its own name, since it outlives the draft."""

    definition = OrderedJSONField()
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        abstract = True

    def parsed(self, shape: type[Shape]) -> Shape:
        return cast(Shape, _parse(self, self.created_at, shape))


# The time tells apart two rows that had one id, the first of them rolled back.
@lru_cache(maxsize=1000)
def _parse(version: Version, created_at: datetime, shape: type[Definition]) -> Definition:
    return shape.model_validate(version.definition)
