"""How work looks from outside, in API answers and in events alike."""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from apps.work.models import Ending, InteractionStatus, Message, MessageRole, Task, TaskStatus


class InteractionSerializer(serializers.Serializer):
    id = serializers.UUIDField()
    entryId = serializers.CharField(source="entry_version.resource_id")
    entryVersion = serializers.IntegerField(source="entry_version.number")
    projectId = serializers.UUIDField(default=None, allow_null=True)
    title = serializers.CharField()
    shared = serializers.BooleanField()
    status = serializers.ChoiceField(InteractionStatus.choices)
    taskId = serializers.UUIDField(source="task_or_none.pk", allow_null=True)
    pendingActionId = serializers.UUIDField(default=None, allow_null=True)
    inputValues = serializers.DictField(source="input_values")
    startedAt = serializers.DateTimeField(source="started_at")
    lastActivityAt = serializers.DateTimeField(source="last_activity_at")


class MessageSerializer(serializers.Serializer):
    id = serializers.UUIDField()
    role = serializers.ChoiceField(MessageRole.choices)
    content = serializers.CharField()
    turn = serializers.IntegerField(help_text="A request and its reply share this number.")
    ending = serializers.ChoiceField(Ending.choices, required=False)
    participant = serializers.CharField(required=False)
    attachments = serializers.ListField(default=list)
    citations = serializers.ListField(default=list)
    createdAt = serializers.DateTimeField(source="created_at")

    def to_representation(self, instance: Message) -> dict[str, Any]:
        data = super().to_representation(instance)
        return {
            key: value
            for key, value in data.items()
            if value or key not in ("ending", "participant")
        }


class TaskErrorSerializer(serializers.Serializer):
    code = serializers.CharField()
    message = serializers.CharField()


class TaskSerializer(serializers.Serializer):
    id = serializers.UUIDField()
    interactionId = serializers.UUIDField(source="interaction_id")
    title = serializers.CharField(source="interaction.title")
    status = serializers.ChoiceField(TaskStatus.choices)
    error = serializers.SerializerMethodField()
    createdAt = serializers.DateTimeField(source="created_at")
    updatedAt = serializers.DateTimeField(source="updated_at")

    @extend_schema_field(TaskErrorSerializer(allow_null=True))
    def get_error(self, task: Task) -> dict[str, str] | None:
        return {"code": task.error_code, "message": task.error_message} if task.error_code else None


class ResultSerializer(serializers.Serializer):
    id = serializers.UUIDField()
    sequence = serializers.IntegerField()
    title = serializers.CharField()
    content = serializers.JSONField()
    flowRunId = serializers.UUIDField(source="run_id")
    parentFlowRunId = serializers.UUIDField(source="run.parent_id", allow_null=True)
    createdAt = serializers.DateTimeField(source="created_at")
