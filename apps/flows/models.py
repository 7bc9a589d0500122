import uuid
from functools import cached_property

from django.db import models

from apps.agents.models import AgentVersion
from apps.core.resources import Resource, Version
from apps.flows.definitions import FlowDefinition


class Flow(Resource):
    # Made and kept by publishing, for an Entry that is bound straight to an Agent.
    is_system = models.BooleanField(default=False)
    live = models.ForeignKey("FlowVersion", models.PROTECT, null=True, related_name="+")

    @property
    def spec(self) -> FlowDefinition:
        return FlowDefinition.model_validate(self.definition)


class FlowVersion(Version):
    flow = models.ForeignKey(Flow, models.SET_NULL, null=True, related_name="versions")
    number = models.CharField(max_length=64)
    agents = models.ManyToManyField(AgentVersion, through="AgentPin", related_name="+")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["flow", "number"], name="unique_flow_version"),
        ]

    @cached_property
    def spec(self) -> FlowDefinition:
        return FlowDefinition.model_validate(self.definition)


class AgentPin(models.Model):
    flow_version = models.ForeignKey(FlowVersion, models.CASCADE, related_name="+")
    agent_version = models.ForeignKey(AgentVersion, models.PROTECT, related_name="+")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["flow_version", "agent_version"], name="unique_pin"),
        ]

    def __str__(self) -> str:
        return f"{self.flow_version} pins {self.agent_version}"


class RunStatus(models.TextChoices):
    PENDING = "pending"
    RUNNING = "running"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"


UNFINISHED = [RunStatus.PENDING, RunStatus.RUNNING]


class FlowRun(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    flow_version = models.ForeignKey(FlowVersion, models.PROTECT, related_name="runs")
    parent = models.ForeignKey("self", models.SET_NULL, null=True, related_name="children")
    # The name of the registered `Host` that this run works for.
    host = models.CharField(max_length=32)
    status = models.CharField(max_length=16, choices=RunStatus, default=RunStatus.PENDING)
    input = models.JSONField()
    output = models.JSONField(null=True)
    error_code = models.CharField(max_length=128, blank=True)
    error_message = models.TextField(blank=True)
    error_cause = models.TextField(blank=True)
    # Held by the one worker thread that may commit to this run.
    lease = models.UUIDField(null=True, db_index=True)
    # When the sweeper steps in: the end of the lease, or the time to queue the run again.
    due_at = models.DateTimeField(null=True, db_index=True)
    lapsed_leases = models.PositiveSmallIntegerField(default=0)
    created_at = models.DateTimeField(auto_now_add=True, db_index=True)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        verbose_name = "run"
        constraints = [
            models.CheckConstraint(
                condition=models.Q(status__in=UNFINISHED, due_at__isnull=False)
                | ~models.Q(status__in=UNFINISHED) & models.Q(due_at=None, lease=None),
                name="only_unfinished_runs_are_due",
            ),
        ]

    def __str__(self) -> str:
        return str(self.pk)

    @property
    def is_finished(self) -> bool:
        return self.status not in UNFINISHED


class RunStep(models.Model):
    """A committed step. It never runs again."""

    run = models.ForeignKey(FlowRun, models.CASCADE, related_name="steps")
    position = models.PositiveIntegerField()
    name = models.CharField(max_length=128)
    agent_version = models.ForeignKey(AgentVersion, models.PROTECT, null=True, related_name="+")
    output = models.JSONField(null=True)
    model = models.CharField(max_length=256, blank=True)
    input_tokens = models.PositiveBigIntegerField(default=0)
    output_tokens = models.PositiveBigIntegerField(default=0)
    truncated = models.BooleanField(default=False)
    started_at = models.DateTimeField()
    finished_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        verbose_name = "step"
        constraints = [
            models.UniqueConstraint(fields=["run", "position"], name="one_step_per_position"),
        ]

    def __str__(self) -> str:
        return self.name
