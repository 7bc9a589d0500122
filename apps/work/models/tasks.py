import uuid

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from apps.core.data import OrderedJSONField
from apps.files.models import File
from apps.flows.models import FlowRun
from apps.work.models.conversations import Interaction
from apps.workspaces.models import Membership


class TaskStatus(models.TextChoices):
    PENDING = "pending", _("Queued")
    RUNNING = "running", _("Running")
    ACTION_REQUIRED = "actionRequired", _("Needs you")
    PAUSED = "paused", _("Paused")
    COMPLETED = "completed", _("Completed")
    FAILED = "failed", _("Failed")
    CANCELLED = "cancelled", _("Cancelled")


class TaskQuerySet(models.QuerySet["Task"]):
    def visible_to(self, member: Membership) -> "TaskQuerySet":
        """For finding one. A list begins from the member's conversations instead."""
        seen = Interaction.objects.visible_to(member).filter(pk=models.OuterRef("interaction"))
        return self.filter(models.Exists(seen))


class Task(models.Model):
    """The one living face of all of a conversation's runs."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    interaction = models.OneToOneField(Interaction, models.CASCADE, related_name="task")
    status = models.CharField(max_length=16, choices=TaskStatus, default=TaskStatus.PENDING)
    error_code = models.CharField(max_length=128, blank=True)
    error_message = models.TextField(blank=True)
    activity_count = models.PositiveIntegerField(default=0)
    result_count = models.PositiveIntegerField(default=0)
    artifact_count = models.PositiveIntegerField(default=0)
    created_at = models.DateTimeField(auto_now_add=True)
    updated_at = models.DateTimeField(auto_now=True)

    objects = TaskQuerySet.as_manager()

    class Meta:
        default_permissions = ["view", "change"]
        permissions = [("read_private", "Can read private conversations in the Console")]
        indexes = [
            models.Index(fields=["-created_at"], name="tasks_recent"),
            models.Index(fields=["status", "-created_at"], name="tasks_by_status"),
        ]

    def __str__(self) -> str:
        return str(self.pk)

    @property
    def verbs(self) -> list[str]:
        """What can be done to it now."""
        match self.status:
            case TaskStatus.PENDING | TaskStatus.RUNNING:
                return ["pause", "cancel"]
            case TaskStatus.PAUSED:
                return ["resume", "cancel"]
            case TaskStatus.ACTION_REQUIRED:
                return ["cancel"]
            case TaskStatus.FAILED | TaskStatus.CANCELLED:
                return ["retry"]
        return []


class TaskPart(models.Model):
    """One of a Task's numbered activities, results or artifacts."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    sequence = models.PositiveIntegerField()
    # The turn of the conversation that it came from.
    turn = models.PositiveIntegerField()
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        abstract = True
        constraints = [models.UniqueConstraint(fields=["task", "sequence"], name="%(class)s_order")]

    def __str__(self) -> str:
        return str(self.pk)


class ActivityType(models.TextChoices):
    TASK_STARTED = "taskStarted", _("Work began")
    TASK_PAUSED = "taskPaused", _("Paused")
    TASK_RESUMED = "taskResumed", _("Resumed")
    TASK_COMPLETED = "taskCompleted", _("Completed")
    TASK_FAILED = "taskFailed", _("Failed")
    TASK_CANCELLED = "taskCancelled", _("Cancelled")
    PROGRESS_STARTED = "progressStarted", _("Preparing a response")
    PROGRESS_COMPLETED = "progressCompleted", _("Response prepared")
    PROGRESS_FAILED = "progressFailed", _("This did not work")
    ACTION_REQUIRED = "actionRequired", _("Waiting for an answer")
    ACTION_RESOLVED = "actionResolved", _("Question answered")
    ACTION_EXPIRED = "actionExpired", _("Question expired")


class Activity(TaskPart):
    task = models.ForeignKey(Task, models.CASCADE, related_name="activities", db_index=False)
    type = models.CharField(max_length=24, choices=ActivityType)
    title = models.CharField(max_length=200)
    # Stored only where the Entry shows participants.
    participant = models.CharField(max_length=200, blank=True)
    # Within a turn, the start and the end of a step share this.
    position = models.PositiveIntegerField(null=True)

    class Meta(TaskPart.Meta):
        indexes = [models.Index(fields=["task", "turn"], name="activity_turn")]


class ResultQuerySet(models.QuerySet["Result"]):
    def with_approval(self) -> "ResultQuerySet":
        bulky = ["run__input", "run__output", "run__execution__passages"]
        return self.select_related("run__execution").defer(*bulky)


class Result(TaskPart):
    task = models.ForeignKey(Task, models.CASCADE, related_name="results", db_index=False)
    run = models.OneToOneField(FlowRun, models.CASCADE, related_name="+")
    title = models.CharField(max_length=200)
    content = OrderedJSONField(null=True)

    objects = ResultQuerySet.as_manager()


class Artifact(TaskPart):
    task = models.ForeignKey(Task, models.CASCADE, related_name="artifacts", db_index=False)
    file = models.OneToOneField(File, models.PROTECT, related_name="artifact")
