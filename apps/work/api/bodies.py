"""The bodies, queries and composite answers of the work routes."""

from typing import Any

from rest_framework import serializers

from apps.core.definitions import nearest
from apps.work.models import TaskStatus
from apps.work.serializers import InteractionSerializer, MessageSerializer, TaskSerializer


class Body(serializers.Serializer):
    """Refuses an unknown key: a misspelt `messageId` would silently lose its protection."""

    def to_internal_value(self, data: Any) -> Any:
        known = list(self.fields)
        if isinstance(data, dict) and (unknown := [key[:128] for key in data if key not in known]):
            hint = f"Unknown key. The nearest known key is '{nearest(unknown[0], known)}'."
            raise serializers.ValidationError({unknown[0]: [hint]})
        return super().to_internal_value(data)


class Sending(Body):
    messageId = serializers.UUIDField(required=False, allow_null=True)
    attachments = serializers.ListField(required=False, allow_null=True)
    projectId = serializers.UUIDField(required=False, allow_null=True)

    def validate_attachments(self, value: list[Any] | None) -> None:
        if value:
            raise serializers.ValidationError("This release does not support attachments.")

    def validate_projectId(self, value: object) -> None:
        if value:
            raise serializers.ValidationError("This release does not support Projects.")


class SubmissionSerializer(Sending):
    values = serializers.DictField(help_text="The Entry's fields, by name.")
    interactionId = serializers.UUIDField(required=False, allow_null=True)


class FollowUpSerializer(Sending):
    content = serializers.CharField()


class InteractionChangeSerializer(Body):
    title = serializers.CharField(required=False)
    shared = serializers.BooleanField(required=False)


class InteractionFilterSerializer(serializers.Serializer):
    q = serializers.CharField(required=False, max_length=200, help_text="In a title or message.")
    entry = serializers.CharField(required=False, max_length=300, help_text="An Entry's id.")
    projectId = serializers.ChoiceField(["none"], required=False)


class TaskFilterSerializer(serializers.Serializer):
    status = serializers.ChoiceField(TaskStatus.choices, required=False)


class ActionSerializer(serializers.Serializer):
    kind = serializers.ChoiceField(["createTask", "respond", "showError"])
    taskId = serializers.UUIDField(required=False)
    title = serializers.CharField(required=False)
    content = serializers.CharField(required=False)
    description = serializers.CharField(required=False)
    code = serializers.CharField(required=False)


class AcceptedSerializer(serializers.Serializer):
    message = MessageSerializer()
    interaction = InteractionSerializer()
    action = ActionSerializer(allow_null=True)
    task = TaskSerializer(allow_null=True)
