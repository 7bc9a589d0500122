"""The Console's routes. Each takes a staff user with the permission that its page takes."""

import json
import uuid
from functools import cached_property
from typing import Any, cast

from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.generics import GenericAPIView
from rest_framework.permissions import IsAdminUser
from rest_framework.request import Request
from rest_framework.response import Response

from apps.agents.definitions import ProviderDefinition
from apps.console import supervision
from apps.console.actions import read_private
from apps.console.forms.models import require_right_to_name_variable
from apps.console.forms.tools import require_right_to_run_program
from apps.console.home import summary
from apps.core.api.reading import Body, read
from apps.core.definitions import split_id
from apps.core.errors import Forbidden, Invalid
from apps.entries.dependencies import dependencies_of
from apps.entries.models import Entry
from apps.packs.actions.applying import apply_manifests
from apps.packs.documents import read_documents
from apps.packs.kinds import KINDS
from apps.packs.manifests import check_documents
from apps.tools.definitions import ToolProviderDefinition
from apps.work.actions.assigning import reassign
from apps.work.models import Task, TaskStatus


class TaskQuery(serializers.Serializer):
    status = serializers.ChoiceField(TaskStatus.choices, required=False)
    search = serializers.CharField(required=False, max_length=200)
    workspace = serializers.CharField(required=False, max_length=128)


class ContentQuery(serializers.Serializer):
    content = serializers.BooleanField(
        required=False, help_text="Include a private conversation's content. This is audited."
    )


class Application(Body):
    manifests = serializers.JSONField(help_text="YAML as one string, or a list of manifests.")
    dryRun = serializers.BooleanField(default=False)


class Reassignment(Body):
    users = serializers.ListField(child=serializers.CharField(max_length=150), default=list)
    groups = serializers.ListField(child=serializers.CharField(max_length=150), default=list)
    pendingActionId = serializers.UUIDField(required=False, help_text="By default, the open one.")


def _answers(name: str, *parameters: Any) -> Any:
    return extend_schema(
        operation_id=f"console_{name}",
        tags=["console"],
        parameters=list(parameters),
        responses=OpenApiTypes.OBJECT,
    )


class ConsoleView(GenericAPIView):
    permission_classes = [IsAdminUser]
    serializer_class = serializers.Serializer
    needs = ["work.view_task"]

    @property
    def user(self) -> User:
        return cast(User, self.request.user)

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        self.require(self.needs)

    def require(self, permissions: list[str]) -> None:
        if missing := [name for name in permissions if not self.user.has_perm(name)]:
            raise Forbidden(f"This takes the permission {missing[0]}.")

    def page_of(self, rows: QuerySet[Any]) -> list[Any]:
        return list(self.paginate_queryset(rows) or ())

    @cached_property
    def workspaces(self) -> set[uuid.UUID]:
        return supervision.workspaces_of(self.user)

    def is_open(self, task: Task) -> bool:
        return supervision.is_open_to(self.user, self.workspaces, task.interaction)

    def opened(self, pk: uuid.UUID) -> tuple[Task, bool]:
        """The Task, and whether its content is to be included."""
        task = get_object_or_404(supervision.find_tasks(self.user), pk=pk)
        wanted = read(ContentQuery, self.request.query_params).get("content", False)
        if wanted and not self.is_open(task):
            read_private(self.user, task.interaction)
        return task, wanted or self.is_open(task)


class TaskList(ConsoleView):
    """Every Workspace's Tasks, newest first. A private one has no title."""

    ordering = ["-created_at"]

    @_answers("tasks", TaskQuery)
    def get(self, request: Request) -> Response:
        tasks = supervision.find_tasks(self.user, **read(TaskQuery, request.query_params))
        rows = [supervision.describe_task(task, self.is_open(task)) for task in self.page_of(tasks)]
        return self.get_paginated_response(rows)


class Summary(ConsoleView):
    """Tasks by status, use by day and by Entry, the queue, and the processes that work it."""

    @_answers("summary")
    def get(self, request: Request) -> Response:
        return Response(summary())


class TaskDetail(ConsoleView):
    """One Task."""

    @_answers("task", ContentQuery)
    def get(self, request: Request, task: uuid.UUID) -> Response:
        found, with_content = self.opened(task)
        approval = supervision.describe_approval(found.interaction)
        return Response(supervision.describe_task(found, with_content) | {"approval": approval})


class Reassign(ConsoleView):
    """Name other approvers for a Task's open question. Approvals already given stand."""

    serializer_class = Reassignment
    needs = ["work.change_task"]

    @_answers("reassign")
    def post(self, request: Request, task: uuid.UUID) -> Response:
        found, body = get_object_or_404(Task, pk=task), read(Reassignment, request.data)
        reassign(found.interaction_id, body.get("pendingActionId"), body["users"], body["groups"])
        return Response({"approval": supervision.describe_approval(found.interaction)})


class Runs(ConsoleView):
    """A Task's runs with their steps, oldest first."""

    ordering = ["pk"]

    @_answers("runs", ContentQuery)
    def get(self, request: Request, task: uuid.UUID) -> Response:
        found, with_content = self.opened(task)
        rows = [
            supervision.describe_run(row.run, with_content) | {"messageId": row.trigger_id}
            for row in self.page_of(supervision.executions_of(found.interaction))
        ]
        return self.get_paginated_response(rows)


class Dependencies(ConsoleView):
    """An Entry's binding, and the Flow and Agents that its published version pins."""

    needs = ["entries.view_entry"]

    @_answers("dependencies")
    def get(self, request: Request, entry: str) -> Response:
        namespace, name = split_id(entry)
        return Response(dependencies_of(get_object_or_404(Entry, namespace=namespace, name=name)))


class Apply(ConsoleView):
    """What the `apply` command does. It takes the add and change permissions of each kind given."""

    serializer_class = Application
    needs = []

    @_answers("apply")
    def post(self, request: Request) -> Response:
        body = read(Application, request.data)
        given = body["manifests"]
        text = given if isinstance(given, str) else json.dumps(given, ensure_ascii=False, indent=1)
        if not (documents := read_documents("manifests", text.encode())):
            raise Invalid.by_field({"manifests": ["There is no manifest here."]})
        manifests = check_documents(documents)
        for manifest in manifests:
            about = KINDS[manifest.kind].model._meta
            self.require([f"{about.app_label}.{to}_{about.model_name}" for to in ("add", "change")])
            if isinstance(manifest.definition, ProviderDefinition):
                require_right_to_name_variable(self.user, manifest)
            if isinstance(manifest.definition, ToolProviderDefinition):
                require_right_to_run_program(self.user, manifest)
        report = apply_manifests(manifests, dry_run=body["dryRun"])
        return Response({"report": report, "dryRun": body["dryRun"]})
