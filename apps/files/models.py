import uuid
from pathlib import PurePosixPath
from typing import Any

from django.conf import settings
from django.db import models

from apps.workspaces.models import Workspace


class File(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    # Null for what belongs to the Console.
    workspace = models.ForeignKey(Workspace, models.PROTECT, null=True, related_name="files")
    # Null for what a Flow wrote.
    uploader = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+"
    )
    name = models.CharField(max_length=200)
    media_type = models.CharField(max_length=100)
    size = models.PositiveBigIntegerField()
    sha256 = models.CharField(max_length=64)
    # Set while nothing refers to the file. The sweeper then removes it.
    discard_at = models.DateTimeField(null=True, db_index=True)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return str(self.pk)

    @property
    def storage_key(self) -> str:
        return f"{self.workspace_id or 'console'}/{self.pk}"

    @property
    def extension(self) -> str:
        return extension_of(self.name)

    def summary(self) -> dict[str, Any]:
        """How a Flow and the API see it."""
        return {
            "id": str(self.pk),
            "name": self.name,
            "mediaType": self.media_type,
            "size": self.size,
        }


def extension_of(name: str) -> str:
    return PurePosixPath(f"x{name[-20:]}".replace("/", "_")).suffix.lower()
