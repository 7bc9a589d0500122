import uuid
from functools import cached_property
from typing import Any

from django.conf import settings
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from apps.agents.models import AgentVersion
from apps.core.data import OrderedJSONField
from apps.core.resources import Frozen, Resource, Version
from apps.flows.definitions import FlowDefinition
from apps.tools.definitions import ToolDefinition
from apps.tools.models import Tool


class Flow(Resource):
    # Made and kept by publishing, for an Entry that is bound straight to an Agent.
    is_system = models.BooleanField(default=False)
    # The draft as it was typed in the Console, with its comments.
    source = models.TextField(blank=True)
    live = models.ForeignKey("FlowVersion", models.PROTECT, null=True, related_name="+")

    @property
    def spec(self) -> FlowDefinition:
        return FlowDefinition.model_validate(self.definition)

    @property
    def has_unpublished_edits(self) -> bool:
        return self.live is None or self.live.definition != self.spec.content()


class FlowVersion(Version):
    flow = models.ForeignKey(Flow, models.SET_NULL, null=True, related_name="versions")
    number = models.CharField(max_length=64)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["flow", "number"], name="unique_flow_version"),
        ]

    @property
    def spec(self) -> FlowDefinition:
        return self.parsed(FlowDefinition)

    @cached_property
    def pinned(self) -> dict[str, AgentVersion]:
        """Its Agents, by `AgentUse.pin_key`."""
        return {pin.key: pin.agent_version for pin in self.pins.select_related("agent_version")}

    @cached_property
    def pinned_tools(self) -> dict[str, "ToolPin"]:
        """Those of its steps and of its Agents, by `namespace/name`."""
        return {pin.key: pin for pin in self.tool_pins.all()}


class AgentPin(Frozen):
    flow_version = models.ForeignKey(FlowVersion, models.CASCADE, related_name="pins")
    key = models.CharField(max_length=600)
    agent_version = models.ForeignKey(AgentVersion, models.PROTECT, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["flow_version", "key"], name="unique_pin")]

    def __str__(self) -> str:
        return f"{self.flow_version} pins {self.key}"


class ToolPin(Frozen):
    flow_version = models.ForeignKey(FlowVersion, models.CASCADE, related_name="tool_pins")
    key = models.CharField(max_length=300)
    tool = models.ForeignKey(Tool, models.SET_NULL, null=True, related_name="pins")
    # The Tool's `content` when it was published.
    content = OrderedJSONField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["flow_version", "key"], name="unique_tool_pin"),
        ]

    def __str__(self) -> str:
        return f"{self.flow_version} pins {self.key}"

    @property
    def name(self) -> str:
        return self.key.partition("/")[2]

    @property
    def rules(self) -> ToolDefinition:
        """As published, or as they are now where that is stricter."""
        published = ToolDefinition.model_validate(self.content["settings"])
        return self.tool.spec.no_laxer_than(published) if self.tool else published


class RunStatus(models.TextChoices):
    PENDING = "pending"
    RUNNING = "running"
    WAITING = "waiting"
    PAUSED = "paused"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"


WORKING = [RunStatus.PENDING, RunStatus.RUNNING]
UNFINISHED = [*WORKING, RunStatus.WAITING, RunStatus.PAUSED]


class RunQuerySet(models.QuerySet["FlowRun"]):
    def update(self, **values: Any) -> int:
        """Passes over finished runs, which never change."""
        return super(RunQuerySet, self.filter(finished_at=None)).update(**values)

    def held(self) -> "RunQuerySet":
        return self.filter(is_held=True)


class FlowRun(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    flow_version = models.ForeignKey(FlowVersion, models.PROTECT, related_name="runs")
    parent = models.ForeignKey("self", models.SET_NULL, null=True, related_name="children")
    # The first of the runs that this one retries. They all share one journal of tool calls.
    retried = models.ForeignKey("self", models.CASCADE, null=True, related_name="+")
    # The name of the registered `Host` that this run works for.
    host = models.CharField(max_length=32)
    # Whose share of the workers it takes.
    owner = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+", db_index=False
    )
    # It waits for one of its owner's other runs to leave a worker.
    is_held = models.BooleanField(default=False)
    status = models.CharField(max_length=16, choices=RunStatus, default=RunStatus.PENDING)
    input = models.JSONField()
    # The key of `input` that says the same as its `prompt`.
    primary_field = models.CharField(max_length=128, blank=True)
    # Answers to the opening questions by step, from the earlier runs of this Flow version.
    carried_answers = models.JSONField(default=dict)
    output = OrderedJSONField(null=True)
    error_code = models.CharField(max_length=128, blank=True)
    error_message = models.TextField(blank=True)
    error_cause = models.TextField(blank=True)
    # A model server's own words, which may repeat the request: content, unlike the cause.
    error_quote = models.TextField(blank=True)
    # The positions of the steps that a retry does not inherit.
    to_redo = models.JSONField(default=list)
    # The `ToolCall` that its open question is about, if it is about one.
    awaited_call = models.UUIDField(null=True)
    # Held by the one worker thread that may commit to this run.
    lease = models.UUIDField(null=True, db_index=True)
    # When the sweeper steps in: a lease or a question expires, or the run is queued again.
    due_at = models.DateTimeField(null=True, db_index=True)
    lapsed_leases = models.PositiveSmallIntegerField(default=0)
    created_at = models.DateTimeField(auto_now_add=True, db_index=True)
    # When it came to its present status.
    status_since = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)

    objects = RunQuerySet.as_manager()

    class Meta:
        verbose_name = "run"
        indexes = [
            models.Index(
                fields=["owner"], condition=models.Q(lease__isnull=False), name="leased_runs"
            ),
            models.Index(
                fields=["owner", "created_at"], condition=models.Q(is_held=True), name="held_runs"
            ),
        ]
        constraints = [
            models.CheckConstraint(
                condition=models.Q(status__in=UNFINISHED, due_at__isnull=False, finished_at=None)
                | models.Q(status=RunStatus.PAUSED, lease=None, finished_at=None)
                | ~models.Q(status__in=UNFINISHED)
                & models.Q(due_at=None, lease=None, finished_at__isnull=False),
                name="no_run_is_forgotten",
            ),
        ]

    def __str__(self) -> str:
        return str(self.pk)

    def save(self, **options: Any) -> None:
        if not self._state.adding:
            raise TypeError("A run changes only through flows.actions.runs.")
        super().save(**options)

    @property
    def is_finished(self) -> bool:
        return self.status not in UNFINISHED

    @property
    def origin_id(self) -> uuid.UUID:
        return self.retried_id or self.pk


class Speech(models.TextChoices):
    """What a step's text is to the person who asked. Blank is for none of their business."""

    REPLY = "reply"
    PART_OF_REPLY = "part"
    TURN = "turn"


class RunStep(Frozen):
    """A committed step. It never runs again."""

    run = models.ForeignKey(FlowRun, models.CASCADE, related_name="steps", db_index=False)
    position = models.PositiveIntegerField()
    name = models.CharField(max_length=128)
    kind = models.CharField(max_length=16)
    label = models.CharField(max_length=200, blank=True)
    speech = models.CharField(max_length=8, choices=Speech, blank=True)
    # It called a model or a tool, wrote a file or asked someone. Other steps only compute.
    had_effect = models.BooleanField(default=False)
    # Copied from the run that this one retries, so its tokens are counted there.
    inherited = models.BooleanField(default=False)
    event = models.CharField(max_length=16, default="completed")
    input = models.TextField(blank=True)
    output = OrderedJSONField(null=True)
    handoff = models.CharField(max_length=128, blank=True)
    error_code = models.CharField(max_length=128, blank=True)
    error_message = models.TextField(blank=True)
    error_cause = models.TextField(blank=True)
    error_quote = models.TextField(blank=True)
    agent_version = models.ForeignKey(AgentVersion, models.PROTECT, null=True, related_name="+")
    model = models.CharField(max_length=256, blank=True)
    input_tokens = models.PositiveBigIntegerField(default=0)
    output_tokens = models.PositiveBigIntegerField(default=0)
    truncated = models.BooleanField(default=False)
    started_at = models.DateTimeField()
    finished_at = models.DateTimeField()

    class Meta:
        verbose_name = "step"
        constraints = [
            models.UniqueConstraint(fields=["run", "position"], name="one_step_per_position"),
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def is_setback(self) -> bool:
        return self.event in ("failed", "declined", "expired")


class CallStatus(models.TextChoices):
    PLANNED = "planned", _("Not sent")
    # Written before it is sent, so this is also all that is known after a crash.
    SENT = "sent", _("Sent, with no answer")
    COMPLETED = "completed", _("Done")
    CONFIRMED = "confirmed", _("Done, by the requester's word")
    FAILED = "failed", _("Failed")
    DECLINED = "declined", _("Declined")
    REFUSED = "refused", _("Not made")


UNSETTLED = [CallStatus.PLANNED, CallStatus.SENT]
MAY_HAVE_WRITTEN = [CallStatus.SENT, CallStatus.COMPLETED, CallStatus.CONFIRMED]


class ToolCall(models.Model):
    """One call, journaled before it is made. Its id is its idempotency key."""

    id = models.UUIDField(primary_key=True, editable=False)
    origin = models.ForeignKey(FlowRun, models.CASCADE, related_name="calls", db_index=False)
    # That of its step, and its own within the step.
    position = models.PositiveIntegerField()
    number = models.PositiveIntegerField()
    # A `ToolPin.key`.
    tool = models.CharField(max_length=300)
    arguments = OrderedJSONField(null=True)
    status = models.CharField(max_length=16, choices=CallStatus, default=CallStatus.PLANNED)
    # The approval rule under which it was last put to people. Their yes is worth only that rule.
    asked_under = models.JSONField(null=True)
    is_approved = models.BooleanField(default=False)
    sends = models.PositiveIntegerField(default=0)
    result = OrderedJSONField(null=True)
    error_code = models.CharField(max_length=128, blank=True)
    error_message = models.TextField(blank=True)
    error_cause = models.TextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True)
    sent_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["origin", "position", "number"], name="one_call"),
        ]

    def __str__(self) -> str:
        return str(self.pk)

    @property
    def tool_name(self) -> str:
        return self.tool.partition("/")[2]


class ToolRound(Frozen):
    """A model's turn that asked for tools. It is replayed, so the same calls are meant again."""

    origin = models.ForeignKey(FlowRun, models.CASCADE, related_name="+", db_index=False)
    run = models.ForeignKey(FlowRun, models.CASCADE, related_name="rounds")
    position = models.PositiveIntegerField()
    number = models.PositiveIntegerField()
    response = models.TextField()
    input_tokens = models.PositiveBigIntegerField()
    output_tokens = models.PositiveBigIntegerField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["origin", "position", "number"], name="one_round"),
        ]

    def __str__(self) -> str:
        return str(self.pk)


class Heartbeat(models.Model):
    """When a worker or a sweeper was last alive."""

    role = models.CharField(max_length=16)
    process = models.CharField(max_length=300)
    seen_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["role", "process"], name="one_heartbeat")]

    def __str__(self) -> str:
        return f"{self.role} {self.process}"
