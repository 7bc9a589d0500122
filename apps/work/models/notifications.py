import uuid

from django.conf import settings
from django.db import models

from apps.work.models.conversations import Interaction
from apps.work.models.questions import PendingAction
from apps.workspaces.models import Membership, Workspace


class NotificationKind(models.TextChoices):
    ACTION_REQUIRED = "actionRequired"
    TASK_COMPLETED = "taskCompleted"
    TASK_FAILED = "taskFailed"
    INFORMATION = "information"


class NotificationQuerySet(models.QuerySet["Notification"]):
    def visible_to(self, member: Membership) -> "NotificationQuerySet":
        return self.filter(workspace=member.workspace_id, user=member.user_id)

    def unread(self) -> "NotificationQuerySet":
        return self.filter(read_at=None)


class Notification(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="+", db_index=False)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    interaction = models.ForeignKey(Interaction, models.CASCADE, related_name="notifications")
    question = models.ForeignKey(PendingAction, models.CASCADE, null=True, related_name="+")
    kind = models.CharField(max_length=16, choices=NotificationKind)
    title = models.CharField(max_length=200)
    created_at = models.DateTimeField(auto_now_add=True)
    read_at = models.DateTimeField(null=True)

    objects = NotificationQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["workspace", "user", "-created_at"], name="notifications_recent"),
            models.Index(
                fields=["workspace", "user"],
                condition=models.Q(read_at=None),
                name="notifications_unread",
            ),
        ]

    def __str__(self) -> str:
        return str(self.pk)

    @property
    def action_url(self) -> str:
        workspace = self.interaction.workspace.name
        return f"{settings.PATH_PREFIX}/w/{workspace}/interactions/{self.interaction_id}"
