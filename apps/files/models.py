import uuid
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from django.conf import settings
from django.db import models
from django.utils.translation import gettext_lazy as _

from apps.workspaces.models import Workspace

# What models accept, as long as they accept pictures at all.
IMAGE_TYPES = {
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".gif": "image/gif",
    ".webp": "image/webp",
}


class Catalog(models.TextChoices):
    """In the order of parsing, since someone is waiting for an attachment."""

    ATTACHMENTS = "attachments"
    ENTRIES = "entries"
    PROJECTS = "projects"


class ParseStatus(models.TextChoices):
    PENDING = "pending", _("Waiting")
    PARSING = "parsing", _("Reading")
    PARSED = "parsed", _("Ready")
    PARTIAL = "partial", _("Partly read")
    UNREADABLE = "unreadable", _("Not readable")


UNPARSED = [ParseStatus.PENDING, ParseStatus.PARSING]


@dataclass(frozen=True)
class Scope:
    """One Project's, Entry's or conversation's part of a catalog."""

    catalog: str
    id: str

    @property
    def holds(self) -> models.Q:
        return models.Q(catalog=self.catalog, scope_id=self.id)

    @property
    def files(self) -> models.QuerySet["File"]:
        return File.objects.filter(self.holds)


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
    sha256 = models.CharField(max_length=64, blank=True)
    # Its portable reference. All three are blank for an artifact.
    catalog = models.CharField(max_length=16, choices=Catalog, blank=True)
    scope_id = models.CharField(max_length=36, blank=True)
    path = models.CharField(max_length=500, blank=True)
    # Set for a file that lies in an adopted folder: when it was last changed there.
    found_at = models.BigIntegerField(null=True)
    parse_status = models.CharField(max_length=16, choices=ParseStatus, blank=True)
    parse_note = models.TextField(blank=True)
    # When a worker should take it: now, or once the one that has it must be lost.
    parse_due_at = models.DateTimeField(null=True, db_index=True)
    parse_attempts = models.PositiveSmallIntegerField(default=0)
    chunk_count = models.PositiveIntegerField(default=0)
    characters = models.PositiveIntegerField(default=0)
    # Set while nothing refers to the file. The sweeper then removes it.
    discard_at = models.DateTimeField(null=True, db_index=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        indexes = [models.Index(fields=["scope_id", "catalog", "path"], name="files_in_scope")]
        constraints = [
            models.UniqueConstraint(
                fields=["scope_id", "catalog", "path"],
                condition=~models.Q(scope_id=""),
                name="one_file_at_a_path",
            ),
        ]

    def __str__(self) -> str:
        return str(self.pk)

    @property
    def storage_key(self) -> str:
        return f"{self.workspace_id or 'console'}/{self.pk}"

    @property
    def extension(self) -> str:
        return extension_of(self.name)

    @property
    def scope(self) -> Scope:
        return Scope(self.catalog, self.scope_id)

    @property
    def reference(self) -> dict[str, str]:
        return {"catalog": self.catalog, "scopeId": self.scope_id, "filePath": self.path}

    @property
    def is_image(self) -> bool:
        return self.extension in IMAGE_TYPES

    def summary(self) -> dict[str, Any]:
        """How a Flow and a message see it."""
        return {
            "id": str(self.pk),
            "name": self.name,
            "mediaType": self.media_type,
            "size": self.size,
        }


class Chunk(models.Model):
    """A passage of a file. Its terms are in the table that `search` keeps."""

    file = models.ForeignKey(File, models.CASCADE, related_name="chunks", db_index=False)
    position = models.PositiveIntegerField()
    locator = models.CharField(max_length=200, blank=True)
    text = models.TextField()
    # How many of its first characters the chunk before it has too.
    repeated = models.PositiveIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["file", "position"], name="chunk_order")]

    def __str__(self) -> str:
        return str(self.pk)

    @property
    def new_text(self) -> str:
        return self.text[self.repeated :]


def extension_of(name: str) -> str:
    return PurePosixPath(f"x{name[-20:]}".replace("/", "_")).suffix.lower()
