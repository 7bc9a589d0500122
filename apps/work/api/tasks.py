from typing import Any

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework.request import Request

from apps.core.api.reading import read
from apps.work.api.bodies import TaskFilterSerializer
from apps.work.models import Result, Task
from apps.work.serializers import ResultSerializer, TaskSerializer
from apps.workspaces.api import WorkspaceDetailView, WorkspaceListView, WorkspaceView


@extend_schema_view(get=extend_schema(parameters=[TaskFilterSerializer]))
class TaskList(WorkspaceListView):
    """The Tasks of the conversations that you can see, newest first."""

    serializer_class = TaskSerializer
    ordering = ["-created_at", "id"]

    def get_queryset(self) -> QuerySet[Task]:
        wanted = read(TaskFilterSerializer, self.request.query_params)
        tasks = Task.objects.visible_to(self.member).select_related("interaction")
        return tasks.filter(status=wanted["status"]) if wanted.get("status") else tasks


class TaskView(WorkspaceView):
    """The base of every route under one Task, which is looked up before anything else."""

    task: Task

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        tasks = Task.objects.visible_to(self.member).select_related("interaction")
        self.task = get_object_or_404(tasks, pk=kwargs["task"])


class TaskDetail(TaskView, WorkspaceDetailView):
    """One Task. Its status is that of its latest run."""

    serializer_class = TaskSerializer

    def get_object(self) -> Task:
        return self.task


class Results(TaskView, WorkspaceListView):
    """One result for each run that completed, oldest first."""

    serializer_class = ResultSerializer
    ordering = ["sequence"]

    def get_queryset(self) -> QuerySet[Result]:
        return self.task.results.select_related("run").defer("run__input", "run__output")
