import uuid

from django.conf import settings
from django.db import models
from django.utils import timezone

from apps.work.models.conversations import Execution, Interaction
from apps.workspaces.models import Membership


class QuestionKind(models.TextChoices):
    INPUT = "input"
    CONFIRMATION = "confirmation"
    CHOICE = "choice"
    FILE = "file"
    APPROVAL = "approval"


class QuestionStatus(models.TextChoices):
    PENDING = "pending"
    COMPLETED = "completed"
    CANCELLED = "cancelled"
    EXPIRED = "expired"


class QuestionQuerySet(models.QuerySet["PendingAction"]):
    def open_to(self, member: Membership) -> "QuestionQuerySet":
        """Those that the member may answer now."""
        mine = self.filter(
            interaction__workspace=member.workspace_id,
            interaction__starter=member.user_id,
            status=QuestionStatus.PENDING,
            expires_at__gt=timezone.now(),
        )
        return mine if member.may_run_work else mine.none()


class PendingAction(models.Model):
    """A question on which a run waits."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    interaction = models.ForeignKey(Interaction, models.CASCADE, related_name="questions")
    execution = models.ForeignKey(Execution, models.CASCADE, related_name="questions")
    kind = models.CharField(max_length=16, choices=QuestionKind)
    status = models.CharField(max_length=16, choices=QuestionStatus, default=QuestionStatus.PENDING)
    # Rises with every change, so that a client can say which state it is answering.
    version = models.PositiveIntegerField(default=1)
    title = models.TextField()
    description = models.TextField(blank=True)
    field_name = models.CharField(max_length=128)
    options = models.JSONField(default=list)
    response = models.JSONField(null=True)
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField()
    resolved_at = models.DateTimeField(null=True)

    objects = QuestionQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["interaction"],
                condition=models.Q(status=QuestionStatus.PENDING),
                name="one_open_question",
            ),
        ]

    def __str__(self) -> str:
        return str(self.pk)

    @property
    def has_expired(self) -> bool:
        """True from the deadline on, though the sweeper may be a moment behind."""
        overdue = self.status == QuestionStatus.PENDING and self.expires_at <= timezone.now()
        return overdue or self.status == QuestionStatus.EXPIRED

    @property
    def is_open(self) -> bool:
        return self.status == QuestionStatus.PENDING and not self.has_expired


class ResumeToken(models.Model):
    """Only the SHA-256 hash of what the caller was given."""

    question = models.ForeignKey(PendingAction, models.CASCADE, related_name="tokens")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    digest = models.CharField(max_length=64)

    def __str__(self) -> str:
        return str(self.pk)
