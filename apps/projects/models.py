import uuid
from collections.abc import Iterable
from functools import cache
from typing import Any, ClassVar

from django.apps import apps
from django.conf import settings
from django.contrib.auth.models import User
from django.db import models, transaction
from django.urls import reverse
from django.utils.http import urlencode
from django.utils.translation import gettext as _

from apps.core.errors import Conflict
from apps.entries.models import Entry
from apps.files.models import Catalog, Scope
from apps.workspaces.models import Membership, Workspace

MAX_NAME_CHARACTERS = 200


class ProjectStatus(models.TextChoices):
    ACTIVE = "active"
    ARCHIVED = "archived"


class SyncStatus(models.TextChoices):
    PROVISIONING = "provisioning"
    READY = "ready"
    FAILED = "failed"


class ProjectQuerySet(models.QuerySet["Project"]):
    def open_to(self, member: Membership) -> "ProjectQuerySet":
        """The one rule of access. A removed Project is still open to its conversations."""
        own = self.filter(workspace=member.workspace_id, members=member.user_id)
        refused = [
            entity.project_id
            for model in bound_models()
            for entity in model.objects.filter(project_id__in=own.values("pk"))
            if not entity.allows(member.user)
        ]
        return own.exclude(pk__in=refused) if refused else own

    def visible_to(self, member: Membership) -> "ProjectQuerySet":
        """In the sidebar's order, which activity never changes."""
        return self.open_to(member).filter(removed=False).order_by("-created_at")


class Project(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="projects")
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    name = models.CharField(max_length=MAX_NAME_CHARACTERS)
    # The name as it is compared. Null where it need not be unique, and after removal.
    name_key = models.TextField(null=True)  # noqa: DJ001
    status = models.CharField(max_length=16, choices=ProjectStatus, default=ProjectStatus.ACTIVE)
    sync_status = models.CharField(
        max_length=16, choices=SyncStatus, default=SyncStatus.PROVISIONING
    )
    sync_error = models.TextField(blank=True)
    members = models.ManyToManyField(settings.AUTH_USER_MODEL, related_name="projects")
    entries = models.ManyToManyField(Entry, related_name="projects")
    # The ids of Entries that were asked for and could not be connected yet.
    wanted_entries = models.JSONField(default=list)
    # An adopted folder. No other row holds a path of the host.
    root = models.TextField(blank=True)
    removed = models.BooleanField(default=False)
    created_at = models.DateTimeField(auto_now_add=True)

    objects = ProjectQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["workspace", "owner", "name_key"], name="own_project_name"
            ),
        ]

    def __str__(self) -> str:
        # Never the name: the Console names related rows, as when a user is deleted.
        return str(self.pk)

    @property
    def scope(self) -> Scope:
        return Scope(Catalog.PROJECTS, str(self.pk))

    @property
    def is_archived(self) -> bool:
        return self.status == ProjectStatus.ARCHIVED

    @property
    def is_writable(self) -> bool:
        return self.sync_status == SyncStatus.READY and not (self.is_archived or self.removed)

    def entity(self) -> "ProjectBound | None":
        rows = (row for model in bound_models() for row in model.objects.filter(project_id=self.pk))
        return next(rows, None)

    def readers(self) -> list[int]:
        entity = self.entity()
        return [user.pk for user in self.members.all() if entity is None or entity.allows(user)]

    def is_connected_to(self, entry_id: int | None) -> bool:
        return entry_id is not None and self.entries.filter(pk=entry_id).exists()

    def require_ready(self) -> None:
        if self.sync_status != SyncStatus.READY:
            message = f"{_('The Project is not ready.')} {self.sync_error}".strip()
            raise Conflict(message, code="project_not_ready")

    def require_active(self) -> None:
        if self.is_archived:
            raise Conflict(_("The Project is archived. Restore it first."), code="project_archived")


class ProjectBound(models.Model):
    """A business record with a Project of its own, which follows its name and archived state."""

    # The ids of the Entries to connect, as `namespace/name`.
    project_entries: ClassVar[list[str]] = []

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    project_id = models.UUIDField(default=uuid.uuid4, unique=True, editable=False)
    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="+")
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    name = models.CharField(max_length=MAX_NAME_CHARACTERS)
    archived = models.BooleanField(default=False)
    sync_status = models.CharField(
        max_length=16,
        choices=SyncStatus,
        default=SyncStatus.PROVISIONING,
        editable=False,
        db_index=True,
    )
    sync_error = models.TextField(blank=True, editable=False)

    objects: ClassVar[models.Manager[Any]] = models.Manager()

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.name

    def save(self, **options: Any) -> None:
        """The Project follows after the commit, so its failure cannot undo this."""
        self.sync_status = SyncStatus.PROVISIONING
        if options.get("update_fields"):
            options["update_fields"] = {*options["update_fields"], "sync_status"}
        super().save(**options)
        transaction.on_commit(lambda: self.synchronize(), robust=True)

    def allows(self, user: User) -> bool:
        """Asked at every use of the Project, on top of membership."""
        return True

    def project_members(self) -> Iterable[User]:
        """Who is added to the Project beside the owner."""
        return ()

    def synchronize(self) -> None:
        """Also the way to retry. The outcome is in `sync_status` and `sync_error`."""
        from apps.projects.entities import synchronize

        synchronize(self)

    def conversation_url(self, entry: str = "") -> str:
        """Opens the reader's latest conversation with that Entry in the Project, or a new one."""
        address = reverse("project-enter", args=[self.workspace.name, self.project_id])
        return f"{address}?{urlencode({'entry': entry or self.project_entries[0]})}"


@cache
def bound_models() -> list[type[ProjectBound]]:
    return [model for model in apps.get_models() if issubclass(model, ProjectBound)]
