import uuid
from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import Serializer

from apps.core.api.reading import read
from apps.work.actions import questions
from apps.work.api import bodies
from apps.work.api.interactions import InteractionView
from apps.work.api.outcomes import PREFER, answered
from apps.work.models import PendingAction
from apps.work.serializers import PendingActionSerializer
from apps.workspaces.api import WorkspaceListView


class OpenQuestions(WorkspaceListView):
    """The open questions that you may answer, oldest first."""

    serializer_class = PendingActionSerializer
    ordering = ["created_at", "id"]

    def get_queryset(self) -> QuerySet[PendingAction]:
        return PendingAction.objects.open_to(self.member)


class Questions(InteractionView, OpenQuestions):
    """Every question of one conversation, oldest first."""

    def get_queryset(self) -> QuerySet[PendingAction]:
        return self.interaction.questions.all()


class Token(InteractionView):
    """A token with which to answer. It replaces any that you were given before."""

    serializer_class = Serializer

    @extend_schema(request=None, responses=bodies.TokenSerializer)
    def post(self, request: Request, question: uuid.UUID, **kwargs: Any) -> Response:
        token = questions.issue_token(self.member, self.interaction.pk, question, replacing=True)
        return Response({"resumeToken": token})


class Responses(InteractionView):
    """Answer a question, once. `values` has one key, the question's `fieldName`."""

    serializer_class = bodies.ResponseSerializer

    @extend_schema(parameters=[PREFER], responses=bodies.AnsweredSerializer)
    def post(self, request: Request, question: uuid.UUID, **kwargs: Any) -> Response:
        body = read(bodies.ResponseSerializer, request.data)
        answer = questions.answer_with_token(
            self.member,
            self.interaction.pk,
            question,
            body.get("resumeToken"),
            body.get("values"),
            version=body.get("version"),
        )
        had_task = self.interaction.task_or_none is not None
        return answered(request, self.member, answer, had_task=had_task)
